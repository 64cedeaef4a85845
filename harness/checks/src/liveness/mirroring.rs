//! Checks that a Workload says what its job says, and that stopping a Job undoes its start.

use serde_json::{Value, json};

use super::{Context, first_error, workloads};
use crate::{
    Object, items,
    job_kind::{Hold, Role},
    kind, label,
    pod::requests,
    slices,
};

pub fn workloads_match_their_jobs(context: &Context) -> Result<(), String> {
    let (snapshot, versions) = (context.snapshot, &context.versions);
    first_error(
        workloads::queued_jobs(snapshot).filter_map(|(job_kind, job)| {
            let own = workloads::workloads_of(snapshot.state, job);
            let workload = own.min_by_key(|it| slices::to_replace(snapshot.state, it).is_none())?;
            // An autoscaler sets the size elsewhere, and pods that have ended need no larger slice.
            let is_sized_otherwise = slices::is_elastic(job)
                && (job["spec"]
                    .to_string()
                    .contains(r#""enableInTreeAutoscaling":true"#)
                    || job["status"]["succeeded"].number() + job["status"]["failed"].number() > 0);
            if is_sized_otherwise
                || workloads::is_prebuilt(job)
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
            let may_differ = asked == 0
                || job_kind.operator.is_some()
                || sets.iter().any(|it| !it["minCount"].is_null());
            let problem = if !workload.is_reserved() && spec["queueName"] != *queue {
                format!(
                    "is in the queue {}, and its job names {queue}",
                    spec["queueName"]
                )
            } else if workload.has_admission_gate() && !job.has_admission_gate() {
                "has an admission gate that its job has lost".to_owned()
            } else if let Some(problem) = job_kind
                .operator
                .and_then(|_| wrong_pod_set(sets, &job_kind.roles(snapshot.state, job)))
            {
                problem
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

/// Compares sizes, because the names of pod sets are no promise for every kind.
fn wrong_pod_set(sets: &[Value], roles: &[Role]) -> Option<String> {
    let mut unmatched = Vec::from_iter(sets);
    let mut roles = Vec::from_iter(roles);
    roles.sort_by_key(|it| it.is_charged_more);
    for role in &roles {
        let asked = requests::of_pod(&role.template["spec"]);
        let fits = |set: &&Value| {
            set["count"].number() == role.count
                && (role.is_charged_more || requests::of_pod(&set["template"]["spec"]) == asked)
        };
        match unmatched.iter().position(fits) {
            Some(at) => unmatched.remove(at),
            None => {
                return Some(format!(
                    "has no pod set for the {} pods of the role {}",
                    role.count, role.name
                ));
            }
        };
    }
    let surplus = unmatched.first().filter(|_| !roles.is_empty())?;
    Some(format!(
        "has the pod set {}, and its job has no such role",
        surplus["name"].text()
    ))
}

/// The priority that a Workload must have, if its job names a WorkloadPriorityClass.
fn class_value<'a>(context: &Context<'a>, job: &Value, workload: &Value) -> Option<&'a Value> {
    let (snapshot, versions) = (context.snapshot, &context.versions);
    let name = job["metadata"]["labels"][label::PRIORITY_CLASS].as_str()?;
    let class = snapshot.state.get(kind::WORKLOAD_PRIORITY_CLASS, name)?;
    let is_edited = versions
        .user_changed(job, |it| &it["metadata"]["labels"][label::PRIORITY_CLASS])
        || versions.may_be_outdated(&[kind::WORKLOAD_PRIORITY_CLASS], versions.created(workload));
    // Kueue means to leave alone a Workload that has its priority from a pod's PriorityClass.
    let follows = snapshot.follows_priority
        && versions.last_reservation(workload).is_none()
        && workload["spec"]["priorityClassRef"]["kind"] != kind::PRIORITY_CLASS.name;
    let is_overridden = versions.user_changed(workload, |it| &it["spec"]["priority"]);
    ((follows || !is_edited) && !is_overridden).then_some(&class["value"])
}

pub fn stopped_jobs_are_restored(context: &Context) -> Result<(), String> {
    let (snapshot, versions) = (context.snapshot, &context.versions);
    let jobs = workloads::queued_jobs(snapshot).filter(|(it, _)| it.hold != Hold::GatedPods);
    first_error(jobs.filter_map(|(job_kind, job)| {
        let first = &versions.of(job).first()?.object;
        let mut workloads = workloads::workloads_of(snapshot.state, job).peekable();
        workloads.peek()?;
        if !job_kind.is_suspended(job)
            || !job_kind.is_suspended(first)
            || workloads.any(Object::is_reserved)
            || workloads::is_prebuilt(job)
            || versions.user_changed(job, |it| &it["spec"])
        {
            return None;
        }
        let [were, are] = [first, job].map(|it| job_kind.roles(snapshot.state, it));
        let of_roles = were.iter().zip(&are).flat_map(|(was, is)| {
            let place = if is.pointer.is_empty() {
                is.name.clone()
            } else {
                is.pointer[1..].replace('/', ".")
            };
            ["nodeSelector", "tolerations"].map(|it| {
                (
                    format!("{place}.spec.{it}"),
                    &was.template["spec"][it],
                    &is.template["spec"][it],
                )
            })
        });
        let size = (
            "spec.parallelism".to_owned(),
            &first["spec"]["parallelism"],
            &job["spec"]["parallelism"],
        );
        // A custom resource keeps an empty field, which Kubernetes drops from its own kinds.
        let is_empty = |it: &Value| it.is_null() || *it == json!({}) || *it == json!([]);
        let (field, was, is) = [size]
            .into_iter()
            .chain(of_roles)
            .find(|(_, was, is)| was != is && !(is_empty(was) && is_empty(is)))?;
        Some(format!(
            "{} {} is stopped with {field} = {is}, and was created with {was}",
            job_kind.kind.name,
            job.name()
        ))
    }))
}
