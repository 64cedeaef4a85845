//! Adapts an administrator's objects so that they work in one namespace of a simulated cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::{Value, json};

use super::{
    jobs,
    setup::{Gap, Setup, namespace_of},
};
use crate::world::approver::{EXTERNAL, PROVISIONING};
use kueue_conformance_checks::{Kind, Object, kind, label, put, take};

/// Fields that affect admission in ways that the invariants and liveness checks do not model.
const UNSUPPORTED_FIELDS: [(Kind, &str); 3] = [
    (kind::FLAVOR, "topologyName"),
    (kind::CLUSTER_QUEUE, "admissionScope"),
    (kind::CLUSTER_QUEUE, "concurrentAdmissionPolicy"),
];
/// The limit exists because each LocalQueue gets a Job, and all of them must settle after every
/// step.
pub const MAX_LOCAL_QUEUES: usize = 300;
const ONE_NAMESPACE: &str = "a rehearsal runs in one namespace";

impl Setup {
    pub(super) fn adapt(&mut self, can_provision: bool) {
        if !can_provision {
            let reason = "it is left out, since the implementation does not claim provisioning";
            let configs = self.objects.remove(&kind::PROVISIONING_CONFIG);
            (self.gaps).extend(configs.iter().flatten().map(|it| Gap::of(it, reason)));
        }
        for (kind, field) in UNSUPPORTED_FIELDS {
            self.edit(kind, "the invariants do not support it", |_, object| {
                take(object, &["spec", field]).map(|_| format!("its {field} is left out"))
            });
        }
        let reason = "the harness answers in place of the check's controller";
        self.edit(kind::ADMISSION_CHECK, reason, replace_check_controller);
        self.edit(kind::CLUSTER_QUEUE, ONE_NAMESPACE, clear_namespace_selector);
        self.merge_namespaces();
        self.edit(
            kind::JOB,
            "the class is not among the objects",
            jobs::drop_missing_classes,
        );
        for mut job in self.objects.remove(&kind::JOB).unwrap_or_default() {
            let given = job.clone();
            jobs::simplify(&mut job);
            self.note_dropped(&given, &job, "a simulated node runs no container");
            self.objects.entry(kind::JOB).or_default().push(job);
        }
        self.limit_local_queues();
        self.add_missing_local_queues();
        self.note_unused();
    }

    /// Applies `change` to every object of a kind. It returns a description of anything that it
    /// left out.
    fn edit(
        &mut self,
        kind: Kind,
        reason: &'static str,
        change: impl Fn(&Self, &mut Value) -> Option<String>,
    ) {
        let mut objects = self.objects.remove(&kind).unwrap_or_default();
        for object in &mut objects {
            let given = object.clone();
            let gap = change(self, object).map(|reason| Gap::of(object, reason));
            self.gaps.extend(gap);
            self.dropped.note(&given, object, reason);
        }
        self.objects.insert(kind, objects);
    }

    /// Moves Jobs and LocalQueues into the scenario's single namespace. A name that occurs in
    /// several namespaces gets its namespace as a prefix.
    fn merge_namespaces(&mut self) {
        let [job_names, local_names] =
            [kind::JOB, kind::LOCAL_QUEUE].map(|it| merged_names(self.all(it)));
        let queue_of = |job: &Value| {
            local_names.get(&(namespace_of(job).to_owned(), jobs::queue(job).to_owned()))
        };
        let all = self.objects.entry(kind::JOB).or_default();
        let without_queue = all.extract_if(.., |job| queue_of(job).is_none());
        (self.gaps).extend(
            without_queue.map(|job| Gap::of(&job, "it names no LocalQueue of the manifests")),
        );
        self.edit(kind::JOB, ONE_NAMESPACE, |_, job| {
            jobs::set_queue(job, queue_of(job).cloned());
            None
        });
        for (kind, names) in [(kind::JOB, &job_names), (kind::LOCAL_QUEUE, &local_names)] {
            self.edit(kind, ONE_NAMESPACE, |_, object| {
                let name = names.get(&(namespace_of(object).to_owned(), object.name().to_owned()));
                put(object, &["metadata", "name"], json!(name));
                take(object, &["metadata", "namespace"]);
                None
            });
        }
    }

    /// Drops LocalQueues above the limit. It keeps those that Jobs name and the first of each
    /// ClusterQueue, and takes the rest from the ClusterQueues in turn.
    fn limit_local_queues(&mut self) {
        let locals = self.objects.remove(&kind::LOCAL_QUEUE).unwrap_or_default();
        let named: HashSet<_> = self.all(kind::JOB).iter().map(jobs::queue).collect();
        let mut seen = HashMap::<_, usize>::new();
        let mut ranked = Vec::new();
        for (at, local) in locals.iter().enumerate() {
            let earlier = seen
                .entry(local["spec"]["clusterQueue"].text())
                .or_default();
            ranked.push((
                if named.contains(local.name()) {
                    0
                } else {
                    *earlier
                },
                at,
            ));
            *earlier += 1;
        }
        ranked.sort_unstable();
        let surplus = ranked.into_iter().skip(MAX_LOCAL_QUEUES);
        let surplus: HashSet<_> = surplus
            .filter(|(rank, _)| *rank > 0)
            .map(|(_, at)| at)
            .collect();
        let (mut kept, mut left_out) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (at, local) in locals.iter().enumerate() {
            if surplus.contains(&at) {
                let queue = local["spec"]["clusterQueue"].text();
                left_out.entry(queue).or_default().push(local.name());
            } else {
                kept.push(local.clone());
            }
        }
        self.gaps
            .extend(left_out.into_iter().map(|(queue, names)| Gap {
                subject: format!("{} LocalQueues of ClusterQueue {queue}", names.len()),
                reason: format!(
                    "left out, since a rehearsal takes {MAX_LOCAL_QUEUES}: {}",
                    names.join(", ")
                ),
            }));
        self.objects.insert(kind::LOCAL_QUEUE, kept);
    }

    /// Adds a LocalQueue for each ClusterQueue that has none.
    fn add_missing_local_queues(&mut self) {
        let covered = self.named_by(kind::LOCAL_QUEUE, &["spec", "clusterQueue"]);
        let uncovered =
            (self.all(kind::CLUSTER_QUEUE).iter()).filter(|queue| !covered.contains(queue.name()));
        let added: Vec<_> = (uncovered.zip(1..))
            .map(|(queue, number)| json!({"kind": kind::LOCAL_QUEUE.name, "metadata": {"name": format!("rehearsal-{number}")}, "spec": {"clusterQueue": queue.name()}}))
            .collect();
        (self.objects.entry(kind::LOCAL_QUEUE).or_default()).extend(added);
    }

    /// Records a gap for each object that nothing refers to. Unused queues, flavors and checks are
    /// found during the run instead.
    fn note_unused(&mut self) {
        let members = self.named_by(kind::CLUSTER_QUEUE, &["spec", "cohortName"]);
        let parents = self.named_by(kind::COHORT, &["spec", "parentName"]);
        let pod_class = ["spec", "template", "spec", "priorityClassName"];
        let job_class = ["metadata", "labels", label::PRIORITY_CLASS];
        let configs = self.named_by(kind::ADMISSION_CHECK, &["spec", "parameters", "name"]);
        let mut gaps = Vec::new();
        for (kind, used, reason) in [
            (kind::COHORT, &members | &parents, "no queue is in it"),
            (
                kind::PRIORITY_CLASS,
                self.named_by(kind::JOB, &pod_class),
                "no Job names it",
            ),
            (
                kind::WORKLOAD_PRIORITY_CLASS,
                self.named_by(kind::JOB, &job_class),
                "no Job names it",
            ),
            (kind::PROVISIONING_CONFIG, configs, "no check names it"),
        ] {
            let unused = self.all(kind).iter().filter(|it| !used.contains(it.name()));
            gaps.extend(unused.map(|object| Gap::of(object, reason)));
        }
        self.gaps.extend(gaps);
    }

    /// Returns the values of a string field in all objects of a kind.
    fn named_by(&self, kind: Kind, path: &[&str]) -> BTreeSet<&str> {
        let all = self.all(kind).iter();
        all.map(|object| {
            path.iter()
                .fold(object, |value, field| &value[field])
                .text()
        })
        .collect()
    }
}

/// Maps each namespace and name to the name that the rehearsal uses.
fn merged_names(objects: &[Value]) -> HashMap<(String, String), String> {
    let mut name_counts = HashMap::<_, usize>::new();
    for object in objects {
        *name_counts.entry(object.name()).or_default() += 1;
    }
    let entry = |object: &Value| {
        let (namespace, name) = (namespace_of(object), object.name());
        let merged = match name_counts.get(name) {
            Some(1) => name.to_owned(),
            _ => format!("{namespace}.{name}"),
        };
        ((namespace.to_owned(), name.to_owned()), merged)
    };
    objects.iter().map(entry).collect()
}

fn replace_check_controller(setup: &Setup, check: &mut Value) -> Option<String> {
    let spec = &check["spec"];
    let controller = spec["controllerName"].text().to_owned();
    let config = setup.get(kind::PROVISIONING_CONFIG, spec["parameters"]["name"].text());
    if controller == PROVISIONING && config.is_some() {
        return None;
    }
    put(check, &["spec"], json!({ "controllerName": EXTERNAL }));
    Some(format!(
        "it is answered with Ready in place of {controller}"
    ))
}

fn clear_namespace_selector(_: &Setup, queue: &mut Value) -> Option<String> {
    let selector = queue.pointer_mut("/spec/namespaceSelector")?;
    let is_narrow = selector.as_object().is_some_and(|it| !it.is_empty());
    is_narrow.then(|| {
        *selector = json!({});
        "its namespaceSelector is left out, since a rehearsal runs in one namespace".to_owned()
    })
}
