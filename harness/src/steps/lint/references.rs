//! Finds objects that name a queue, flavor, check or class which the scenario never creates.
//!
//! Their Jobs would wait for that reason alone, so an assertion that they wait would prove nothing.

use std::{collections::BTreeSet, sync::LazyLock};

use serde_json::Value;

use super::{Mentions, Written, likely_typo_of};
use crate::{
    steps::{ParseError, StepProblem},
    text,
};
use kueue_conformance_checks::{JobKind, Kind, Object, job_kind, key, kind, label, select};

/// The referring kinds, the kind that they refer to, and the field. `*` stands for each element of
/// a list or map.
const REFERENCES: &[(&[Kind], Kind, &str)] = &[
    (
        &[kind::CRON_JOB],
        kind::LOCAL_QUEUE,
        "spec jobTemplate metadata labels kueue.x-k8s.io/queue-name",
    ),
    (&[kind::FLAVOR], kind::TOPOLOGY, "spec topologyName"),
    (&[kind::WORKLOAD], kind::LOCAL_QUEUE, "spec queueName"),
    (
        &[kind::LOCAL_QUEUE],
        kind::CLUSTER_QUEUE,
        "spec clusterQueue",
    ),
    (
        QUEUES_AND_COHORTS,
        kind::FLAVOR,
        "spec resourceGroups * flavors * name",
    ),
    (
        QUEUES_AND_COHORTS,
        kind::FLAVOR,
        "spec admissionChecksStrategy admissionChecks * onFlavors *",
    ),
    (
        QUEUES_AND_COHORTS,
        kind::ADMISSION_CHECK,
        "spec admissionChecksStrategy admissionChecks * name",
    ),
    (
        QUEUES_AND_COHORTS,
        kind::ADMISSION_CHECK,
        "spec admissionChecks *",
    ),
    (QUEUES_AND_COHORTS, kind::COHORT, "spec cohortName"),
    (QUEUES_AND_COHORTS, kind::COHORT, "spec cohort"),
    (QUEUES_AND_COHORTS, kind::COHORT, "spec parentName"),
    (
        &[kind::MULTIKUEUE_CONFIG],
        kind::MULTIKUEUE_CLUSTER,
        "spec clusters *",
    ),
];

const QUEUES_AND_COHORTS: &[Kind] = &[kind::CLUSTER_QUEUE, kind::COHORT];

/// A scenario that expects one of these reasons is about something that is missing.
const REASONS: [&str; 7] = [
    "TopologyNotFound",
    "Inadmissible",
    "Misconfigured",
    "FlavorNotFound",
    "AdmissionCheckNotFound",
    "ClusterQueueDoesNotExist",
    "NoUsableClusters",
];

/// A field in which objects of one kind name an object of another.
struct Reference {
    from: Kind,
    to: Kind,
    path: Vec<&'static str>,
}

/// The entries of [`REFERENCES`], and those that every job kind has.
fn all_references() -> &'static [Reference] {
    static ALL: LazyLock<Vec<Reference>> = LazyLock::new(|| {
        let mut all = Vec::new();
        let mut add = |from, to, path| all.push(Reference { from, to, path });
        for job_kind in job_kind::all() {
            for (to, label) in [
                (kind::LOCAL_QUEUE, label::QUEUE),
                (kind::WORKLOAD_PRIORITY_CLASS, label::PRIORITY_CLASS),
            ] {
                add(job_kind.kind, to, vec!["metadata", "labels", label]);
            }
            for (to, field) in [
                (kind::PRIORITY_CLASS, "priorityClassName"),
                (kind::RUNTIME_CLASS, "runtimeClassName"),
            ] {
                for path in job_kind.pod_spec_paths(field) {
                    add(job_kind.kind, to, path);
                }
            }
        }
        for (kinds, to, path) in REFERENCES {
            for from in *kinds {
                add(*from, *to, path.split(' ').collect());
            }
        }
        all
    });
    &ALL
}

fn names_at(value: &Value, path: impl IntoIterator<Item = &'static str>) -> Vec<&str> {
    let found = select(value, path).into_iter().map(Object::text);
    found.filter(|name| !name.is_empty()).collect()
}

impl Mentions {
    fn references(&self, to: Kind) -> impl Iterator<Item = (&Written, &str)> {
        let references = all_references().iter().filter(move |it| it.to == to);
        references.flat_map(|reference| {
            let written = self.written.iter().filter(|it| it.kind == reference.from);
            written.flat_map(|it| {
                let names = names_at(&it.object, reference.path.iter().copied());
                names.into_iter().map(move |name| (it, name))
            })
        })
    }

    fn covered<'a>(queues_or_cohorts: impl Iterator<Item = &'a Value>) -> BTreeSet<&'a str> {
        const PLACES: [&str; 2] = [
            "spec resourceGroups * coveredResources *",
            "spec resourceGroups * flavors * resources * name",
        ];
        queues_or_cohorts
            .flat_map(|it| {
                PLACES
                    .into_iter()
                    .flat_map(|path| names_at(it, path.split(' ')))
            })
            .collect()
    }

    /// Refuses a resource that the queue has no quota for, because its reservation is always zero.
    pub fn require_covered(&self, queue: &str, resource: &str) -> Result<(), ParseError> {
        let covered = Vec::from_iter(Self::covered(self.versions(kind::CLUSTER_QUEUE, queue)));
        if covered.contains(&resource) {
            return Ok(());
        }
        let hint = text::nearest(resource, &covered).map(|it| format!("; the nearest is `{it}`"));
        Err(ParseError(format!(
            "no earlier step gives the queue `{queue}` quota for `{resource}`{}",
            hint.unwrap_or_default()
        )))
    }

    fn misspelt_resources(&self) -> Vec<StepProblem> {
        let queues_or_cohorts = self
            .written
            .iter()
            .filter(|it| QUEUES_AND_COHORTS.contains(&it.kind));
        let covered = Self::covered(queues_or_cohorts.map(|it| &it.object));
        let of_object = |written: &Written| {
            let paths = JobKind::of(written.kind)?.pod_spec_paths("containers");
            let requests = paths.into_iter().flat_map(|containers| {
                select(
                    &written.object,
                    containers.into_iter().chain(["*", "resources", "requests"]),
                )
            });
            let mut resources = requests
                .filter_map(Value::as_object)
                .flat_map(|it| it.keys());
            resources.find_map(|resource| {
                let others = covered.iter().copied();
                let meant =
                    likely_typo_of(resource, others).filter(|_| !covered.contains(&**resource))?;
                Some(StepProblem {
                    line: written.line,
                    message: format!(
                        "no queue has quota for `{resource}`; the nearest is `{meant}`"
                    ),
                })
            })
        };
        self.written.iter().filter_map(of_object).collect()
    }
}

impl Mentions {
    /// The names of the objects of a kind that other objects refer to.
    pub(super) fn referenced(&self, kind: Kind) -> impl Iterator<Item = &str> {
        self.references(kind).map(|(_, name)| name)
    }

    pub(super) fn missing_namespaces(&self) -> impl Iterator<Item = StepProblem> {
        self.written.iter().filter_map(|written| {
            let (namespace, _) = key::split(&written.name);
            let exists = namespace.is_empty() || self.names_of(kind::NAMESPACE).any(|it| it == namespace);
            (!exists).then(|| StepProblem {
                line: written.line,
                message: format!("no step creates the namespace `{namespace}`; add it with `Given these namespaces:`"),
            })
        })
    }

    pub(super) fn dangling_references(&self) -> Vec<StepProblem> {
        let mentions = self;
        let is_about_missing = mentions.expected().any(|word| REASONS.contains(&word));
        let mut problems = mentions.misspelt_resources();
        for kind in BTreeSet::from_iter(all_references().iter().map(|it| it.to)) {
            let known: BTreeSet<_> = self.names_of(kind).collect();
            let named: Vec<_> = mentions.references(kind).collect();
            for (written, name) in &named {
                let key = match kind {
                    kind::LOCAL_QUEUE => key::sibling(&written.name, name),
                    _ => (*name).into(),
                };
                if known.contains(&*key) {
                    continue;
                }
                // A cohort needs no object, so it is enough that a second queue names it.
                let is_cohort = kind == kind::COHORT;
                let others = named
                    .iter()
                    .filter(|(other, _)| is_cohort && other.name != written.name);
                let others = Vec::from_iter(others.map(|(_, name)| *name));
                let meant = likely_typo_of(&key, known.iter().chain(&others).copied());
                let is_harmless = is_cohort || is_about_missing || !mentions.has_denial;
                if others.contains(name) || (meant.is_none() && is_harmless) {
                    continue;
                }
                let hint = meant.map(|it| format!("the nearest is `{it}`; "));
                problems.push(StepProblem {
                    line: written.line,
                    message: format!(
                        "no step creates the {0} `{key}`; {1}if it is meant to be missing, add `Given there is no {0} \"{key}\"`",
                        kind.name,
                        hint.unwrap_or_default()
                    ),
                });
            }
        }
        problems
    }
}
