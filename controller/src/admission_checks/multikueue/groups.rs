//! Keeps the Workloads of a job with several groups on one worker, which the first group chooses.

use super::MultiKueue;
use crate::{
    api::Workload,
    runtime::{Key, key_of},
};

/// The workers that a Workload may run on.
#[derive(Debug, PartialEq)]
pub enum Allowed {
    Any,
    /// `None` until the first group has a worker.
    Only(Option<String>),
}

/// `workers` has the worker of each group that has one, by index.
fn allowed(index: usize, workers: &[Option<String>]) -> Allowed {
    // While the first group waits to run again, the others keep their place for it.
    let candidates = [&workers[0], &workers[index]].into_iter().chain(workers);
    match candidates.flatten().next() {
        None if index == 0 => Allowed::Any,
        worker => Allowed::Only(worker.cloned()),
    }
}

impl MultiKueue {
    /// All Workloads of this Workload's job, if it has several.
    pub(super) fn groups_of(&self, workload: &Workload) -> Vec<Key> {
        let owner = self
            .adapted_owner(workload)
            .filter(|(_, adapter)| adapter.has_groups());
        let groups =
            owner.map(|(owner, adapter)| adapter.groups(&key_of(workload).sibling(&owner.name)));
        groups.unwrap_or_default()
    }

    pub(super) fn allowed_workers(&self, workload: &Workload) -> Allowed {
        let groups = self.groups_of(workload);
        let Some(index) = groups.iter().position(|it| *it == key_of(workload)) else {
            return Allowed::Any;
        };
        let worker_of = |key| {
            self.context
                .stores
                .workloads
                .get(key)?
                .status()
                .cluster_name
                .clone()
        };
        allowed(index, &Vec::from_iter(groups.iter().map(worker_of)))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::the_first_chooses(0, [None, None], Allowed::Any)]
    #[case::another_waits(1, [None, None], Allowed::Only(None))]
    #[case::another_follows(1, [Some("east"), None], Allowed::Only(Some("east".into())))]
    #[case::the_first_returns(0, [None, Some("east")], Allowed::Only(Some("east".into())))]
    #[case::a_split_ends(1, [Some("west"), Some("east")], Allowed::Only(Some("west".into())))]
    fn the_groups_stay_together(
        #[case] index: usize,
        #[case] workers: [Option<&str>; 2],
        #[case] expected: Allowed,
    ) {
        assert_eq!(
            allowed(index, &workers.map(|it| it.map(str::to_owned))),
            expected
        );
    }
}
