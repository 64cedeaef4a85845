//! Finds the disruptions of the jobs that ran before the last action.

use std::collections::BTreeMap;

use serde_json::Value;

use super::View;
use kueue_conformance_checks::{
    Object,
    history::{Entry, State},
    job_kind, kind,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    Pod,
    /// It was suspended, or lost its admission.
    Admission,
}

pub struct Disruption {
    pub job: String,
    pub loss: Loss,
    pub is_preemption: bool,
    /// What happened, as a sentence that calls the job "it".
    pub description: String,
}

/// The jobs of any kind that have started and have not ended.
pub fn running_jobs(state: &State) -> impl Iterator<Item = &Value> {
    let jobs = state.jobs();
    jobs.filter(|(job_kind, job)| job_kind.is_started(state, job) && !job_kind.has_ended(job))
        .map(|(_, job)| job)
}

/// Every disruption of these jobs since the last action, in order. `before` is [`View::before`].
pub fn find_disruptions<'a>(
    view: &View,
    before: &'a State,
    jobs: impl IntoIterator<Item = &'a Value>,
) -> Vec<Disruption> {
    let mut owners = BTreeMap::new();
    for job in jobs {
        let key = job.key();
        let parts = before.live_pods(&key).into_iter();
        let parts = parts.chain(before.current_workload_of(&key)).chain([job]);
        owners.extend(parts.map(|part| (part.uid(), key.clone())));
    }
    let recent = view.past.iter().filter(|entry| entry.revision > view.since);
    recent
        .filter_map(|entry| {
            let job = owners.get(entry.object.uid())?.to_string();
            let (loss, what) = loss_by(entry)?;
            let description = format!("{what} at revision {}", entry.revision);
            let evicted = entry.object.condition("Evicted");
            Some(Disruption {
                is_preemption: evicted
                    .is_some_and(|it| it["status"] == "True" && it["reason"] == "Preempted"),
                job,
                loss,
                description,
            })
        })
        .collect()
}

fn loss_by(entry: &Entry) -> Option<(Loss, String)> {
    let object = &*entry.object;
    let job_kind = job_kind::with_workload().find(|it| it.kind == entry.kind);
    match entry.kind {
        _ if job_kind.is_some_and(|it| entry.deleted || it.is_suspended(object)) => {
            Some((Loss::Admission, "it was suspended or deleted".to_owned()))
        }
        kind::POD
            if object["status"]["phase"] != "Succeeded"
                && (entry.deleted || object.is_terminating() || object.has_ended()) =>
        {
            Some((Loss::Pod, format!("it lost the pod {}", object.name())))
        }
        kind::WORKLOAD
            if !object.is("Finished")
                && (entry.deleted || !object.is("Admitted") || object.is("Evicted")) =>
        {
            let conditions = object.describe_conditions();
            let what = format!("its Workload was deleted or had {conditions}");
            Some((Loss::Admission, what))
        }
        _ => None,
    }
}
