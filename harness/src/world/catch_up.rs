//! Waits until the controllers that could make an assertion false have caught up.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{Assertion, ScenarioCluster, StepError, View, World, final_checks::invariant};
use crate::util::timeout;
use kueue_conformance_checks::{
    Kind, Object, describe_duration,
    invariants::books::{self, Part},
    key, kind,
    kubernetes::{self, Component},
    waiting::Waiting,
};

const QUIET: Duration = Duration::from_millis(200);

/// A part of an assertion's subject that is written some time after the implementation has decided.
#[derive(Clone)]
pub enum DelayedPart {
    /// The counts in a queue's status.
    Counts(Kind, String, Part),
    /// The pods of the object with this name, and what a Job's status says of them.
    Pods(String),
}

impl World {
    /// Returns once an assertion's subject shows every effect of the last action.
    pub(super) async fn wait_for_effects(&self, assertion: &Assertion) -> Result<(), StepError> {
        let scoped = self.cluster_of(assertion.worker.as_deref())?;
        self.probe(self.main()?).await?;
        self.probe(scoped).await?;
        scoped.catch_up().await?;
        // Do not wait if the scenario has timers, because one could end the state that is asserted.
        if !self.options.has_timers {
            wait_for_quiet(scoped).await;
        }
        match &assertion.delayed_part {
            Some(DelayedPart::Counts(kind, name, part)) => {
                self.wait_for_queue_counts(scoped, *part, |view| {
                    Vec::from_iter(view.get(*kind, name))
                })
                .await
            }
            Some(DelayedPart::Pods(origin)) if scoped.cluster.is_serving().await => {
                let is_starting = scoped.is_live().await && self.links.is_empty();
                let are_there = |view: &View| pods_are_up_to_date(view, origin, is_starting);
                match self.until(scoped, "", are_there).await {
                    // Pods that a working cluster has not created by now will not come.
                    Err(StepError::Failed { .. }) => self.stall().await.map_or(Ok(()), no_verdict),
                    outcome => outcome,
                }
            }
            _ => Ok(()),
        }
    }

    /// Returns once the implementation has caught up with the last action and has counted what it
    /// admitted.
    pub async fn wait_for_counts(&self, scoped: &ScenarioCluster) -> Result<(), StepError> {
        self.probe(scoped).await?;
        self.wait_for_queue_counts(scoped, Part::Reserving, |view| {
            view.state.all(kind::CLUSTER_QUEUE).collect()
        })
        .await
    }

    async fn wait_for_queue_counts(
        &self,
        scoped: &ScenarioCluster,
        part: Part,
        queues: impl for<'a> Fn(&View<'a>) -> Vec<&'a Value>,
    ) -> Result<(), StepError> {
        if !scoped.is_live().await {
            return Ok(());
        }
        scoped.catch_up().await?;
        let rules = self.counting_rules(scoped).await;
        let agree = |view: &View| {
            let mut queues = queues(view).into_iter();
            queues.try_for_each(|queue| books::check_queue(view.state, queue, part, &rules))
        };
        let agreed = self.until(scoped, books::PROMISE, agree).await;
        agreed.map_err(|error| error.at(invariant("books")))
    }

    /// Returns once the implementation has answered a probe Job, which shows that it has caught up
    /// with the last action.
    pub async fn probe(&self, scoped: &ScenarioCluster) -> Result<(), StepError> {
        if scoped.cluster.wait_for_request_faults().await {
            scoped.probed.set(false);
        }
        if self.options.platform || scoped.probed.get() || !scoped.is_live().await {
            return Ok(());
        }
        // While `waitForPodsReady` blocks admission no probe is answered, but the blocked
        // Workload's condition shows the same.
        let is_blocked = |view: &View| {
            let mut workloads = view.state.all(kind::WORKLOAD);
            if workloads.any(|it| Waiting::Blocked.describes(it)) {
                Ok(())
            } else {
                Err(String::new())
            }
        };
        let limit = self.options.timeouts.expectation();
        tokio::select! {
            passed = scoped.cluster.probe() => passed?,
            blocked = self.within(limit, scoped, "", is_blocked) => match blocked {
                Err(StepError::Failed { .. }) => {
                    let expected = format!("the implementation answers a probe Job within {}, which shows that it has caught up", describe_duration(limit));
                    return Err(StepError::failed(expected, "the probe's Workload is missing or has no QuotaReserved condition"));
                }
                other => other?,
            },
        }
        scoped.probed.set(true);
        Ok(())
    }
}

/// Waits for a short pause in the writes. A probe covers only the implementation's Job controller
/// and scheduler, and what they trigger, such as an admission check's answer, comes later.
pub(super) async fn wait_for_quiet(scoped: &ScenarioCluster) {
    let quiet_for = |view: &View| {
        let last = view.past.iter().rfind(|entry| entry.kind != kind::EVENT)?;
        Duration::try_from(Timestamp::now().duration_since(last.at)).ok()
    };
    let is_quiet = async || match scoped.inspect(quiet_for) {
        Some(length) if length < QUIET => Err(()),
        _ => Ok(()),
    };
    // Endless writes are not this step's failure.
    let _ = timeout::poll(QUIET * 10, is_quiet).await;
}

fn no_verdict(cause: String) -> Result<(), StepError> {
    Err(StepError::NoVerdict(cause))
}

/// Checks that the pods of `origin` exist and are counted. `is_starting` says whether an
/// implementation is running that starts admitted jobs on this cluster.
fn pods_are_up_to_date(view: &View, origin: &str, is_starting: bool) -> Result<(), String> {
    let origin = key::normal(origin);
    let is_admitted = view.workload_of(origin).is_ok_and(|workload| {
        workload.is("Admitted") && workload.holds_quota() && !workload.is("Evicted")
    });
    let is_held = view.state.jobs().any(|(job_kind, job)| {
        job.key() == origin
            && job_kind.is_held(view.state, job)
            && !job_kind.has_ended(job)
            && !job.is_terminating()
    });
    if is_starting && is_admitted && is_held {
        return Err("it is admitted, and not yet started".to_owned());
    }
    kubernetes::pods_are_created(view.state, origin)?;
    let about_it = format!("Job {origin}");
    let tasks = kubernetes::open_tasks(view.state, view.past);
    let mut own = tasks
        .iter()
        .filter(|task| task.component == Component::JobController);
    own.find(|task| task.object == about_it)
        .map_or(Ok(()), |task| Err(task.to_string()))
}
