//! Reconciles a Workload together with its job.
//!
//! One worker at a time owns the pair and makes one write, so the controller never races itself:
//! it cannot, say, release a Workload's quota while it is starting the job.

mod construct;
mod draft;
mod job_rules;
mod plan;
mod reconciler;
#[cfg(test)]
mod tests;
mod workload_rules;

pub use reconciler::run;
