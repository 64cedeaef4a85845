//! Compares what a Workload is charged with what its pods, and its templates, ask for.

use serde_json::Value;

use super::{
    Context, first_error,
    pods::{admitted, only_assignment, running_pods},
    workloads,
};
use crate::{
    Object,
    history::State,
    invariants::usage::{self, Reclaim},
    items, label,
    pod::{
        defaults,
        requests::{self, Requests},
    },
    quantity::Quantity,
};

pub fn charges_match(context: &Context) -> Result<(), String> {
    let state = context.snapshot.state;
    if !context.snapshot.can_predict_pods {
        return Ok(());
    }
    let of_pods = admitted(state)
        .filter_map(|it| undercharge(context, state, it).or_else(|| overcharge(context, it)));
    let of_templates = workloads::reserved(state).filter_map(|it| template_mismatch(context, it));
    first_error(of_pods.chain(of_templates))
}

pub fn undercharge(context: &Context, state: &State, workload: &Value) -> Option<String> {
    let (mut asked, mut held) = (Requests::new(), Requests::new());
    for pod in running_pods(state, workload) {
        let charge = requests::charge(state, pod, &pod["spec"], context.snapshot.configuration)?;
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
        || versions.edited_since(&defaults::KINDS, first.revision)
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
            requests::charge(
                snapshot.state,
                pod,
                &created["spec"],
                snapshot.configuration,
            )?
            .most,
        );
    }
    let count = assignment["count"].as_i64().filter(|count| *count > 0)?;
    let mut charged = assignment["resourceUsage"]
        .as_object()?
        .iter()
        .filter(|(name, _)| *name != "pods");
    charged.find_map(|(resource, total)| {
        let each = Quantity::of(total)?.share(1, count);
        let asked = most.get(resource).copied().unwrap_or_default();
        (each > asked).then(|| {
            format!("Workload {} is charged {each} {resource} for each pod, and its pods request {asked}", workload.name())
        })
    })
}

/// Covers the Workloads that have no pods, or several pod sets.
fn template_mismatch(context: &Context, workload: &Value) -> Option<String> {
    let (snapshot, versions) = (context.snapshot, &context.versions);
    let reserved = versions.last_reservation(workload)?.revision;
    if snapshot.history.own_writes.contains(&reserved)
        || versions.may_be_outdated(&defaults::KINDS, reserved)
    {
        return None;
    }
    let mut assignments = items(&workload["status"]["admission"]["podSetAssignments"]).iter();
    assignments.find_map(|assignment| {
        let mut sets = items(&workload["spec"]["podSets"]).iter();
        let set = sets.find(|set| set["name"] == assignment["name"])?;
        let pod = defaults::apply(snapshot.state, workload, &set["template"]["spec"])?;
        let charge = requests::charge(snapshot.state, workload, &pod, snapshot.configuration)?;
        let (count, usage) = (assignment["count"].as_i64()?, &assignment["resourceUsage"]);
        let charged = usage.as_object().into_iter().flat_map(|it| it.keys());
        let mut resources = charge.most.keys().chain(charged).filter(|it| *it != "pods");
        resources.find_map(|resource| {
            let total = |each: &Requests| each.get(resource).map_or(Quantity::ZERO, |it| it.share(count, 1));
            let (least, charged) = (total(&charge.least), Quantity::of(&usage[resource]).unwrap_or_default());
            (!(least..=total(&charge.most)).contains(&charged)).then(|| {
                format!(
                    "Workload {} is charged {charged} {resource} for the pod set {}, whose pods would request {least}",
                    workload.name(),
                    set["name"].text()
                )
            })
        })
    })
}
