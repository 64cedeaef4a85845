//! Flavor assignment: chooses the flavors and the pod count for one Workload.

use std::{cmp::Reverse, sync::Arc};

use crate::{
    Amount, BorrowPolicy, FlavorResource, FungibilityPolicy, FungibilityPreference, Group,
    InadmissibleReason, Name, PodSetGrant, PodSetRequests, PreemptionReason, Quantity,
    ReclaimPolicy, Usage, WorkloadRequests,
    preemption::{Search, Victim},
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
    Fits(Vec<PodSetGrant>),
    /// If `targets` is empty, the Workload waits for others that are already evicted.
    Preempts {
        victims: Vec<Victim>,
        shortage: String,
    },
    Stuck(Arc<InadmissibleReason>),
}

/// How a request can be satisfied in a flavor, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Effort {
    /// The request is within the queue's limits, but no preemption can make room for it now.
    Wait,
    Preempt,
    Reclaim,
    None,
}

#[derive(Clone, Copy)]
struct Fit {
    effort: Effort,
    borrowing_level: u32,
}

const FREE: Fit = Fit {
    effort: Effort::None,
    borrowing_level: 0,
};

/// The flavors chosen so far.
#[derive(Default)]
struct Choice {
    usage: Usage,
    borrowing_level: u32,
    /// The message that explains why preemption is needed. Empty if it is not.
    shortage: String,
}

impl Assignment {
    fn hopeless(reason: &'static str, message: String) -> Self {
        Self {
            outcome: Outcome::Stuck(InadmissibleReason::new(reason, message)),
            usage: Usage::default(),
            borrowing_level: 0,
        }
    }

    pub fn is_stuck(&self) -> bool {
        matches!(self.outcome, Outcome::Stuck(_))
    }
}

impl Search<'_> {
    /// Assigns flavors to the whole Workload if it fits, with or without preemption. Otherwise
    /// searches for the largest pod count that partial admission allows and that fits.
    pub fn propose(&mut self, demand: &WorkloadRequests) -> Assignment {
        if self.tree.is_in_cycle(self.node) {
            return Assignment::hopeless(
                reason::INADMISSIBLE,
                "The ClusterQueue is inactive: its cohorts form a cycle".into(),
            );
        }
        let mut best = self.propose_with(demand, None);
        let shrinkable = demand
            .pod_sets
            .iter()
            .find_map(|pod_set| Some((pod_set.min_count?, pod_set.count - 1)));
        let Some((mut low, mut high)) = shrinkable.filter(|_| best.is_stuck()) else {
            return best;
        };
        while low <= high {
            let middle = low + (high - low) / 2;
            match self.propose_with(demand, Some(middle)) {
                proposal if proposal.is_stuck() => high = middle - 1,
                proposal => (best, low) = (proposal, middle + 1),
            }
        }
        best
    }

    fn propose_with(&mut self, demand: &WorkloadRequests, reduced: Option<i32>) -> Assignment {
        let mut choice = Choice::default();
        let mut grants = Vec::new();
        for pod_set in &demand.pod_sets {
            let count = pod_set
                .min_count
                .and(reduced)
                .map_or(pod_set.count, |reduced| reduced.min(pod_set.count));
            match self.place(pod_set, count, &mut choice) {
                Ok(amounts) => grants.push(PodSetGrant {
                    name: pod_set.name.clone(),
                    count,
                    amounts,
                }),
                Err(objections) => {
                    return Assignment::hopeless(reason::PENDING, explain(pod_set, &objections));
                }
            }
        }
        let Choice {
            usage,
            borrowing_level,
            shortage,
        } = choice;
        let outcome = if self.tree.fits(self.node, &usage) {
            Outcome::Fits(grants)
        } else {
            match self.victims(&usage) {
                Some(victims) => Outcome::Preempts { victims, shortage },
                None => Outcome::Stuck(InadmissibleReason::new(reason::PENDING, shortage)),
            }
        };
        Assignment {
            outcome,
            usage,
            borrowing_level,
        }
    }

    fn place(
        &mut self,
        pod_set: &PodSetRequests,
        count: i32,
        choice: &mut Choice,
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
        let mut granted = Vec::new();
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
                granted.extend(self.choose_flavor(group, pod_set, &wanted, choice)?);
            }
        }
        Ok(granted)
    }

    fn choose_flavor(
        &mut self,
        group: &Group,
        pod_set: &PodSetRequests,
        wanted: &[(Name, Amount)],
        choice: &mut Choice,
    ) -> Result<Vec<(FlavorResource, Amount)>, Vec<String>> {
        let mut objections = Vec::new();
        let mut best: Option<(Fit, Vec<(FlavorResource, Amount)>)> = None;
        for name in &group.flavors {
            let objection = match self.flavors.get(name) {
                Some(flavor) => flavor.objection(name, &pod_set.placement),
                None => Some(format!("flavor {name} not found")),
            };
            if let Some(objection) = objection {
                objections.push(objection);
                continue;
            }
            let slot = |resource: &Name| FlavorResource {
                flavor: name.clone(),
                resource: resource.clone(),
            };
            let amounts: Vec<_> = wanted
                .iter()
                .map(|(resource, amount)| (slot(resource), *amount))
                .collect();
            let Some(fit) = self.worst_fit(&amounts, &choice.usage, &mut objections) else {
                continue;
            };
            let settled = self.settles_for(fit);
            if settled
                || best
                    .as_ref()
                    .is_none_or(|(best, _)| self.merit(fit) > self.merit(*best))
            {
                best = Some((fit, amounts));
            }
            if settled {
                break;
            }
        }
        let Some((fit, amounts)) = best else {
            return Err(objections);
        };
        for (slot, amount) in &amounts {
            choice.usage.add(slot, *amount);
        }
        choice.borrowing_level = choice.borrowing_level.max(fit.borrowing_level);
        if fit.effort != Effort::None && choice.shortage.is_empty() {
            choice.shortage = explain(pod_set, &objections);
        }
        Ok(amounts)
    }

    /// The worst fit among a flavor's resources, or `None` if one of them rules the flavor out.
    fn worst_fit(
        &mut self,
        amounts: &[(FlavorResource, Amount)],
        chosen: &Usage,
        objections: &mut Vec<String>,
    ) -> Option<Fit> {
        let mut worst = FREE;
        for (slot, amount) in amounts.iter().filter(|(_, amount)| *amount > 0) {
            let fit = self.fit(slot, amount + chosen.get(slot), objections)?;
            if self.merit(fit) < self.merit(worst) {
                worst = fit;
            }
        }
        Some(worst)
    }

    // The messages omit current usage, or each change in it would rewrite every pending Workload.
    fn fit(
        &mut self,
        slot: &FlavorResource,
        amount: Amount,
        objections: &mut Vec<String>,
    ) -> Option<Fit> {
        let (node, FlavorResource { flavor, resource }) = (self.node, slot);
        let borrowing_level = self.settled.borrowing_level(node, slot, amount);
        if amount <= self.tree.available(node, slot) {
            return Some(Fit {
                effort: Effort::None,
                borrowing_level,
            });
        }
        let capacity = self.tree.capacity(node, slot);
        if amount > capacity {
            let [amount, capacity] =
                [amount, capacity].map(|amount| Quantity::from_amount(resource, amount));
            objections.push(format!("insufficient quota for {resource} in flavor {flavor}, request ({amount}) > maximum capacity ({capacity})"));
            return None;
        }
        objections.push(format!(
            "insufficient unused quota for {resource} in flavor {flavor}"
        ));
        if !self.may_preempt_for(slot, amount) {
            return None;
        }
        let Some(victims) = self.victims(&Usage::from_iter([(slot, amount)])) else {
            return Some(Fit {
                effort: Effort::Wait,
                borrowing_level,
            });
        };
        let hits_own_queue = victims
            .iter()
            .any(|victim| victim.reason == PreemptionReason::WithinQueue);
        Some(Fit {
            effort: if hits_own_queue {
                Effort::Preempt
            } else {
                Effort::Reclaim
            },
            borrowing_level: self
                .without(&victims, |tree| tree.borrowing_level(node, slot, amount)),
        })
    }

    /// Whether the Workload may preempt for this amount. One that exceeds the quota of its queue,
    /// and of every cohort below the root, may do so only if a policy allows it.
    fn may_preempt_for(&self, slot: &FlavorResource, amount: Amount) -> bool {
        let policy = &self.spec.preemption;
        amount <= self.tree.nominal(self.node, slot)
            || self
                .settled
                .lowest_with_room(self.node, slot, amount)
                .is_some_and(|node| self.tree.parent(node).is_some())
            || policy.borrow_within_cohort.policy != BorrowPolicy::Never
            || (self.fair_sharing.is_some() && policy.reclaim_within_cohort != ReclaimPolicy::Never)
    }

    fn settles_for(&self, fit: Fit) -> bool {
        let stops = |policy| policy == FungibilityPolicy::MayStopSearch;
        let effort_accepted = match fit.effort {
            Effort::None => true,
            Effort::Preempt | Effort::Reclaim => stops(self.spec.fungibility.when_can_preempt),
            Effort::Wait => false,
        };
        effort_accepted
            && (fit.borrowing_level == 0 || stops(self.spec.fungibility.when_can_borrow))
    }

    /// Orders fits by the queue's flavor fungibility. Greater is better.
    fn merit(&self, fit: Fit) -> impl Ord + use<> {
        let borrowing_first = self.spec.fungibility.preference
            == Some(FungibilityPreference::PreemptionOverBorrowing);
        let level = Reverse(fit.borrowing_level);
        (
            fit.effort != Effort::Wait,
            borrowing_first.then_some(level),
            fit.effort,
            level,
        )
    }
}

fn explain(pod_set: &PodSetRequests, objections: &[String]) -> String {
    format!(
        "couldn't assign flavors to pod set {}: {}",
        pod_set.name,
        objections.join(", ")
    )
}
