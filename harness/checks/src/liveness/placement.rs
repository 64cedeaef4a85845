//! Checks that pods can run on the nodes of their flavors.

use serde_json::Value;

use super::{
    Context, first_error,
    pods::{admitted, assignment_of, running_pods},
    workloads,
};
use crate::{
    Object,
    history::State,
    items, kind,
    pod::{
        defaults,
        placement::{self, UnknownLabel},
    },
};

pub fn pods_suit_their_flavors(context: &Context) -> Result<(), String> {
    let state = context.snapshot.state;
    let of_pods = admitted(state).filter_map(|it| misplaced_pod(context, state, it));
    let of_templates = workloads::reserved(state).filter_map(|it| unsuited_flavor(context, it));
    first_error(of_pods.chain(of_templates))
}

/// Whether the implementation chose the Workload's flavors, and from the objects as they are now.
fn is_current(context: &Context, workload: &Value) -> bool {
    let (snapshot, versions) = (context.snapshot, &context.versions);
    let kinds = [kind::FLAVOR, kind::RUNTIME_CLASS];
    snapshot.can_predict_pods
        && versions.last_reservation(workload).is_some_and(|entry| {
            !snapshot.history.own_writes.contains(&entry.revision)
                && !versions.may_be_outdated(&kinds, entry.revision)
        })
}

fn flavors_of<'a>(state: &'a State, assignment: &Value) -> Vec<&'a Value> {
    let names = assignment["flavors"].as_object().into_iter().flatten();
    Vec::from_iter(names.filter_map(|(_, name)| state.get(kind::FLAVOR, name.text())))
}

pub fn misplaced_pod(context: &Context, state: &State, workload: &Value) -> Option<String> {
    let problem = running_pods(state, workload).find_map(|pod| {
        let flavors = flavors_of(state, assignment_of(workload, pod)?);
        flavors.iter().find_map(|flavor| {
            let problem = misplacement(&pod["spec"], flavor, &flavors)?;
            Some(format!(
                "pod {} has the flavor {}, but {problem}",
                pod.name(),
                flavor.name()
            ))
        })
    });
    problem.filter(|_| is_current(context, workload))
}

/// Covers the Workloads that have no pods, or several pod sets.
fn unsuited_flavor(context: &Context, workload: &Value) -> Option<String> {
    let state = context.snapshot.state;
    let mut assignments = items(&workload["status"]["admission"]["podSetAssignments"]).iter();
    let problem = assignments.find_map(|assignment| {
        let mut sets = items(&workload["spec"]["podSets"]).iter();
        let set = sets.find(|set| set["name"] == assignment["name"])?;
        let pod = defaults::apply(state, workload, &set["template"]["spec"])?;
        let flavors = flavors_of(state, assignment);
        let added = flavors
            .iter()
            .flat_map(|it| items(&it["spec"]["tolerations"]));
        let tolerations = Vec::from_iter(items(&pod["tolerations"]).iter().chain(added));
        let unsuited = flavors.iter().find(|flavor| {
            placement::untolerated(flavor, &tolerations).is_some()
                || !placement::accepts_labels(&pod, flavor, UnknownLabel::Holds)
        })?;
        Some(format!(
            "Workload {} has the flavor {}, on whose nodes its pod set {} cannot run",
            workload.name(),
            unsuited.name(),
            set["name"].text()
        ))
    });
    problem.filter(|_| is_current(context, workload))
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
