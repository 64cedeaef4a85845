//! Adapts an administrator's objects so that they work in a simulated cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::{Value, json};

use super::{
    fleets::MAX_FLAVOR_NAME,
    jobs,
    setup::{Gap, Setup},
};
use crate::world::approver::{EXTERNAL, PROVISIONING};
use kueue_conformance_checks::{JobKind, Kind, Object, items, job_kind, kind, put, take};

/// Fields that affect admission in ways that the invariants and liveness checks do not model.
const UNSUPPORTED_FIELDS: [(Kind, &str); 1] = [(kind::CLUSTER_QUEUE, "concurrentAdmissionPolicy")];
/// The limit exists because each LocalQueue gets a Job, and all of them must settle after every
/// step.
pub const MAX_LOCAL_QUEUES: usize = 300;
const JOB_FRAMEWORK: &str = "batch/job";

impl Setup {
    pub(super) fn adapt(
        &mut self,
        claims: &dyn Fn(&str) -> bool,
        can_queue: &dyn Fn(&JobKind) -> bool,
    ) {
        if !claims("provisioning") {
            let reason = "it is left out, since the implementation does not claim provisioning";
            let configs = self.objects.remove(&kind::PROVISIONING_CONFIG);
            (self.gaps).extend(configs.iter().flatten().map(|it| Gap::of(it, reason)));
        }
        if !claims("topology") {
            let reason = "it is left out, since the implementation does not claim topology";
            let topologies = self.objects.remove(&kind::TOPOLOGY);
            (self.gaps).extend(topologies.iter().flatten().map(|it| Gap::of(it, reason)));
        }
        self.edit(
            kind::FLAVOR,
            "no nodes can be made for it",
            drop_unusable_topology,
        );
        for (kind, field) in UNSUPPORTED_FIELDS {
            self.edit(kind, "the invariants do not support it", |_, object| {
                take(object, &["spec", field]).map(|_| format!("its {field} is left out"))
            });
        }
        let reason = "the harness answers in place of the check's controller";
        self.edit(kind::ADMISSION_CHECK, reason, replace_check_controller);
        self.choose_frameworks(can_queue);
        self.drop_jobs_without_queue();
        self.edit(
            kind::JOB,
            "the class is not among the objects",
            jobs::drop_missing_classes,
        );
        for mut job in self.objects.remove(&kind::JOB).unwrap_or_default() {
            let given = job.clone();
            jobs::simplify(&mut job, self.can_place(&given));
            self.note_dropped(&given, &job, "a simulated node runs no container");
            self.objects.entry(kind::JOB).or_default().push(job);
        }
        self.limit_local_queues();
        self.complete_tenants();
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

    /// Keeps the integrations that the target has, and adds the one for the Jobs that fill the queues.
    fn choose_frameworks(&mut self, can_queue: &dyn Fn(&JobKind) -> bool) {
        if self.settings.is_null() {
            return;
        }
        let mut gap = |reason| {
            self.gaps.insert(Gap {
                subject: "Configuration".to_owned(),
                reason,
            })
        };
        let integrations = &self.settings["integrations"];
        let mut frameworks = vec![JOB_FRAMEWORK];
        let given = Vec::from_iter(items(&integrations["frameworks"]).iter().map(Object::text));
        if !given.is_empty() && !given.contains(&JOB_FRAMEWORK) {
            gap(format!(
                "it has no integration {JOB_FRAMEWORK}, which is turned on to fill the queues"
            ));
        }
        for framework in given.into_iter().filter(|it| *it != JOB_FRAMEWORK) {
            let Some(job_kind) = job_kind::all().iter().find(|it| it.framework == framework) else {
                gap(format!(
                    "its integration {framework} is left out, since the harness does not know that kind"
                ));
                continue;
            };
            if !can_queue(job_kind) {
                gap(format!(
                    "its integration {framework} is left out, since the target does not claim it or leaves it off"
                ));
                continue;
            }
            frameworks.push(job_kind.framework);
            match job_kind.operator {
                Some(_) => self.job_kinds.push(job_kind),
                None => {
                    _ = gap(format!(
                        "no job of its integration {framework} is submitted"
                    ))
                }
            }
        }
        for external in items(&integrations["externalFrameworks"]) {
            gap(format!(
                "no job of its external framework {} is submitted",
                external.text()
            ));
        }
        put(
            &mut self.settings,
            &["integrations", "frameworks"],
            json!(frameworks),
        );
    }

    fn drop_jobs_without_queue(&mut self) {
        let locals: HashSet<_> = self
            .all(kind::LOCAL_QUEUE)
            .iter()
            .map(|it| it.key().into_owned())
            .collect();
        let all = self.objects.entry(kind::JOB).or_default();
        let without_queue = all.extract_if(.., |job| !locals.contains(&jobs::queue_key(job)));
        (self.gaps).extend(
            without_queue.map(|job| Gap::of(&job, "it names no LocalQueue of the manifests")),
        );
    }

    /// Drops LocalQueues above the limit. It keeps those that Jobs name and the first of each
    /// ClusterQueue, and takes the rest from the ClusterQueues in turn.
    fn limit_local_queues(&mut self) {
        let locals = self.objects.remove(&kind::LOCAL_QUEUE).unwrap_or_default();
        let named: HashSet<_> = self.all(kind::JOB).iter().map(jobs::queue_key).collect();
        let mut seen = HashMap::<_, usize>::new();
        let mut ranked = Vec::new();
        for (at, local) in locals.iter().enumerate() {
            let earlier = seen
                .entry(local["spec"]["clusterQueue"].text())
                .or_default();
            ranked.push((
                if named.contains(&*local.key()) {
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
                left_out.entry(queue).or_default().push(local.key());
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

    /// Records a gap for each object that nothing refers to. Unused queues, flavors and checks are
    /// found during the run instead.
    fn note_unused(&mut self) {
        let members = self.named_by(kind::CLUSTER_QUEUE, &["spec", "cohortName"]);
        let parents = self.named_by(kind::COHORT, &["spec", "parentName"]);
        let configs = self.named_by(kind::ADMISSION_CHECK, &["spec", "parameters", "name"]);
        let mut gaps = Vec::new();
        for (kind, used, reason) in [
            (kind::COHORT, &members | &parents, "no queue is in it"),
            (
                kind::TOPOLOGY,
                self.named_by(kind::FLAVOR, &["spec", "topologyName"]),
                "no flavor names it",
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

fn drop_unusable_topology(setup: &Setup, flavor: &mut Value) -> Option<String> {
    let why = match setup.get(kind::TOPOLOGY, flavor["spec"]["topologyName"].as_str()?) {
        None => "that Topology is not among the objects".to_owned(),
        Some(_) if flavor.name().len() > MAX_FLAVOR_NAME => {
            format!("its name is longer than {MAX_FLAVOR_NAME} characters")
        }
        Some(_) => return None,
    };
    take(flavor, &["spec", "topologyName"]);
    Some(format!("its topologyName is left out, since {why}"))
}
