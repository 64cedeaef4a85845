//! What must hold in every scenario, whatever its steps say.

pub mod books;
pub(crate) mod checks;
mod finality;
mod gate;
mod quota;
mod resize;
pub mod single;
pub(crate) mod spec_versions;
mod topology;
pub(super) mod usage;

#[cfg(test)]
mod tests;

use jiff::Timestamp;

use crate::history::{History, ReplayError};

/// The names of the invariants and of the promises in [`crate::liveness`], as in target files and reports.
pub fn names() -> Vec<&'static str> {
    let at_each_write = ON_ONE_CLUSTER.iter().map(|(name, ..)| *name);
    let promises = crate::liveness::promises().map(|promise| promise.name);
    at_each_write.chain(["single"]).chain(promises).collect()
}

/// A write that broke an invariant.
#[derive(Debug)]
pub struct Violation {
    /// One of [`names`].
    pub invariant: &'static str,
    /// What the invariant says.
    pub promise: &'static str,
    /// What happened instead.
    pub seen: String,
    /// When the harness saw the write.
    pub moment: Timestamp,
}

type Check = fn(&History) -> Result<(), ReplayError>;

const ON_ONE_CLUSTER: [(&str, &str, Check); 8] = [
    (
        "final",
        "a finished or deactivated Workload gains no reservation",
        finality::check_history,
    ),
    (
        "quota",
        "no new reservation takes a queue or cohort past its limits",
        quota::check_history,
    ),
    (
        "checks",
        "a Workload becomes admitted only with quota reserved and every check Ready",
        checks::check_history,
    ),
    (
        "gate",
        "a Job is unsuspended, or a pod ungated, only while its Workload is admitted",
        gate::check_history,
    ),
    (
        "resize",
        "a pod of an elastic job is ungated only if an admitted slice covers it",
        resize::check_history,
    ),
    (
        "room",
        "no node is given more than it has",
        topology::room::check_history,
    ),
    (
        "domains",
        "a topology assignment meets its request, on nodes that take its pods",
        topology::domains::check_history,
    ),
    (
        "pinning",
        "a pod is bound only where its pod set has a place for it",
        topology::pinning::check_history,
    ),
];

/// The first violation of each invariant that must hold at every write on one cluster.
///
/// [`books`] holds only at rest and [`single`] spans clusters, so they are checked separately.
pub fn violations(history: &History) -> impl Iterator<Item = Violation> {
    ON_ONE_CLUSTER
        .iter()
        .filter_map(|(invariant, promise, check)| {
            check(history).err().map(|stopped| Violation {
                invariant,
                promise,
                seen: stopped.error,
                moment: stopped.moment,
            })
        })
}

/// The first violation, if there is one.
#[cfg(test)]
pub fn check(history: &History) -> Result<(), Violation> {
    violations(history).next().map_or(Ok(()), Err)
}
