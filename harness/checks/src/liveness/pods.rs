//! Compares each Workload with the pods that really exist.

use serde_json::Value;

use super::{Context, first_error, workloads};
use crate::{
    Object,
    history::State,
    invariants::usage::{self, Reclaim},
    items,
    job_kind::Hold,
    kind, label,
    pod::{
        placement::{self, UnknownLabel},
        requests::{self, Requests},
    },
};

/// The kinds through which the API server adds to a pod's requests and placement.
const POD_DEFAULTS: [crate::Kind; 2] = [kind::LIMIT_RANGE, kind::RUNTIME_CLASS];

/// Parts of the messages with which the API server refuses a pod for what its template says.
const REFUSALS: [&str; 4] = [
    " is invalid",
    " usage per ",
    "limit to request ratio",
    "RuntimeClass",
];

/// The pods that belong to a Workload and have neither ended nor been deleted.
fn pods_of<'a>(state: &'a State, workload: &'a Value) -> impl Iterator<Item = &'a Value> {
    let owns_workload = |uid: &str| workload.owners().iter().any(|owner| owner["uid"] == uid);
    state.all(kind::POD).filter(move |pod| {
        let belongs = match pod.label_or_annotation(label::POD_GROUP) {
            Some(group) => group == workload.name(),
            None => {
                owns_workload(pod.uid())
                    || pod
                        .owners()
                        .iter()
                        .any(|it| owns_workload(it["uid"].text()))
            }
        };
        belongs && !pod.has_ended() && !pod.is_terminating()
    })
}

fn running_pods<'a>(state: &'a State, workload: &'a Value) -> impl Iterator<Item = &'a Value> {
    pods_of(state, workload).filter(|pod| !pod.is_gated())
}

fn admitted(state: &State) -> impl Iterator<Item = &Value> {
    (state.all(kind::WORKLOAD))
        .filter(|it| it.holds_quota() && it.is("Admitted") && !it.is("Evicted"))
}

fn only_assignment(workload: &Value) -> Option<&Value> {
    match items(&workload["status"]["admission"]["podSetAssignments"]) {
        [assignment] => Some(assignment),
        _ => None,
    }
}

pub fn charges_match(context: &Context) -> Result<(), String> {
    let workloads = admitted(context.snapshot.state).filter(|_| context.snapshot.can_predict_pods);
    first_error(
        workloads.filter_map(|it| undercharge(context, it).or_else(|| overcharge(context, it))),
    )
}

fn undercharge(context: &Context, workload: &Value) -> Option<String> {
    let (mut asked, mut held) = (Requests::new(), Requests::new());
    for pod in running_pods(context.snapshot.state, workload) {
        let charge = requests::charge(&pod["spec"], context.snapshot.configuration)?;
        requests::add(&mut asked, charge.least);
    }
    let reserved = usage::total([workload], Reclaim::Never).into_iter();
    requests::add(
        &mut held,
        reserved.map(|((_, resource), amount)| (resource, amount)),
    );
    asked.into_iter().find_map(|(resource, amount)| {
        let reserved = held.get(&resource).copied().unwrap_or_default();
        (amount > reserved).then(|| {
            format!("the pods of Workload {} request {amount} {resource}, and it has reserved {reserved}", workload.name())
        })
    })
}

fn overcharge(context: &Context, workload: &Value) -> Option<String> {
    let (snapshot, versions) = (context.snapshot, &context.versions);
    let assignment = only_assignment(workload)?;
    // A user may build a Workload that is larger than its pods, or put small pods into a large role.
    let first = versions.of(workload).first()?;
    if snapshot.history.own_writes.contains(&first.revision)
        || versions.edited_since(&POD_DEFAULTS, first.revision)
    {
        return None;
    }
    let mut most = Requests::new();
    let mut pods = running_pods(snapshot.state, workload).peekable();
    pods.peek()?;
    for pod in pods {
        if pod.label_or_annotation(label::POD_GROUP).is_some()
            && workloads::job_of(snapshot.state, workload).is_none()
        {
            return None;
        }
        // The pod may have been resized since.
        let created = &versions.of(pod).first()?.object;
        requests::raise(
            &mut most,
            requests::charge(&created["spec"], snapshot.configuration)?.most,
        );
    }
    let count = assignment["count"].as_i64().filter(|count| *count > 0)?;
    let mut charged = assignment["resourceUsage"]
        .as_object()?
        .iter()
        .filter(|(name, _)| *name != "pods");
    charged.find_map(|(resource, total)| {
        let each = crate::quantity::Quantity::of(total)?.share(1, count);
        let asked = most.get(resource).copied().unwrap_or_default();
        (each > asked).then(|| {
            format!("Workload {} is charged {each} {resource} for each pod, and its pods request {asked}", workload.name())
        })
    })
}

pub fn pods_suit_their_flavors(context: &Context) -> Result<(), String> {
    let (state, versions) = (context.snapshot.state, &context.versions);
    // A reservation may rest on any earlier version of these.
    if !context.snapshot.can_predict_pods
        || versions.ever_changed(&[kind::FLAVOR, kind::RUNTIME_CLASS])
    {
        return Ok(());
    }
    first_error(admitted(state).filter_map(|workload| {
        let names = only_assignment(workload)?["flavors"].as_object()?.values();
        let flavors = Vec::from_iter(names.filter_map(|name| state.get(kind::FLAVOR, name.text())));
        running_pods(state, workload).find_map(|pod| {
            flavors.iter().find_map(|flavor| {
                let problem = misplacement(&pod["spec"], flavor, &flavors)?;
                Some(format!(
                    "pod {} has the flavor {}, but {problem}",
                    pod.name(),
                    flavor.name()
                ))
            })
        })
    }))
}

fn misplacement(pod: &Value, flavor: &Value, all: &[&Value]) -> Option<String> {
    if let Some(taint) = placement::untolerated(flavor, &Vec::from_iter(items(&pod["tolerations"])))
    {
        return Some(format!(
            "does not tolerate its taint {}",
            taint["key"].text()
        ));
    }
    let labels = flavor["spec"]["nodeLabels"].as_object()?;
    // If two of a pod set's flavors disagree on a label, no node suits both.
    let disagree = |other: &&Value| {
        let theirs = &other["spec"]["nodeLabels"];
        labels
            .iter()
            .any(|(key, value)| !theirs[key].is_null() && theirs[key] != *value)
    };
    if all.iter().any(disagree) {
        return None;
    }
    if let Some((key, value)) = labels
        .iter()
        .find(|(key, value)| pod["nodeSelector"][*key] != **value)
    {
        return Some(format!("does not select nodes with {key}={}", value.text()));
    }
    let accepts = placement::accepts_labels(pod, flavor, UnknownLabel::Holds);
    (!accepts).then(|| "its affinity rules out that flavor's nodes".to_owned())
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
            .edited_since(&POD_DEFAULTS, context.versions.created(workload));
    let failures = state.all(kind::EVENT).filter(|event| {
        is_predictable
            && event["reason"] == "FailedCreate"
            && event["involvedObject"]["uid"] == job.uid()
            && event.revision() > reserved
    });
    let mut messages = failures.map(|event| event["message"].text());
    messages.find(|message| REFUSALS.iter().any(|part| message.contains(part)))
}

/// A pod of a group is left out, because a group that is incomplete or inconsistent has no Workload.
pub fn gated_pods_have_workloads(context: &Context) -> Result<(), String> {
    let state = context.snapshot.state;
    let owners = state.all(kind::WORKLOAD).flat_map(Object::owners);
    let with_workload =
        std::collections::HashSet::<_>::from_iter(owners.map(|owner| owner["uid"].text()));
    let is_alone = |pod: &&Value| {
        let named =
            [label::POD_GROUP, label::PREBUILT_WORKLOAD].map(|key| pod.label_or_annotation(key));
        let is_in_job = pod
            .owners()
            .iter()
            .any(|owner| with_workload.contains(owner["uid"].text()));
        named == [None, None] && !is_in_job && !pod["metadata"]["labels"][label::QUEUE].is_null()
    };
    let gated = state
        .all(kind::POD)
        .filter(|pod| pod.is_gated() && !pod.is_terminating() && !pod.has_ended());
    let stuck = gated
        .filter(is_alone)
        .filter(|pod| !with_workload.contains(pod.uid()));
    first_error(stuck.map(|pod| format!("pod {} is gated, and has no Workload", pod.name())))
}
