//! Finds the pods of a Workload, and checks that a Workload with quota can have any.

use serde_json::Value;

use super::{Context, first_error, workloads};
use crate::{
    JobKind, Object,
    history::{State, gains_reservation},
    items,
    job_kind::Hold,
    kind, label,
    pod::defaults,
    slices,
};

/// Parts of the messages with which the API server refuses a pod for what its template says.
const REFUSALS: [&str; 4] = [
    " is invalid",
    " usage per ",
    "limit to request ratio",
    "RuntimeClass",
];

pub fn belongs_to(state: &State, pod: &Value, workload: &Value) -> bool {
    let owns_workload = |uid: &str| workload.owners().iter().any(|owner| owner["uid"] == uid);
    let mut owners = pod.owners().iter();
    match pod.label_or_annotation(label::POD_GROUP) {
        Some(group) => group == workload.name() && pod.shares_namespace(workload),
        None => {
            owns_workload(pod.uid())
                || owners.any(|it| owns_workload(it["uid"].text()))
                || (covers_descendants(workload)
                    && state.controllers(pod).any(|it| owns_workload(it.uid())))
        }
    }
}

/// Whether a Workload is that of a custom resource, whose pod sets describe every pod below it.
fn covers_descendants(workload: &Value) -> bool {
    let mut kinds = workload
        .owners()
        .iter()
        .filter_map(|it| JobKind::named(it["kind"].text()));
    kinds.any(|it| it.operator.is_some() && it.hold != Hold::GatedPods)
}

/// The part of a Workload's admission that is for this pod.
pub fn assignment_of<'a>(workload: &'a Value, pod: &Value) -> Option<&'a Value> {
    let role = pod.label_or_annotation(label::ROLE).or(pod
        .label_or_annotation(label::POD_SET)
        .filter(|_| covers_descendants(workload)));
    let mut assignments = items(&workload["status"]["admission"]["podSetAssignments"]).iter();
    only_assignment(workload).or_else(|| assignments.find(|it| it["name"].as_str() == role))
}

/// Whether a pod has neither ended nor been deleted.
pub fn is_live(pod: &Value) -> bool {
    !pod.has_ended() && !pod.is_terminating()
}

pub fn pods_of<'a>(state: &'a State, workload: &'a Value) -> impl Iterator<Item = &'a Value> {
    (state.all(kind::POD)).filter(move |pod| belongs_to(state, pod, workload) && is_live(pod))
}

pub fn running_pods<'a>(state: &'a State, workload: &'a Value) -> impl Iterator<Item = &'a Value> {
    pods_of(state, workload).filter(|pod| !pod.is_gated() && !slices::is_gated(pod))
}

/// The Workloads on which pods run. A slice loses its pods once its replacement is admitted.
pub fn admitted(state: &State) -> impl Iterator<Item = &Value> {
    (state.all(kind::WORKLOAD))
        .filter(|it| it.holds_quota() && it.is("Admitted") && !it.is("Evicted"))
        .filter(|it| slices::replacement(state, it).is_none_or(|new| !new.is("Admitted")))
}

pub fn only_assignment(workload: &Value) -> Option<&Value> {
    match items(&workload["status"]["admission"]["podSetAssignments"]) {
        [assignment] => Some(assignment),
        _ => None,
    }
}

/// Calls `check` for a Workload whenever one of its pods starts, which shows faults that have passed
/// by the end. Kubernetes may create a pod from an outdated job, so this stops at a job's first edit
/// or second admission.
pub fn at_each_start(
    context: &Context,
    check: fn(&Context, &State, &Value) -> Option<String>,
) -> Result<(), String> {
    let versions = &context.versions;
    let is_steady = |state: &State, workload: &Value| {
        let pairs = versions.of(workload).windows(2);
        let reservations = pairs.filter(|it| gains_reservation(Some(&it[0].object), &it[1].object));
        let job = workloads::job_of(state, workload);
        reservations.count() == 1
            && !versions.may_be_outdated(&defaults::KINDS, versions.created(workload))
            && !job.is_some_and(|(_, job)| versions.user_changed(job, |it| &it["spec"]))
    };
    let history = context.snapshot.history;
    let result = history.replay(|moment| {
        let starts = |pod: &&Value| {
            context.snapshot.can_predict_pods
                && !history.own_writes.contains(&moment.entry.revision)
                && !pod.is_gated()
                && !slices::is_gated(pod)
                && moment
                    .previous
                    .is_none_or(|it| it.is_gated() || slices::is_gated(it))
        };
        let error = moment.written(kind::POD).filter(starts).and_then(|pod| {
            let workload = admitted(moment.state).find(|it| belongs_to(moment.state, pod, it))?;
            let is_edited = |pod| versions.user_changed(pod, |it| &it["spec"]);
            check(context, moment.state, workload).filter(|_| {
                is_steady(moment.state, workload) && !pods_of(moment.state, workload).any(is_edited)
            })
        });
        error.map_or(Ok(()), |it| {
            Err(format!("at revision {}, {it}", moment.entry.revision))
        })
    });
    result.map_err(|stopped| stopped.error)
}

pub fn reservations_can_be_used(context: &Context) -> Result<(), String> {
    let state = context.snapshot.state;
    let holders = state.all(kind::WORKLOAD).filter(|it| it.holds_quota());
    let without_pods = holders.filter(|workload| pods_of(state, workload).next().is_none());
    first_error(without_pods.filter_map(|workload| {
        let reserved = context.versions.last_reservation(workload)?;
        // A group whose pods fail after its admission keeps its quota for their replacements.
        let why = if workload.is("WaitingForReplacementPods")
            && reserved.object.is("WaitingForReplacementPods")
        {
            "its group had no pods when it reserved it, and has none now".to_owned()
        } else if let Some(value) = invalid_label(workload) {
            format!("no pod can have the label value `{value}`")
        } else {
            format!(
                "its pods cannot be created: {}",
                creation_error(context, workload, reserved.revision)?
            )
        };
        Some(format!(
            "Workload {} holds quota, but {why}",
            workload.name()
        ))
    }))
}

fn creation_error<'a>(context: &Context<'a>, workload: &Value, reserved: u64) -> Option<&'a str> {
    let state = context.snapshot.state;
    let (job_kind, job) = workloads::job_of(state, workload)?;
    let is_predictable = context.snapshot.can_predict_pods
        && job_kind.hold != Hold::GatedPods
        && !context
            .versions
            .edited_since(&defaults::KINDS, context.versions.created(workload));
    // The pods of a custom resource are created for the Jobs below it.
    let is_below = |child: &&Value| state.controllers(child).any(|it| it.uid() == job.uid());
    let children = state
        .all(kind::JOB)
        .filter(|_| covers_descendants(workload))
        .filter(is_below);
    let creators = Vec::from_iter(children.chain([job]).map(Object::uid));
    let failures = state.all(kind::EVENT).filter(|event| {
        is_predictable
            && event["reason"] == "FailedCreate"
            && creators.contains(&event["involvedObject"]["uid"].text())
            && event.revision() > reserved
    });
    let mut messages = failures.map(|event| event["message"].text());
    messages.find(|message| REFUSALS.iter().any(|part| message.contains(part)))
}

fn invalid_label(workload: &Value) -> Option<&str> {
    let sets = items(&workload["spec"]["podSets"]).iter();
    let labels = sets.filter_map(|set| set["template"]["metadata"]["labels"].as_object());
    labels.flatten().map(|(_, it)| it.text()).find(|value| {
        let is_inner = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        value.len() > 63
            || !value.chars().all(is_inner)
            || value.trim_matches(['-', '_', '.']) != *value
    })
}
