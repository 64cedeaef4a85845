//! Flavor assignment: chooses the flavors and the pod count for one Workload.

use std::sync::Arc;

use crate::{
    Amount, InadmissibleReason, Name, PODS, Placed, PodSetRequests, PodSetReservation,
    TopologyDecision, Usage, WorkloadRequests,
    preemption::{Search, Target},
    reason,
    topology::Demand,
};

/// A pod set, with the number of pods to admit.
pub(crate) type Counted<'a> = (&'a PodSetRequests, i32);

/// The result of flavor assignment for one Workload.
#[derive(Clone)]
pub struct Assignment {
    pub outcome: Outcome,
    /// Empty for a Workload that no preemption could ever make room for.
    pub usage: Usage,
    /// Where its pods go, now or once its targets have gone.
    pub placed: Option<Arc<Placed>>,
    pub borrowing_level: u32,
}

#[derive(Clone)]
pub enum Outcome {
    Fits(Vec<PodSetReservation>),
    /// If `targets` is empty, the Workload waits for others that are already evicted.
    Preempts {
        targets: Vec<Target>,
        shortage: String,
    },
    NoFit(Arc<InadmissibleReason>),
}

/// The flavors chosen so far.
#[derive(Default)]
pub(crate) struct PartialAssignment<'a> {
    pod_sets: Vec<PodSetReservation>,
    pub usage: Usage,
    pub demands: Vec<Demand<'a>>,
    pub borrowing_level: u32,
    /// The message that explains why preemption is needed. Empty if it is not.
    pub shortage: String,
}

impl Assignment {
    fn never_fits(reason: &'static str, message: String) -> Self {
        Self {
            outcome: Outcome::NoFit(InadmissibleReason::new(reason, message)),
            usage: Usage::default(),
            placed: None,
            borrowing_level: 0,
        }
    }

    fn is_no_fit(&self) -> bool {
        matches!(self.outcome, Outcome::NoFit(_))
    }
}

impl<'a> Search<'a> {
    /// Assigns flavors to the whole Workload if it fits, with or without preemption. Otherwise
    /// searches for the largest pod count that partial admission allows and that fits.
    pub fn assign(&mut self, requests: &'a WorkloadRequests) -> Assignment {
        if self.tree.is_in_cycle(self.node) {
            return Assignment::never_fits(
                reason::INADMISSIBLE,
                "The ClusterQueue is inactive: its cohorts form a cycle".into(),
            );
        }
        let mut best = self.assign_with_count(requests, None);
        // A pod set shrinks by whole slices.
        let shrinkable = requests.pod_sets.iter().find_map(|pod_set| {
            let step = pod_set.slice_size();
            let least = (pod_set.min_count? - 1).div_euclid(step) + 1;
            Some((step, least, (pod_set.count - 1).div_euclid(step)))
        });
        let Some((step, mut low, mut high)) = shrinkable.filter(|_| best.is_no_fit()) else {
            return best;
        };
        while low <= high {
            let middle = low + (high - low) / 2;
            match self.assign_with_count(requests, Some(middle * step)) {
                assignment if assignment.is_no_fit() => high = middle - 1,
                assignment => (best, low) = (assignment, middle + 1),
            }
        }
        best
    }

    fn assign_with_count(
        &mut self,
        requests: &'a WorkloadRequests,
        reduced: Option<i32>,
    ) -> Assignment {
        let partial = match self.assign_pod_sets(&requests.pod_sets, reduced) {
            Ok(partial) => partial,
            Err(message) => return Assignment::never_fits(reason::PENDING, message),
        };
        let PartialAssignment {
            mut pod_sets,
            usage,
            demands,
            borrowing_level,
            shortage,
        } = partial;
        let placed = self
            .tree
            .fits(self.node, &usage)
            .then(|| self.place(&demands).ok());
        let (outcome, placed) = match placed.flatten() {
            Some(placed) => {
                pod_sets
                    .sort_by_key(|it| requests.pod_sets.iter().position(|own| own.name == it.name));
                for placed in placed.iter().flat_map(|it| &it.pod_sets) {
                    let own = pod_sets.iter_mut().find(|it| it.name == placed.pods.name);
                    if let (Some(own), Some(assignment)) = (own, &placed.assignment) {
                        own.topology = TopologyDecision::Assigned(assignment.clone());
                    }
                }
                (Outcome::Fits(pod_sets), placed)
            }
            None => match self.targets(&usage, &demands) {
                Some(targets) => {
                    let placed = self.place_without(&targets, &demands);
                    (Outcome::Preempts { targets, shortage }, placed)
                }
                None => (
                    Outcome::NoFit(InadmissibleReason::new(reason::PENDING, shortage)),
                    None,
                ),
            },
        };
        Assignment {
            outcome,
            usage,
            placed,
            borrowing_level,
        }
    }

    /// Pod sets choose in their order. An earlier one may take the only flavor that suits a later
    /// one, so a pod set that finds no room then gets to choose first.
    fn assign_pod_sets(
        &mut self,
        pod_sets: &'a [PodSetRequests],
        reduced: Option<i32>,
    ) -> Result<PartialAssignment<'a>, String> {
        let member = |index: usize| {
            let pod_set = &pod_sets[index];
            let reduced = pod_set.min_count.and(reduced);
            (
                pod_set,
                reduced.map_or(pod_set.count, |it| it.min(pod_set.count)),
            )
        };
        let groups = groups_of(pod_sets).into_iter();
        let mut order: Vec<Vec<_>> = groups
            .map(|it| it.into_iter().map(member).collect())
            .collect();
        let mut first_message = None;
        for _ in 0..order.len().max(1) {
            let (turn, message) = match self.assign_in_order(&order) {
                Ok(partial) => return Ok(partial),
                Err(failure) => failure,
            };
            first_message.get_or_insert(message);
            if turn == 0 || self.spec.groups.iter().all(|it| it.flavors.len() < 2) {
                break;
            }
            order[..=turn].rotate_right(1);
        }
        Err(first_message.unwrap_or_default())
    }

    /// The error has the turn of the pod sets that got no flavor, and the reason.
    fn assign_in_order(
        &mut self,
        order: &[Vec<Counted<'a>>],
    ) -> Result<PartialAssignment<'a>, (usize, String)> {
        let mut partial = PartialAssignment::default();
        for (turn, members) in order.iter().enumerate() {
            let assigned = self.assign_members(members, &mut partial);
            assigned.map_err(|reasons| (turn, no_fit_message(members, &reasons)))?;
        }
        Ok(partial)
    }

    /// Assigns the same flavors to a pod set, or to all pod sets of a group.
    fn assign_members(
        &mut self,
        members: &[Counted<'a>],
        partial: &mut PartialAssignment<'a>,
    ) -> Result<(), Vec<String>> {
        let groups = &self.spec.groups;
        let is_covered = |resource: &Name| {
            groups
                .iter()
                .any(|group| group.resources.contains(resource))
        };
        let mut requested = members
            .iter()
            .filter(|it| it.1 > 0)
            .flat_map(|it| &it.0.per_pod);
        if let Some((resource, _)) =
            requested.find(|(resource, amount)| *amount > 0 && !is_covered(resource))
        {
            return Err(vec![format!(
                "resource {resource} unavailable in ClusterQueue"
            )]);
        }
        let mut chosen = Vec::new();
        for group in groups {
            let total = |name: &Name| {
                let totals = members.iter().filter_map(|it| total_of(it, name));
                Some((name.clone(), totals.reduce(|sum, more| sum + more)?))
            };
            let wanted = Vec::from_iter(group.resources.iter().filter_map(total));
            if !wanted.is_empty() {
                chosen.extend(self.choose_flavor(group, members, &wanted, partial)?);
            }
        }
        for member @ &(pod_set, count) in members {
            let amounts = chosen
                .iter()
                .filter_map(|(it, _)| Some((it.clone(), total_of(member, &it.resource)?)));
            let amounts = Vec::from_iter(amounts);
            let mut flavors = amounts
                .iter()
                .map(|it| &it.0.flavor)
                .filter(|it| count > 0 && self.has_topology(it));
            let topology = match flavors.next() {
                Some(first) if flavors.any(|it| it != first) => {
                    return Err(vec![
                        "it needs more than one flavor with a topology".to_owned(),
                    ]);
                }
                Some(flavor) if self.spec.delayed_flavors.contains(flavor) => {
                    TopologyDecision::Delayed
                }
                None if count > 0 && pod_set.topology.is_some() => {
                    return Err(vec![
                        "it requests nothing of a flavor with a topology".to_owned(),
                    ]);
                }
                _ => TopologyDecision::None,
            };
            let name = pod_set.name.clone();
            partial.pod_sets.push(PodSetReservation {
                name,
                count,
                amounts,
                topology,
            });
        }
        Ok(())
    }
}

/// The indexes of the pod sets, with those of one group together.
pub(super) fn groups_of<'a>(
    pod_sets: impl IntoIterator<Item = &'a PodSetRequests>,
) -> Vec<Vec<usize>> {
    let mut groups: Vec<(Option<&String>, Vec<usize>)> = Vec::new();
    for (index, pod_set) in pod_sets.into_iter().enumerate() {
        let name = pod_set.topology_request().group.as_ref();
        match groups.iter_mut().find(|it| name.is_some() && it.0 == name) {
            Some((_, members)) => members.push(index),
            None => groups.push((name, vec![index])),
        }
    }
    groups.into_iter().map(|it| it.1).collect()
}

/// It is `None` for a resource that the pods do not name.
fn total_of((pod_set, count): &Counted, resource: &Name) -> Option<Amount> {
    let each = match &**resource {
        PODS => 1,
        _ => pod_set.per_pod.iter().find(|it| it.0 == *resource)?.1,
    };
    Some(each * Amount::from(*count))
}

pub(crate) fn no_fit_message(members: &[Counted], reasons: &[String]) -> String {
    let names = Vec::from_iter(members.iter().map(|it| &*it.0.name));
    format!(
        "couldn't assign flavors to pod set {}: {}",
        names.join(", "),
        reasons.join(", ")
    )
}
