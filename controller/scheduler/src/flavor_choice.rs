//! Chooses among the flavors of one resource group, by the queue's flavor fungibility.

use std::cmp::Reverse;

use crate::{
    Amount, BorrowPolicy, FlavorResource, FungibilityPolicy, FungibilityPreference, Group, Name,
    PodSetRequests, PreemptionReason, Quantity, ReclaimPolicy, Usage,
    flavors::{Counted, PartialAssignment, no_fit_message},
    preemption::{Search, Target},
    topology::Demand,
};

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

impl Mode {
    fn of(targets: &[Target]) -> Self {
        match targets
            .iter()
            .any(|it| it.reason == PreemptionReason::WithinQueue)
        {
            true => Self::Preempt,
            false => Self::Reclaim,
        }
    }
}

impl<'a> Search<'a> {
    pub(crate) fn choose_flavor(
        &mut self,
        group: &Group,
        members: &[Counted<'a>],
        wanted: &[(Name, Amount)],
        partial: &mut PartialAssignment<'a>,
    ) -> Result<Vec<(FlavorResource, Amount)>, Vec<String>> {
        let mut reasons = Vec::new();
        let mut best: Option<(Fit, Vec<_>, _)> = None;
        for name in &group.flavors {
            let mismatch = match self.flavors.get(name) {
                Some(flavor) => members.iter().find_map(|(pod_set, _)| {
                    let mismatch = flavor.mismatch(name, &pod_set.placement);
                    mismatch
                        .or_else(|| self.topology_mismatch(name, flavor, pod_set))
                        .or_else(|| slice_mismatch(name, group, pod_set))
                }),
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
                .map(|(resource, amount)| {
                    (
                        flavor_resource(resource),
                        (amount - held(members, resource)).max(0),
                    )
                })
                .collect();
            let Some(mut fit) = self.worst_fit(&amounts, &partial.usage, &mut reasons) else {
                continue;
            };
            let demand = self.demand(name, members);
            if let Some(demand) = demand.as_ref().filter(|_| fit.mode != Mode::NoCandidates) {
                fit.mode =
                    fit.mode
                        .min(self.mode_on_nodes(demand, &amounts, partial, &mut reasons));
            }
            let stops = self.stops_search_at(fit);
            if stops
                || best
                    .as_ref()
                    .is_none_or(|(best, ..)| self.score(fit) > self.score(*best))
            {
                best = Some((fit, amounts, demand));
            }
            if stops {
                break;
            }
        }
        let Some((fit, amounts, demand)) = best else {
            return Err(reasons);
        };
        for (flavor_resource, amount) in &amounts {
            partial.usage.add(flavor_resource, *amount);
        }
        partial.demands.extend(demand);
        partial.borrowing_level = partial.borrowing_level.max(fit.borrowing_level);
        if fit.mode != Mode::Fit && partial.shortage.is_empty() {
            partial.shortage = no_fit_message(members, &reasons);
        }
        Ok(amounts)
    }

    /// The room that the pod sets need before they can reserve quota in the flavor.
    fn demand(&self, flavor: &Name, members: &[Counted<'a>]) -> Option<Demand<'a>> {
        (self.has_topology(flavor) && !self.spec.delayed_flavors.contains(flavor)).then_some(())?;
        let pod_sets = Vec::from_iter(members.iter().copied().filter(|it| it.1 > 0));
        (!pod_sets.is_empty()).then(|| Demand {
            flavor: flavor.clone(),
            pod_sets,
        })
    }

    /// How the demand can get room, beside those of the pod sets before it.
    fn mode_on_nodes(
        &mut self,
        demand: &Demand<'a>,
        amounts: &[(FlavorResource, Amount)],
        partial: &PartialAssignment<'a>,
        reasons: &mut Vec<String>,
    ) -> Mode {
        let demands = Vec::from_iter(partial.demands.iter().chain([demand]).cloned());
        let Err(reason) = self.place(&demands) else {
            return Mode::Fit;
        };
        reasons.push(reason);
        let usage = partial
            .usage
            .iter()
            .chain(amounts.iter().map(|it| (&it.0, it.1)));
        self.targets(&usage.collect(), &demands)
            .map_or(Mode::NoCandidates, |it| Mode::of(&it))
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
        let Some(targets) = self.targets(&Usage::from_iter([(flavor_resource, amount)]), &[])
        else {
            return Some(Fit {
                mode: Mode::NoCandidates,
                borrowing_level,
            });
        };
        Some(Fit {
            mode: Mode::of(&targets),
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

fn held(members: &[Counted], resource: &Name) -> Amount {
    let held = members.iter().flat_map(|(pod_set, _)| &pod_set.held);
    held.filter(|it| it.0.resource == *resource)
        .map(|it| it.1)
        .sum()
}

/// The running pods of an elastic job cannot move to another flavor.
fn slice_mismatch(flavor: &Name, group: &Group, pod_set: &PodSetRequests) -> Option<String> {
    let mut held = pod_set.held.iter().map(|it| &it.0);
    let other = held.find(|it| group.resources.contains(&it.resource) && it.flavor != *flavor)?;
    Some(format!(
        "its pods run in flavor {}, not in {flavor}",
        other.flavor
    ))
}
