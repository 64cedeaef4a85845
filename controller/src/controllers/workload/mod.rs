//! Reconciles a Workload together with its job.
//!
//! One worker at a time owns the pair and makes one write, so the controller never races with
//! itself. For example, it cannot release a Workload's quota while it is starting the job.

mod construct;
mod job_reconciler;
mod job_rules;
mod member_index;
mod plan;
#[cfg(test)]
mod pod_tests;
mod progress;
mod reconciler;
mod refusal;
mod slice_reconciler;
mod slice_rules;
mod status_update;
#[cfg(test)]
mod tests;
mod topology_rules;
mod workload_rules;

pub use job_reconciler::JobKind;
pub use reconciler::run;
