//! Flavor assignment: chooses the flavors and the pod count for one Workload.

use std::{cmp::Reverse, sync::Arc};

use crate::{
    Amount, BorrowPolicy, FlavorResource, FungibilityPolicy, FungibilityPreference, Group,
    InadmissibleReason, Name, PodSetRequests, PodSetReservation, PreemptionReason, Quantity,
    ReclaimPolicy, Usage, WorkloadRequests,
    preemption::{Search, Target},
    reason,
};

const PODS: &str = "pods";

/// The result of flavor assignment for one Workload.
#[derive(Clone)]
pub struct Assignment {
    pub outcome: Outcome,
    /// Empty for a Workload that no preemption could ever make room for.
    pub usage: Usage,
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

/// How a request can be satisfied in a flavor, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    /// The request is within the queue's limits, but no preemption can make room for it now.
    NoCandidates,
    Preempt,
    Reclaim,
    Fit,
}

#[derive(Clone, Copy)]
struct Fit {
    mode: Mode,
    borrowing_level: u32,
}

const BEST_FIT: Fit = Fit {
    mode: Mode::Fit,
    borrowing_level: 0,
};

/// The flavors chosen so far.
#[derive(Default)]
struct PartialAssignment {
    usage: Usage,
    borrowing_level: u32,
    /// The message that explains why preemption is needed. Empty if it is not.
    shortage: String,
}

impl Assignment {
    fn never_fits(reason: &'static str, message: String) -> Self {
        Self {
            outcome: Outcome::NoFit(InadmissibleReason::new(reason, message)),
            usage: Usage::default(),
            borrowing_level: 0,
        }
    }

    fn is_no_fit(&self) -> bool {
        matches!(self.outcome, Outcome::NoFit(_))
    }
}

impl Search<'_> {
    /// Assigns flavors to the whole Workload if it fits, with or without preemption. Otherwise
    /// searches for the largest pod count that partial admission allows and that fits.
    pub fn assign(&mut self, requests: &WorkloadRequests) -> Assignment {
        if self.tree.is_in_cycle(self.node) {
            return Assignment::never_fits(
                reason::INADMISSIBLE,
                "The ClusterQueue is inactive: its cohorts form a cycle".into(),
            );
        }
        let mut best = self.assign_with_count(requests, None);
        let shrinkable = requests
            .pod_sets
            .iter()
            .find_map(|pod_set| Some((pod_set.min_count?, pod_set.count - 1)));
        let Some((mut low, mut high)) = shrinkable.filter(|_| best.is_no_fit()) else {
            return best;
        };
        while low <= high {
            let middle = low + (high - low) / 2;
            match self.assign_with_count(requests, Some(middle)) {
                assignment if assignment.is_no_fit() => high = middle - 1,
                assignment => (best, low) = (assignment, middle + 1),
            }
        }
        best
    }

    fn assign_with_count(
        &mut self,
        requests: &WorkloadRequests,
        reduced: Option<i32>,
    ) -> Assignment {
        let (pod_sets, partial) = match self.assign_pod_sets(&requests.pod_sets, reduced) {
            Ok(assigned) => assigned,
            Err(message) => return Assignment::never_fits(reason::PENDING, message),
        };
        let PartialAssignment {
            usage,
            borrowing_level,
            shortage,
        } = partial;
        let outcome = if self.tree.fits(self.node, &usage) {
            Outcome::Fits(pod_sets)
        } else {
            match self.targets(&usage) {
                Some(targets) => Outcome::Preempts { targets, shortage },
                None => Outcome::NoFit(InadmissibleReason::new(reason::PENDING, shortage)),
            }
        };
        Assignment {
            outcome,
            usage,
            borrowing_level,
        }
    }

    /// Pod sets choose in their order. An earlier one may take the only flavor that suits a later
    /// one, so a pod set that finds no room then gets to choose first.
    fn assign_pod_sets(
        &mut self,
        pod_sets: &[PodSetRequests],
        reduced: Option<i32>,
    ) -> Result<(Vec<PodSetReservation>, PartialAssignment), String> {
        let mut order = Vec::from_iter(0..pod_sets.len());
        let mut first_message = None;
        'attempt: for _ in 0..pod_sets.len().max(1) {
            let (mut assigned, mut partial) = (Vec::new(), PartialAssignment::default());
            for (turn, &index) in order.iter().enumerate() {
                let pod_set = &pod_sets[index];
                let count = (pod_set.min_count.and(reduced))
                    .map_or(pod_set.count, |reduced| reduced.min(pod_set.count));
                match self.assign_pod_set(pod_set, count, &mut partial) {
                    Ok(amounts) => assigned.push((
                        index,
                        PodSetReservation {
                            name: pod_set.name.clone(),
                            count,
                            amounts,
                        },
                    )),
                    Err(reasons) => {
                        first_message.get_or_insert_with(|| no_fit_message(pod_set, &reasons));
                        if turn == 0 || self.spec.groups.iter().all(|it| it.flavors.len() < 2) {
                            break 'attempt;
                        }
                        order[..=turn].rotate_right(1);
                        continue 'attempt;
                    }
                }
            }
            assigned.sort_by_key(|(index, _)| *index);
            return Ok((assigned.into_iter().map(|(_, it)| it).collect(), partial));
        }
        Err(first_message.unwrap_or_default())
    }

    fn assign_pod_set(
        &mut self,
        pod_set: &PodSetRequests,
        count: i32,
        partial: &mut PartialAssignment,
    ) -> Result<Vec<(FlavorResource, Amount)>, Vec<String>> {
        let groups = &self.spec.groups;
        let is_covered = |resource: &Name| {
            groups
                .iter()
                .any(|group| group.resources.contains(resource))
        };
        let total = |per_pod: Amount| per_pod * Amount::from(count);
        if let Some((resource, _)) = pod_set
            .per_pod
            .iter()
            .find(|(resource, amount)| total(*amount) > 0 && !is_covered(resource))
        {
            return Err(vec![format!(
                "resource {resource} unavailable in ClusterQueue"
            )]);
        }
        let mut assigned = Vec::new();
        for group in groups {
            let request = |resource: &Name| match &**resource {
                PODS => Some(1),
                _ => pod_set
                    .per_pod
                    .iter()
                    .find(|(name, _)| name == resource)
                    .map(|(_, amount)| *amount),
            };
            let wanted: Vec<_> = group
                .resources
                .iter()
                .filter_map(|name| Some((name.clone(), total(request(name)?))))
                .collect();
            if !wanted.is_empty() {
                assigned.extend(self.choose_flavor(group, pod_set, &wanted, partial)?);
            }
        }
        Ok(assigned)
    }

    fn choose_flavor(
        &mut self,
        group: &Group,
        pod_set: &PodSetRequests,
        wanted: &[(Name, Amount)],
        partial: &mut PartialAssignment,
    ) -> Result<Vec<(FlavorResource, Amount)>, Vec<String>> {
        let mut reasons = Vec::new();
        let mut best: Option<(Fit, Vec<(FlavorResource, Amount)>)> = None;
        for name in &group.flavors {
            let mismatch = match self.flavors.get(name) {
                Some(flavor) => flavor.mismatch(name, &pod_set.placement),
                None => Some(format!("flavor {name} not found")),
            };
            if let Some(mismatch) = mismatch {
                reasons.push(mismatch);
                continue;
            }
            let flavor_resource = |resource: &Name| FlavorResource {
                flavor: name.clone(),
                resource: resource.clone(),
            };
            let amounts: Vec<_> = wanted
                .iter()
                .map(|(resource, amount)| (flavor_resource(resource), *amount))
                .collect();
            let Some(fit) = self.worst_fit(&amounts, &partial.usage, &mut reasons) else {
                continue;
            };
            let stops = self.stops_search_at(fit);
            if stops
                || best
                    .as_ref()
                    .is_none_or(|(best, _)| self.score(fit) > self.score(*best))
            {
                best = Some((fit, amounts));
            }
            if stops {
                break;
            }
        }
        let Some((fit, amounts)) = best else {
            return Err(reasons);
        };
        for (flavor_resource, amount) in &amounts {
            partial.usage.add(flavor_resource, *amount);
        }
        partial.borrowing_level = partial.borrowing_level.max(fit.borrowing_level);
        if fit.mode != Mode::Fit && partial.shortage.is_empty() {
            partial.shortage = no_fit_message(pod_set, &reasons);
        }
        Ok(amounts)
    }

    /// The worst fit among a flavor's resources, or `None` if one of them rules the flavor out.
    fn worst_fit(
        &mut self,
        amounts: &[(FlavorResource, Amount)],
        chosen: &Usage,
        reasons: &mut Vec<String>,
    ) -> Option<Fit> {
        let mut worst = BEST_FIT;
        for (flavor_resource, amount) in amounts.iter().filter(|(_, amount)| *amount > 0) {
            let fit = self.fit(
                flavor_resource,
                amount + chosen.get(flavor_resource),
                reasons,
            )?;
            if self.score(fit) < self.score(worst) {
                worst = fit;
            }
        }
        Some(worst)
    }

    // The messages omit current usage, or each change in it would rewrite every pending Workload.
    fn fit(
        &mut self,
        flavor_resource: &FlavorResource,
        amount: Amount,
        reasons: &mut Vec<String>,
    ) -> Option<Fit> {
        let (node, FlavorResource { flavor, resource }) = (self.node, flavor_resource);
        let borrowing_level = self
            .projected
            .borrowing_level(node, flavor_resource, amount);
        if amount <= self.tree.available(node, flavor_resource) {
            return Some(Fit {
                mode: Mode::Fit,
                borrowing_level,
            });
        }
        let capacity = self.tree.capacity(node, flavor_resource);
        if amount > capacity {
            let [amount, capacity] =
                [amount, capacity].map(|amount| Quantity::from_amount(resource, amount));
            reasons.push(format!("insufficient quota for {resource} in flavor {flavor}, request ({amount}) > maximum capacity ({capacity})"));
            return None;
        }
        reasons.push(format!(
            "insufficient unused quota for {resource} in flavor {flavor}"
        ));
        if !self.may_preempt_for(flavor_resource, amount) {
            return None;
        }
        let Some(targets) = self.targets(&Usage::from_iter([(flavor_resource, amount)])) else {
            return Some(Fit {
                mode: Mode::NoCandidates,
                borrowing_level,
            });
        };
        let hits_own_queue = targets
            .iter()
            .any(|target| target.reason == PreemptionReason::WithinQueue);
        Some(Fit {
            mode: if hits_own_queue {
                Mode::Preempt
            } else {
                Mode::Reclaim
            },
            borrowing_level: self.without(&targets, |tree| {
                tree.borrowing_level(node, flavor_resource, amount)
            }),
        })
    }

    /// Whether the Workload may preempt for this amount. One that exceeds the quota of its queue,
    /// and of every cohort below the root, may do so only if a policy allows it.
    fn may_preempt_for(&self, flavor_resource: &FlavorResource, amount: Amount) -> bool {
        let policy = &self.spec.preemption;
        amount <= self.tree.nominal(self.node, flavor_resource)
            || self
                .projected
                .lowest_with_room(self.node, flavor_resource, amount)
                .is_some_and(|node| self.tree.parent(node).is_some())
            || policy.borrow_within_cohort.policy != BorrowPolicy::Never
            || (self.fair_sharing.is_some() && policy.reclaim_within_cohort != ReclaimPolicy::Never)
    }

    fn stops_search_at(&self, fit: Fit) -> bool {
        let stops = |policy| policy == FungibilityPolicy::MayStopSearch;
        let mode_accepted = match fit.mode {
            Mode::Fit => true,
            Mode::Preempt | Mode::Reclaim => stops(self.spec.fungibility.when_can_preempt),
            Mode::NoCandidates => false,
        };
        mode_accepted && (fit.borrowing_level == 0 || stops(self.spec.fungibility.when_can_borrow))
    }

    /// Orders fits by the queue's flavor fungibility. Greater is better.
    fn score(&self, fit: Fit) -> impl Ord + use<> {
        let borrowing_first = self.spec.fungibility.preference
            == Some(FungibilityPreference::PreemptionOverBorrowing);
        let level = Reverse(fit.borrowing_level);
        (
            fit.mode != Mode::NoCandidates,
            borrowing_first.then_some(level),
            fit.mode,
            level,
        )
    }
}

fn no_fit_message(pod_set: &PodSetRequests, reasons: &[String]) -> String {
    format!(
        "couldn't assign flavors to pod set {}: {}",
        pod_set.name,
        reasons.join(", ")
    )
}
