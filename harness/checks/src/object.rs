//! Reading the fields that many objects have in common.

use serde_json::Value;

pub mod label {
    pub const QUEUE: &str = "kueue.x-k8s.io/queue-name";
    pub const PRIORITY_CLASS: &str = "kueue.x-k8s.io/priority-class";
    /// On a Workload that was made for a Job or pod.
    pub const JOB_UID: &str = "kueue.x-k8s.io/job-uid";
    pub const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";
    /// The spelling that every Kubernetes version puts on a Job's pods.
    pub const JOB_NAME: &str = "job-name";
    /// On all that a scenario creates; the value is its namespace.
    pub const SCENARIO: &str = "kueue-conformance/scenario";
    /// On all that a run creates in an existing cluster; the value names the run.
    pub const RUN: &str = "kueue-conformance/run";
    /// An annotation: the simulated kubelet starts such a pod, but leaves it unready.
    pub const START_UNREADY: &str = "kueue-conformance/start-unready";
}

/// The elements of a list, or none if the value is not one.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub trait Object {
    fn json(&self) -> &Value;

    fn text(&self) -> &str {
        self.json().as_str().unwrap_or_default()
    }

    fn number(&self) -> i64 {
        self.json().as_i64().unwrap_or_default()
    }

    fn name(&self) -> &str {
        self.json()["metadata"]["name"].text()
    }

    fn namespace(&self) -> &str {
        self.json()["metadata"]["namespace"].text()
    }

    fn uid(&self) -> &str {
        self.json()["metadata"]["uid"].text()
    }

    /// The resource version. All kinds share one etcd here, so it orders writes across kinds.
    fn revision(&self) -> u64 {
        self.json()["metadata"]["resourceVersion"]
            .text()
            .parse()
            .unwrap_or_default()
    }

    fn generation(&self) -> i64 {
        self.json()["metadata"]["generation"].number()
    }

    fn is_terminating(&self) -> bool {
        !self.json()["metadata"]["deletionTimestamp"].is_null()
    }

    fn owners(&self) -> &[Value] {
        items(&self.json()["metadata"]["ownerReferences"])
    }

    fn conditions(&self) -> &[Value] {
        items(&self.json()["status"]["conditions"])
    }

    fn condition(&self, kind: &str) -> Option<&Value> {
        self.conditions()
            .iter()
            .find(|condition| condition["type"] == kind)
    }

    fn is(&self, condition: &str) -> bool {
        self.condition(condition)
            .is_some_and(|condition| condition["status"] == "True")
    }

    fn describe_conditions(&self) -> String {
        let describe = |c: &Value| {
            let [kind, status, reason] = ["type", "status", "reason"].map(|field| c[field].text());
            format!("{kind}={status}/{reason}")
        };
        match self.conditions() {
            [] => "no conditions".to_owned(),
            all => Vec::from_iter(all.iter().map(describe)).join(", "),
        }
    }

    /// Whether a status condition shows that its writer has seen this generation of the spec.
    fn acknowledges(&self, generation: i64) -> bool {
        self.conditions()
            .iter()
            .any(|condition| condition["observedGeneration"].number() >= generation)
    }

    /// Of a Workload. Either sign counts, so that a half-written reservation is not overlooked.
    fn is_reserved(&self) -> bool {
        self.is("QuotaReserved") || !self.json()["status"]["admission"].is_null()
    }

    /// Whether a Workload is kept out of its queue, as that of a job which is scaled to zero is.
    fn is_on_hold(&self) -> bool {
        self.condition("QuotaReserved")
            .is_some_and(|condition| condition["reason"] == "OnHold")
    }

    /// Of a Workload.
    fn is_active(&self) -> bool {
        self.json()["spec"]["active"] != false
    }

    /// Of a Workload.
    fn holds_quota(&self) -> bool {
        self.is_reserved() && self.is_active() && !self.is("Finished")
    }

    /// Of a Job.
    fn is_suspended(&self) -> bool {
        self.json()["spec"]["suspend"] == true
    }

    /// Of a Job.
    fn is_over(&self) -> bool {
        self.is("Complete") || self.is("Failed")
    }

    /// Of a pod.
    fn has_ended(&self) -> bool {
        matches!(
            self.json()["status"]["phase"].text(),
            "Succeeded" | "Failed"
        )
    }

    /// Whether a pod has Kueue's scheduling gate. Gates with other names are not Kueue's.
    fn is_gated(&self) -> bool {
        let gates = items(&self.json()["spec"]["schedulingGates"]);
        gates
            .iter()
            .any(|gate| gate["name"] == "kueue.x-k8s.io/admission")
    }

    /// Of a pod.
    fn is_running(&self) -> bool {
        self.json()["status"]["phase"] == "Running" && !self.is_terminating()
    }

    /// Of a pod of an Indexed Job.
    fn completion_index(&self) -> Option<u64> {
        self.json()["metadata"]["annotations"][label::COMPLETION_INDEX]
            .text()
            .parse()
            .ok()
    }
}

impl Object for Value {
    fn json(&self) -> &Value {
        self
    }
}
