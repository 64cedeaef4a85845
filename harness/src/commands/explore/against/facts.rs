//! The parts of a cluster's state that the API promises, in the words of steps.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Comparison, Difference, Expectation};
use crate::suite::draft::DraftStep;
use kueue_conformance_checks::{
    FieldPath, JobKind, Object, Scope, history::State, items, kind, label, quantity::Quantity,
};

/// Pairs of a facet's name and a field, with causes before their effects. Messages, times, counts
/// that `books` checks, and the reasons why a Workload waits are not promised, so they are left out.
type Fields = &'static [(&'static str, &'static str)];

const WORKLOAD: Fields = &[
    ("finished", "status.conditions[Finished].status"),
    ("finished", "status.conditions[Finished].reason"),
    ("active", "spec.active"),
    ("queue", "spec.queueName"),
    ("priority", "spec.priority"),
    ("time-limit", "spec.maximumExecutionTimeSeconds"),
    ("reservation", "status.conditions[QuotaReserved].status"),
    ("admission", "status.conditions[Admitted].status"),
    ("reservation", "status.admission.clusterQueue"),
    ("pods-ready", "status.conditions[PodsReady].status"),
];
const OF_POD_SET: Fields = &[
    ("size", "spec.podSets[SET].count"),
    ("size", "spec.podSets[SET].minCount"),
    ("count", "status.admission.podSetAssignments[SET].count"),
    ("flavor", "status.admission.podSetAssignments[SET].flavors"),
    (
        "charge",
        "status.admission.podSetAssignments[SET].resourceUsage",
    ),
    ("reclaim", "status.reclaimablePods[SET].count"),
];
const JOB: Fields = &[
    ("queue", "metadata.labels[kueue.x-k8s.io/queue-name]"),
    ("suspend", "spec.suspend"),
    ("size", "spec.parallelism"),
    ("size", "spec.completions"),
    ("template", "spec.template.spec.nodeSelector"),
    ("template", "spec.template.spec.tolerations"),
];
const CUSTOM_JOB: Fields = &[
    ("queue", "metadata.labels[kueue.x-k8s.io/queue-name]"),
    ("suspend", "spec.suspend"),
    ("suspend", "spec.runPolicy.suspend"),
    ("suspend", "spec.rayClusterConfig.suspend"),
];
const POD: Fields = &[
    ("gate", "spec.schedulingGates[kueue.x-k8s.io/admission]"),
    ("template", "spec.nodeSelector"),
];
const WITH_REPLICAS: Fields = &[("replicas", "status.readyReplicas")];
const ACTIVITY: Fields = &[("activity", "status.conditions[Active].status")];

/// The facet, the path and the value of each field of one object.
type Values = Vec<(&'static str, String, Value)>;

#[derive(Default)]
pub struct Facts {
    /// The objects by their subject in a step, after a rank that puts causes first.
    objects: BTreeMap<(usize, String), Values>,
    /// The flavors of each Workload that has quota. Those of a Deployment share one entry.
    holders: BTreeMap<String, Vec<String>>,
}

impl Facts {
    pub fn of(state: &State, scope: &Scope) -> Self {
        let mut facts = Self::default();
        let read = |object: &Value, fields: Fields, set: &str| {
            let value = |(facet, path): &(&'static str, &str)| {
                let path = path.replace("SET", set);
                let value = path.parse::<FieldPath>().ok()?.get(object, scope).clone();
                Some((*facet, path, normalised(value, scope)))
            };
            Vec::from_iter(fields.iter().filter_map(value))
        };
        for object in state.everything() {
            let (rank, fields) = match object["kind"].text() {
                "AdmissionCheck" | "ClusterQueue" | "LocalQueue" => (0, ACTIVITY),
                "ResourceFlavor" => (0, &[][..]),
                // An operator makes and deletes these as it goes.
                "Job" | "StatefulSet"
                    if state.controllers(object).any(|it| it["kind"] != "Job") =>
                {
                    continue;
                }
                "Job" => (2, JOB),
                "Pod"
                    if object.owners().is_empty()
                        && object["metadata"]["generateName"].is_null() =>
                {
                    (2, POD)
                }
                "Deployment" | "StatefulSet" => (3, WITH_REPLICAS),
                name if JobKind::named(name).is_some_and(|it| it.operator.is_some())
                    && object.owners().is_empty() =>
                {
                    (2, CUSTOM_JOB)
                }
                _ => continue,
            };
            let subject = format!(
                "{} \"{}\"",
                object["kind"].text(),
                scope.shorten(object.name())
            );
            facts
                .objects
                .insert((rank, subject), read(object, fields, ""));
        }
        for workload in state.all(kind::WORKLOAD) {
            let (subject, is_single) = subject_of(state, workload);
            let assignments = items(&workload["status"]["admission"]["podSetAssignments"]);
            if workload.holds_quota() {
                let flavors = assignments
                    .iter()
                    .map(|it| scope.shorten(&it["flavors"].to_string()));
                let entry = facts.holders.entry(subject.clone()).or_default();
                entry.extend(flavors);
                entry.sort();
            }
            // An ended Workload may keep or lose its reservation, and a replaced one may be kept.
            let has_ended = workload.is("Finished");
            if !is_single || (has_ended && facts.objects.contains_key(&(1, subject.clone()))) {
                continue;
            }
            let mut values = read(workload, WORKLOAD, "");
            values.retain(|(facet, ..)| !has_ended || *facet == "finished");
            let sets = items(&workload["spec"]["podSets"]);
            // The pod sets of a group are named by a hash, which is not promised.
            let is_named =
                workload["metadata"]["annotations"]["kueue.x-k8s.io/is-group-workload"].is_null();
            for set in sets.iter().filter(|_| is_named && !has_ended) {
                values.extend(read(workload, OF_POD_SET, set["name"].text()));
            }
            for check in items(&workload["status"]["admissionChecks"])
                .iter()
                .filter(|_| workload.holds_quota())
            {
                let name = scope.shorten(check["name"].text());
                values.extend(read(
                    workload,
                    &[("check", "status.admissionChecks[SET].state")],
                    &name,
                ));
            }
            facts.objects.insert((1, subject), values);
        }
        facts
    }

    pub fn compare(&self, theirs: &Self, ignored: &BTreeSet<String>) -> Comparison {
        if self.has_made_another_choice(theirs) {
            return Comparison::Diverged;
        }
        let keys = BTreeSet::from_iter(self.objects.keys().chain(theirs.objects.keys()));
        let mut differences = keys.into_iter().filter_map(|key| {
            difference(
                &key.1,
                self.objects.get(key),
                theirs.objects.get(key),
                ignored,
            )
        });
        differences
            .next()
            .map_or(Comparison::Same, Comparison::Differs)
    }

    /// Whether each target has given quota to a Workload that the other has left waiting, or several
    /// Workloads have other flavors. The oracle has accepted both outcomes.
    fn has_made_another_choice(&self, theirs: &Self) -> bool {
        let has_more = |one: &Self, other: &Self| {
            let mut holders = one.holders.iter();
            holders.any(|(name, sets)| sets.len() > other.holders.get(name).map_or(0, Vec::len))
        };
        let moved = self
            .holders
            .iter()
            .filter(|(name, ours)| theirs.holders.get(*name).is_some_and(|it| it != *ours));
        let is_uneven = [has_more(self, theirs), has_more(theirs, self)];
        is_uneven == [true, true] || moved.count() + usize::from(is_uneven != [false, false]) > 1
    }
}

/// How a step names a Workload, and whether that names no other.
fn subject_of(state: &State, workload: &Value) -> (String, bool) {
    let owner = workload.owners().first().unwrap_or(&Value::Null);
    let pod = state
        .get(kind::POD, owner["name"].text())
        .filter(|_| owner["kind"] == kind::POD.name);
    let is_named_by_user = !workload
        .name()
        .starts_with(&format!("{}-", owner["kind"].text().to_lowercase()));
    let app = &workload["spec"]["podSets"][0]["template"]["metadata"]["labels"]["app"];
    match pod.and_then(|pod| pod.owners().first()) {
        Some(set) if set["kind"] == kind::REPLICA_SET.name => {
            let app = pod.map_or(app, |pod| &pod["metadata"]["labels"]["app"]);
            (app.text().to_owned(), false)
        }
        // Without its job, a Workload has a name that differs from run to run.
        _ if owner.is_null() => (
            format!("Workload \"{}\"", workload.name()),
            workload["metadata"]["labels"][label::JOB_UID].is_null(),
        ),
        _ if is_named_by_user => (format!("Workload \"{}\"", workload.name()), true),
        _ => (
            format!("the Workload of \"{}\"", owner["name"].text()),
            pod.is_some() || owner["kind"] != kind::POD.name,
        ),
    }
}

/// Removes the differences that mean nothing, such as False against a missing condition.
fn normalised(value: Value, scope: &Scope) -> Value {
    match value {
        Value::String(text) if text == "False" => Value::Null,
        Value::Bool(false) => Value::Null,
        Value::String(text) => match text.parse::<Quantity>() {
            Ok(Quantity::ZERO) => Value::Null,
            Ok(amount) => json!(amount.to_string()),
            Err(_) => json!(scope.shorten(&text)),
        },
        Value::Object(map) => {
            let entries = map
                .into_iter()
                .map(|(key, value)| (key, normalised(value, scope)));
            let map = serde_json::Map::from_iter(entries.filter(|(_, value)| !value.is_null()));
            Some(map)
                .filter(|it| !it.is_empty())
                .map_or(Value::Null, Value::Object)
        }
        Value::Number(number) => normalised(json!(number.to_string()), scope),
        value if value == json!([]) => Value::Null,
        value => value,
    }
}

fn difference(
    subject: &str,
    ours: Option<&Values>,
    theirs: Option<&Values>,
    ignored: &BTreeSet<String>,
) -> Option<Difference> {
    let (Some(ours), Some(theirs)) = (ours, theirs) else {
        let describe = |it: Option<_>| {
            format!(
                "{subject} {}",
                if it.is_some() {
                    "exists"
                } else {
                    "does not exist"
                }
            )
        };
        let step = match theirs {
            Some(_) => has(subject, "metadata.name", "(present)"),
            None => DraftStep::new(describe(theirs)),
        };
        return Some(Difference {
            facet: "existence".to_owned(),
            theirs: describe(theirs),
            ours: describe(ours),
            expectation: Some(Expectation::After(step)),
        });
    };
    let value_in = |values: &Values, path: &str| {
        let found = values.iter().find(|it| it.1 == path);
        found.map(|it| it.2.clone()).unwrap_or_default()
    };
    let mut compared = theirs
        .iter()
        .chain(ours)
        .filter(|it| !ignored.contains(it.0));
    compared.find_map(|(facet, path, _)| {
        let found = first_difference(path, &value_in(ours, path), &value_in(theirs, path))?;
        Some(of_field(facet, subject, found))
    })
}

/// The path of the first value that differs, with our value and theirs.
pub fn first_difference(
    path: &str,
    ours: &Value,
    theirs: &Value,
) -> Option<(String, Value, Value)> {
    let keys = [ours, theirs]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|it| it.keys());
    let inner = BTreeSet::from_iter(keys).into_iter().find_map(|key| {
        let path = match key.chars().all(|it| it.is_ascii_alphanumeric()) {
            true => format!("{path}.{key}"),
            false => format!("{path}[{key}]"),
        };
        first_difference(&path, &ours[key], &theirs[key])
    });
    let mut elements = items(ours).iter().zip(items(theirs)).enumerate();
    inner
        .or_else(|| {
            elements.find_map(|(at, (ours, theirs))| {
                first_difference(&format!("{path}[{at}]"), ours, theirs)
            })
        })
        .or_else(|| {
            let is_container = |it: &Value| it.is_object() || it.is_array();
            let differs = match is_container(ours) && is_container(theirs) {
                true => {
                    ours.is_object() != theirs.is_object()
                        || items(ours).len() != items(theirs).len()
                }
                // A quantity may be a number or a text.
                false => {
                    ours != theirs
                        && (Quantity::of(ours).is_none()
                            || Quantity::of(ours) != Quantity::of(theirs))
                }
            };
            differs.then(|| (path.to_owned(), ours.clone(), theirs.clone()))
        })
}

pub fn of_field(
    facet: &str,
    subject: &str,
    (path, ours, theirs): (String, Value, Value),
) -> Difference {
    let cell = |value: &Value| match value {
        Value::Null => "(absent)".to_owned(),
        Value::String(text) if !text.is_empty() => text.clone(),
        value => value.to_string(),
    };
    // What was normalised to nothing may also be False or zero.
    let expected = match (&theirs, &ours) {
        (Value::Null, Value::Array(_) | Value::Object(_)) => cell(&theirs),
        (Value::Null, ours) => format!("(not) {}", cell(ours)),
        (theirs, _) => cell(theirs),
    };
    Difference {
        facet: facet.to_owned(),
        theirs: format!("{subject} has {path} = {}", cell(&theirs)),
        ours: format!("{subject} has {path} = {}", cell(&ours)),
        expectation: Some(Expectation::After(has(subject, &path, &expected))),
    }
}

fn has(subject: &str, path: &str, value: &str) -> DraftStep {
    DraftStep::pairs(
        format!("{subject} has:"),
        [(path.to_owned(), value.to_owned())],
    )
}
