//! A manager that makes the writes which a Job's annotation lists, and then corrects its queues' counts.
//!
//! A script is a list of commands such as `admit a flavor=spot`, separated by semicolons.

use std::collections::BTreeMap;

use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch},
    runtime::wait::await_condition,
};
use kueue_conformance_checks::{Kind, Object, items, kind, label, quantity::Quantity};
use serde_json::{Value, json};

pub const SCRIPT: &str = "script";

pub struct Rogue<'a> {
    pub client: &'a Client,
    pub namespace: &'a str,
}

pub fn condition(name: &str, status: &str, reason: &str) -> Value {
    json!({"type": name, "status": status, "reason": reason, "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"})
}

impl Rogue<'_> {
    pub fn api(&self, of: Kind) -> Api<DynamicObject> {
        let (group, version) = match of {
            kind::JOB => ("batch", "v1"),
            _ => (kind::KUEUE, "v1beta2"),
        };
        let resource = ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(group, version, of.name),
            of.plural,
        );
        match of.isolation {
            kind::Isolation::Namespaced => {
                Api::namespaced_with(self.client.clone(), self.namespace, &resource)
            }
            _ => Api::all_with(self.client.clone(), &resource),
        }
    }

    fn prefixed(&self, name: &str) -> String {
        format!("{}-{name}", self.namespace)
    }

    async fn get(&self, of: Kind, name: &str) -> Value {
        json!(self.api(of).get(name).await.unwrap())
    }

    async fn all(&self, of: Kind) -> Vec<Value> {
        let all = self.api(of).list(&Default::default()).await.unwrap();
        let is_ours =
            |it: &Value| it.namespace() == self.namespace || it.name().starts_with(self.namespace);
        all.iter().map(|it| json!(it)).filter(is_ours).collect()
    }

    pub async fn patch(&self, of: Kind, name: &str, patch: Value) {
        self.api(of)
            .patch(name, &Default::default(), &Patch::Merge(patch))
            .await
            .unwrap();
    }

    pub async fn set_status(&self, of: Kind, name: &str, status: Value) {
        let patch = Patch::Merge(json!({ "status": status }));
        self.api(of)
            .patch_status(name, &Default::default(), &patch)
            .await
            .unwrap();
    }

    pub async fn set_active(&self, of: Kind, name: &str, is_active: bool) {
        let active = condition("Active", if is_active { "True" } else { "False" }, "Rogue");
        self.set_status(of, name, json!({"conditions": [active]}))
            .await;
    }

    pub async fn play(&self, script: &str) {
        for of in [
            kind::ADMISSION_CHECK,
            kind::CLUSTER_QUEUE,
            kind::LOCAL_QUEUE,
        ] {
            for object in self.all(of).await {
                self.set_active(of, object.name(), !object.name().ends_with("held"))
                    .await;
            }
        }
        for command in script.split("; ") {
            let mut words = command.split(' ');
            let (verb, name) = (words.next().unwrap(), words.next().unwrap_or_default());
            self.perform(
                verb,
                name,
                words.filter_map(|it| it.split_once('=')).collect(),
            )
            .await;
        }
        self.count().await;
    }

    async fn perform(&self, verb: &str, name: &str, options: BTreeMap<&str, &str>) {
        let set = async |status| self.set_status(kind::WORKLOAD, name, status).await;
        match verb {
            "nothing" => {}
            "create" => self.create(name, &options).await,
            "reserve" => self.reserve(name, &["QuotaReserved"], &options).await,
            "admit" => self.reserve(name, &["QuotaReserved", "Admitted"], &options).await,
            "release" => set(json!({"admission": null, "conditions": [condition("QuotaReserved", "False", "Pending")]})).await,
            "preempt" | "evict" => {
                let mut conditions = self.get(kind::WORKLOAD, name).await.conditions().to_vec();
                let reason = if verb == "evict" { "Rogue" } else { "Preempted" };
                conditions.extend(["Evicted", reason].map(|it| condition(it, "True", reason)));
                set(json!({ "conditions": conditions })).await;
            }
            "delete" => drop(self.api(kind::WORKLOAD).delete(name, &Default::default()).await.unwrap()),
            "deactivate" => self.set_active(kind::LOCAL_QUEUE, name, false).await,
            "pin" => {
                let template = json!({"spec": {"nodeSelector": {"pool": "spot"}}});
                self.patch(kind::JOB, name, json!({"spec": {"template": template}})).await;
            }
            "start" => {
                self.patch(kind::JOB, name, json!({"spec": {"suspend": false}})).await;
                let has_pod = |job: Option<&DynamicObject>| job.is_some_and(|it| it.data["status"]["active"] == 1);
                await_condition(self.api(kind::JOB), name, has_pod).await.unwrap();
            }
            _ => panic!("unknown command {verb}"),
        }
    }

    async fn create(&self, name: &str, options: &BTreeMap<&str, &str>) {
        let option = |key, default| options.get(key).copied().unwrap_or(default);
        let number = |key| options.get(key).map(|it| it.parse::<i64>().unwrap());
        let container = json!({"name": "main", "image": "none", "resources": {"requests": {"cpu": option("cpu", "1")}}});
        let template = json!({"metadata": {"labels": {"tier": option("tier", "low")}}, "spec": {"containers": [container]}});
        let mut workload = json!({
            "apiVersion": format!("{}/v1beta2", kind::KUEUE), "kind": kind::WORKLOAD.name,
            "metadata": {"name": name, "labels": {}, "finalizers": Vec::from_iter(options.get("finalizer"))},
            "spec": {
                "queueName": option("queue", "team"), "priority": number("priority").unwrap_or(0),
                "podSets": [{"name": "main", "count": number("pods").unwrap_or(1), "template": template}],
            },
        });
        if let Some(seconds) = number("seconds") {
            workload["spec"]["maximumExecutionTimeSeconds"] = json!(seconds);
        }
        if let Some(level) = options.get("preferred") {
            workload["spec"]["podSets"][0]["topologyRequest"] = json!({ "preferred": level });
        }
        if let Some(uid) = options.get("job-uid") {
            workload["metadata"]["labels"][label::JOB_UID] = json!(uid);
        }
        if let Some(owner) = options.get("owner") {
            let uid = &self.get(kind::JOB, owner).await["metadata"]["uid"];
            workload["metadata"]["ownerReferences"] =
                json!([{"apiVersion": "batch/v1", "kind": "Job", "name": owner, "uid": uid}]);
        }
        let workload = serde_json::from_value(workload).unwrap();
        self.api(kind::WORKLOAD)
            .create(&Default::default(), &workload)
            .await
            .unwrap();
    }

    async fn reserve(&self, name: &str, conditions: &[&str], options: &BTreeMap<&str, &str>) {
        let spec = &self.get(kind::WORKLOAD, name).await["spec"];
        let asked =
            spec["podSets"][0]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"]
                .text();
        let mut assignment = json!({ "name": "main", "count": 1, "resourceUsage": {"cpu": options.get("cpu").unwrap_or(&asked)},
            "flavors": {"cpu": self.prefixed(options.get("flavor").unwrap_or(&"plain"))},
        });
        if let Some(nodes) = options.get("nodes") {
            let nodes = Vec::from_iter(nodes.split(',').map(|it| self.prefixed(it)));
            let slice = json!({"domainCount": nodes.len(), "valuesPerLevel": [{"individual": {"roots": nodes}}], "podCounts": {"universal": 1}});
            assignment["count"] = json!(nodes.len());
            assignment["topologyAssignment"] =
                json!({"levels": ["kubernetes.io/hostname"], "slices": [slice]});
        }
        let check = |check: &&str| {
            let state = if conditions.contains(&"Admitted") {
                "Ready"
            } else {
                "Pending"
            };
            json!({"name": self.prefixed(check), "state": state, "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"})
        };
        let status = json!({
            "conditions": Vec::from_iter(conditions.iter().map(|it| condition(it, "True", "Rogue"))),
            "admission": {"clusterQueue": self.prefixed(spec["queueName"].text()), "podSetAssignments": [assignment]},
            "admissionChecks": Vec::from_iter(options.get("check").map(check)),
        });
        self.set_status(kind::WORKLOAD, name, status).await;
    }

    /// Keeps `books` from failing first. Each LocalQueue has the name of its ClusterQueue.
    async fn count(&self) {
        let workloads = self.all(kind::WORKLOAD).await;
        for queue in self.all(kind::LOCAL_QUEUE).await {
            let own = || {
                workloads
                    .iter()
                    .filter(|it| it["spec"]["queueName"] == queue.name())
            };
            let usage = |condition: &str| {
                let holders = own().filter(|it| it.is(condition));
                let mut totals = BTreeMap::<_, Quantity>::new();
                for assignment in
                    holders.flat_map(|it| items(&it["status"]["admission"]["podSetAssignments"]))
                {
                    let total = totals
                        .entry(assignment["flavors"]["cpu"].text())
                        .or_default();
                    *total = total.plus(Quantity::of(&assignment["resourceUsage"]["cpu"]).unwrap());
                }
                let entry = |(name, total): (_, Quantity)| json!({"name": name, "resources": [{"name": "cpu", "total": total.to_string()}]});
                Vec::from_iter(totals.into_iter().map(entry))
            };
            let status = json!({
                "pendingWorkloads": own().filter(|it| !it.is_reserved()).count(),
                "reservingWorkloads": own().filter(|it| it.is_reserved()).count(),
                "admittedWorkloads": own().filter(|it| it.is("Admitted")).count(),
                "flavorsReservation": usage("QuotaReserved"),
                "flavorsUsage": usage("Admitted"),
            });
            self.set_status(kind::LOCAL_QUEUE, queue.name(), status.clone())
                .await;
            self.set_status(kind::CLUSTER_QUEUE, &self.prefixed(queue.name()), status)
                .await;
        }
    }
}
