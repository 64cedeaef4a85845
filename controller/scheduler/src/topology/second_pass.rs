//! Places Workloads that already hold quota: after a delay, or because a node has failed.

use std::sync::Arc;

use super::{Demand, Owner, Placed, SecondPass, placer::Assignments};
use crate::{
    Decision, InadmissibleReason, Key, Scheduler, WorkloadState, flavors::groups_of, reason,
};

impl Placed {
    /// Its pod sets that are not placed yet.
    fn demands(&self) -> Vec<Demand<'_>> {
        let open = Vec::from_iter(self.pod_sets.iter().filter(|it| it.assignment.is_none()));
        let groups = groups_of(open.iter().map(|it| &it.pods)).into_iter();
        let demand = |members: Vec<usize>| {
            Some(Demand {
                flavor: open[*members.first()?].flavor.clone(),
                pod_sets: members
                    .iter()
                    .map(|at| (&open[*at].pods, open[*at].pods.count))
                    .collect(),
            })
        };
        groups.filter_map(demand).collect()
    }

    fn with(&self, assignments: &Assignments) -> Self {
        let mut pod_sets = self.pod_sets.clone();
        for pod_set in &mut pod_sets {
            if let Some((_, new)) = assignments.iter().find(|it| it.0 == pod_set.pods.name) {
                pod_set.assignment = Some(new.clone());
            }
        }
        Self {
            pod_sets,
            second_pass: None,
        }
    }
}

impl Scheduler {
    /// These Workloads go before all that are pending, and preempt nothing.
    pub(crate) fn run_second_pass(&mut self) {
        for (rank, key) in self.second_pass.clone() {
            let Some(outcome) = self.try_second_pass(&key) else {
                continue;
            };
            let decision = match outcome {
                Ok((placed, assignments)) => {
                    self.second_pass.remove(&(rank, key.clone()));
                    self.assume_placement(&key, Arc::new(placed));
                    Decision::Place(assignments.into())
                }
                Err(message) => Decision::Wait(InadmissibleReason::new(reason::PENDING, message)),
            };
            self.set_decision(key, decision);
        }
    }

    fn try_second_pass(&mut self, key: &Key) -> Option<Result<(Placed, Assignments), String>> {
        let record = self.records.get(key).filter(|it| it.preempted.is_none())?;
        let WorkloadState::Holding(holding) = &record.state else {
            return None;
        };
        let (placed, placer) = (holding.placed.as_ref()?, self.nodes.layout().actual());
        let outcome = match placed.second_pass.as_ref()? {
            SecondPass::Delayed => placer.place(&placed.demands()),
            SecondPass::Replace(failed) => placer.replace(&placed.pod_sets, failed),
        };
        Some(outcome.map(|assignments| (placed.with(&assignments), assignments)))
    }

    fn assume_placement(&mut self, key: &Key, placed: Arc<Placed>) {
        if let Some(queue) = self.records.get(key).map(|it| it.state.queue().clone()) {
            self.assume(key, queue);
        }
        self.nodes
            .set_placed(Owner::Workload(key.clone()), Some(placed), false);
    }
}
