//! What must hold in every scenario, whatever its steps say.

pub mod books;
mod checks;
mod finality;
pub mod gate;
mod quota;
pub mod single;
pub(crate) mod spec_versions;
pub(super) mod usage;

#[cfg(test)]
mod tests;

use jiff::Timestamp;

use crate::history::{Breach, History};

pub const INVARIANTS: &[&str] = &["quota", "gate", "checks", "final", "single", "books"];

#[derive(Debug)]
pub struct Violation {
    pub invariant: &'static str,
    pub promise: &'static str,
    pub seen: String,
    pub moment: Timestamp,
}

type Judge = fn(&History) -> Result<(), Breach>;

const ON_ONE_CLUSTER: [(&str, &str, Judge); 4] = [
    (
        "final",
        "a finished or deactivated Workload gains no reservation",
        finality::judge,
    ),
    (
        "quota",
        "no new reservation takes a queue or cohort past its limits",
        quota::judge,
    ),
    (
        "checks",
        "a Workload becomes admitted only with quota reserved and every check Ready",
        checks::judge,
    ),
    (
        "gate",
        "a Job is unsuspended, or a pod ungated, only while its Workload is admitted",
        gate::judge,
    ),
];

/// The invariants that speak of every moment on one cluster. `books` speaks of rest instead.
pub fn violations(history: &History) -> impl Iterator<Item = Violation> {
    ON_ONE_CLUSTER
        .iter()
        .filter_map(|(invariant, promise, judge)| {
            judge(history).err().map(|breach| Violation {
                invariant,
                promise,
                seen: breach.objection,
                moment: breach.moment,
            })
        })
}

/// The first of them.
#[cfg(test)]
pub fn judge(history: &History) -> Result<(), Violation> {
    violations(history).next().map_or(Ok(()), Err)
}
