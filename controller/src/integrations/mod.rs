//! The kinds of job that can be queued.
//!
//! To add a kind, write a module whose `integration` function returns an [`Integration`], and add
//! it to [`ALL`]. Watches, webhooks, settings, manifests and MultiKueue all read that list.

pub mod admission_gates;
mod custom;
mod deployment;
mod gated_group;
mod integration;
pub mod job;
mod leader_worker_set;
mod metadata;
pub mod owners;
pub mod pod;
mod pod_changes;
mod queued_job;
pub mod slices;
mod stateful_set;

use std::sync::LazyLock;

pub use integration::{Integration, Related, Rule, Watched};
pub use metadata::{is_group_workload, is_managed, prebuilt_workload, queue_name};
pub use pod_changes::{Conflict, PodChanges};
pub use queued_job::{Cleanup, JobPatch, JobWrite, Phase, QueuedJob};

/// Every integration, in the order in which the manifests list them.
pub static ALL: LazyLock<Vec<Integration>> = LazyLock::new(|| {
    let mut all = vec![
        job::integration(),
        pod::integration(),
        deployment::integration(),
        stateful_set::integration(),
        leader_worker_set::integration(),
    ];
    all.extend(custom::integrations());
    all
});

/// The names that `integrations.frameworks` accepts.
pub fn frameworks() -> Vec<&'static str> {
    ALL.iter().map(|it| it.framework).collect()
}
