//! Tracks the fields of an administrator's objects that a rehearsal drops or changes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    outcome::Override,
    util::difference::{self, Difference},
};
use kueue_conformance_checks::{Kind, Object, kind};

const NAMES_SHOWN: usize = 10;
/// Fields that do not affect whether or when a Job is admitted. Any other field might.
const IRRELEVANT_JOB_FIELDS: [&str; 4] = [
    "manualSelector",
    "selector",
    "suspend",
    "ttlSecondsAfterFinished",
];
const IRRELEVANT_POD_FIELDS: [&str; 13] = [
    "automountServiceAccountToken",
    "dnsConfig",
    "dnsPolicy",
    "enableServiceLinks",
    "hostAliases",
    "hostname",
    "imagePullSecrets",
    "securityContext",
    "serviceAccount",
    "serviceAccountName",
    "subdomain",
    "terminationGracePeriodSeconds",
    "volumes",
];

#[derive(Debug, Default)]
pub struct Dropped(BTreeMap<Field, Changed>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Field {
    kind: String,
    path: String,
    reason: &'static str,
}

#[derive(Debug, Default)]
struct Changed {
    names: BTreeSet<String>,
    /// The replacement values. The original values are not kept, because they may be secret.
    used: BTreeSet<String>,
}

impl Dropped {
    /// Records every difference, and returns the changed fields that may affect admission.
    pub fn note(&mut self, given: &Value, used: &Value, reason: &'static str) -> BTreeSet<String> {
        let mut relevant = BTreeSet::new();
        for difference in difference::between(given, used) {
            if difference.given.is_null() {
                continue;
            }
            let (kind, path) = (given["kind"].text().to_owned(), difference.path.join("."));
            if affects_admission(&kind, &difference) {
                relevant.insert(path.clone());
            }
            let changed = self.0.entry(Field { kind, path, reason }).or_default();
            changed.names.insert(given.key().into_owned());
            if !difference.used.is_null() {
                changed.used.insert(difference.used.to_string());
            }
        }
        relevant
    }

    /// Records a field that the rehearsal makes up.
    pub fn note_added(
        &mut self,
        kind: Kind,
        name: &str,
        path: String,
        value: &Value,
        reason: &'static str,
    ) {
        let kind = kind.name.to_owned();
        let changed = self.0.entry(Field { kind, path, reason }).or_default();
        changed.names.insert(name.to_owned());
        changed.used.insert(value.to_string());
    }

    /// Returns one override for each field of a kind, however many objects have that field.
    pub fn overrides(&self, target: &str) -> Vec<Override> {
        let entry = |(Field { kind, path, reason }, changed): (&Field, &Changed)| Override {
            target: target.to_owned(),
            what: format!("{path} of {kind} {}", some_of(&changed.names)),
            given: None,
            used: (!changed.used.is_empty()).then(|| some_of(&changed.used)),
            reason: (*reason).to_owned(),
        };
        self.0.iter().map(entry).collect()
    }
}

fn some_of(all: &BTreeSet<String>) -> String {
    let shown = Vec::from_iter(all.iter().take(NAMES_SHOWN).map(String::as_str)).join(", ");
    match all.len().saturating_sub(NAMES_SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

fn affects_admission(of_kind: &str, Difference { path, given, .. }: &Difference) -> bool {
    match path[..] {
        [.., "metadata", "labels" | "annotations", key] => key.contains(kind::KUEUE),
        ["metadata", "ownerReferences"] => of_kind == kind::JOB.name,
        ["metadata", ..] | ["spec", "template", "metadata", ..] => false,
        // These two values are the API server's defaults, so they appear in every exported Job.
        ["spec", "podReplacementPolicy"] => *given != "TerminatingOrFailed",
        ["spec", "template", "spec", "schedulerName"] => *given != "default-scheduler",
        [
            "spec",
            "template",
            "spec",
            "containers" | "initContainers",
            field,
            ..,
        ] => {
            let has_host_port = |port: &Value| !port["hostPort"].is_null();
            field == "ports"
                && kueue_conformance_checks::items(given)
                    .iter()
                    .any(has_host_port)
        }
        ["spec", "template", "spec", field, ..] => !IRRELEVANT_POD_FIELDS.contains(&field),
        ["spec", field, ..] => !IRRELEVANT_JOB_FIELDS.contains(&field),
        _ => true,
    }
}
