//! Checks that a Workload says what its job says, and that stopping a Job undoes its start.

use serde_json::Value;

use super::{Context, first_error, workloads};
use crate::{Object, items, kind, label};

pub fn workloads_match_their_jobs(context: &Context) -> Result<(), String> {
    let (snapshot, versions) = (context.snapshot, &context.versions);
    first_error(
        workloads::queued_jobs(snapshot).filter_map(|(job_kind, job)| {
            let workload = workloads::workloads_of(snapshot.state, job).next()?;
            if workloads::is_prebuilt(job)
                || versions.user_changed(workload, |it| {
                    (&it["spec"]["queueName"], &it["spec"]["podSets"])
                })
            {
                return None;
            }
            let (spec, queue) = (&workload["spec"], &job["metadata"]["labels"][label::QUEUE]);
            let sets = items(&spec["podSets"]);
            let (count, asked) = (
                sets.iter().map(|it| it["count"].number()).sum::<i64>(),
                job_kind.pod_count(job),
            );
            // A Job never runs more pods than its completions, and a partially admitted one was shrunk.
            let least = asked.min(job["spec"]["completions"].as_i64().unwrap_or(asked));
            let may_differ = asked == 0 || sets.iter().any(|it| !it["minCount"].is_null());
            let problem = if !workload.is_reserved() && spec["queueName"] != *queue {
                format!(
                    "is in the queue {}, and its job names {queue}",
                    spec["queueName"]
                )
            } else if !may_differ && !(least..=asked).contains(&count) {
                format!("has {count} pods, and its job has {asked}")
            } else {
                let value =
                    class_value(context, job, workload).filter(|it| spec["priority"] != **it)?;
                format!(
                    "has the priority {}, and its job's class has {value}",
                    spec["priority"]
                )
            };
            Some(format!("Workload {} {problem}", workload.name()))
        }),
    )
}

/// The priority that a Workload must have, if its job names a WorkloadPriorityClass.
fn class_value<'a>(context: &Context<'a>, job: &Value, workload: &Value) -> Option<&'a Value> {
    let (snapshot, versions) = (context.snapshot, &context.versions);
    let name = job["metadata"]["labels"][label::PRIORITY_CLASS].as_str()?;
    let class = snapshot.state.get(kind::WORKLOAD_PRIORITY_CLASS, name)?;
    let is_edited = versions
        .user_changed(job, |it| &it["metadata"]["labels"][label::PRIORITY_CLASS])
        || versions.may_be_outdated(&[kind::WORKLOAD_PRIORITY_CLASS], versions.created(workload));
    let follows = snapshot.follows_priority && versions.last_reservation(workload).is_none();
    let is_overridden = versions.user_changed(workload, |it| &it["spec"]["priority"]);
    ((follows || !is_edited) && !is_overridden).then_some(&class["value"])
}

pub fn stopped_jobs_are_restored(context: &Context) -> Result<(), String> {
    let (snapshot, versions) = (context.snapshot, &context.versions);
    let jobs = workloads::queued_jobs(snapshot).filter(|(it, _)| it.kind == kind::JOB);
    first_error(jobs.filter_map(|(_, job)| {
        let first = &versions.of(job).first()?.object;
        let mut workloads = workloads::workloads_of(snapshot.state, job).peekable();
        workloads.peek()?;
        if !job.is_suspended()
            || !first.is_suspended()
            || workloads.any(Object::is_reserved)
            || workloads::is_prebuilt(job)
            || versions.user_changed(job, |it| &it["spec"])
        {
            return None;
        }
        let fields = [
            "/parallelism",
            "/template/spec/nodeSelector",
            "/template/spec/tolerations",
        ];
        fields.into_iter().find_map(|field| {
            let [was, is] =
                [first, job].map(|it| it["spec"].pointer(field).unwrap_or(&Value::Null));
            (was != is).then(|| {
                let field = field.replace('/', ".");
                format!(
                    "Job {} is stopped with spec{field} = {is}, and was created with {was}",
                    job.name()
                )
            })
        })
    }))
}
