//! Reading the fields that many objects have in common.

use std::borrow::Cow;

use serde_json::Value;

use crate::key;

/// The labels and annotations that the harness reads or writes.
pub mod label {
    /// Names a job's LocalQueue.
    pub const QUEUE: &str = "kueue.x-k8s.io/queue-name";
    /// Names a job's WorkloadPriorityClass.
    pub const PRIORITY_CLASS: &str = "kueue.x-k8s.io/priority-class";
    /// The UID of the job or pod that a Workload was created for.
    pub const JOB_UID: &str = "kueue.x-k8s.io/job-uid";
    /// Names the group of a plain pod, which is also its Workload. It may be an annotation.
    pub const POD_GROUP: &str = "kueue.x-k8s.io/pod-group-name";
    /// Names the Workload that a user has built for a job. On a pod it may be an annotation.
    pub const PREBUILT_WORKLOAD: &str = "kueue.x-k8s.io/prebuilt-workload-name";
    /// An annotation with the index of an Indexed Job's pod.
    pub const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";
    /// Names a pod's Job. Every Kubernetes version sets this spelling.
    pub const JOB_NAME: &str = "job-name";
    /// Marks the cluster-scoped objects of a scenario. Its value is the scenario's namespace.
    pub const SCENARIO: &str = "kueue-conformance/scenario";
    /// Marks everything that a run creates in an existing cluster. Its value names the run.
    pub const RUN: &str = "kueue-conformance/run";
    /// Marks the copies that MultiKueue makes on a worker.
    pub const ORIGIN: &str = "kueue.x-k8s.io/multikueue-origin";
    /// Names the fleet of a node that belongs to one scenario. It is also the key of a taint.
    pub const FLEET: &str = "kueue-conformance/fleet";
    /// Names the pod set of a pod that a simulated operator has made.
    pub const ROLE: &str = "kueue-conformance/role";
    /// Names the pod set of a pod that the implementation has started.
    pub const POD_SET: &str = "kueue.x-k8s.io/podset";
    /// The annotation that makes a job elastic, and the scheduling gate of its pods.
    pub const ELASTIC: &str = "kueue.x-k8s.io/elastic-job";
    /// An annotation with the names of the controllers that keep a job out of its queue.
    pub const GATED_BY: &str = "kueue.x-k8s.io/admission-gated-by";
    /// An annotation that makes the simulated kubelet start a pod but leave it unready.
    pub const START_UNREADY: &str = "kueue-conformance/start-unready";
}

/// The elements of a list, or none if the value is not one.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Accessors for a Kubernetes object as JSON. A missing field reads as empty, zero or false.
pub trait Object {
    /// The value itself.
    fn json(&self) -> &Value;

    /// The value as a string.
    fn text(&self) -> &str {
        self.json().as_str().unwrap_or_default()
    }

    /// The value as an integer.
    fn number(&self) -> i64 {
        self.json().as_i64().unwrap_or_default()
    }

    /// `metadata.name`.
    fn name(&self) -> &str {
        self.json()["metadata"]["name"].text()
    }

    /// `metadata.namespace`.
    fn namespace(&self) -> &str {
        self.json()["metadata"]["namespace"].text()
    }

    /// The name by which steps know it, which includes any namespace but the scenario's own.
    fn key(&self) -> Cow<'_, str> {
        key::join(self.namespace(), key::normal(self.name()))
    }

    /// The key of the object called `name` in the same namespace.
    fn sibling<'a>(&self, name: &'a str) -> Cow<'a, str> {
        key::join(self.namespace(), name)
    }

    /// Whether both are in the same namespace.
    fn shares_namespace(&self, other: &Value) -> bool {
        key::qualifier(self.namespace()) == key::qualifier(other.namespace())
    }

    /// `metadata.uid`.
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

    /// The label with this key, or else the annotation.
    fn label_or_annotation(&self, key: &str) -> Option<&str> {
        let metadata = &self.json()["metadata"];
        metadata["labels"][key]
            .as_str()
            .or(metadata["annotations"][key].as_str())
    }

    /// `metadata.generation`.
    fn generation(&self) -> i64 {
        self.json()["metadata"]["generation"].number()
    }

    /// Whether the object has a deletion timestamp.
    fn is_terminating(&self) -> bool {
        !self.json()["metadata"]["deletionTimestamp"].is_null()
    }

    /// `metadata.ownerReferences`.
    fn owners(&self) -> &[Value] {
        items(&self.json()["metadata"]["ownerReferences"])
    }

    /// `status.conditions`.
    fn conditions(&self) -> &[Value] {
        items(&self.json()["status"]["conditions"])
    }

    /// The condition of this type.
    fn condition(&self, kind: &str) -> Option<&Value> {
        self.conditions()
            .iter()
            .find(|condition| condition["type"] == kind)
    }

    /// Whether the condition of this type is True.
    fn is(&self, condition: &str) -> bool {
        self.condition(condition)
            .is_some_and(|condition| condition["status"] == "True")
    }

    /// The conditions as `Type=Status/Reason`, for a message.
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

    /// Whether a Workload has `QuotaReserved=True` or an admission. Either counts, so that a
    /// half-written reservation is not overlooked.
    fn is_reserved(&self) -> bool {
        self.is("QuotaReserved") || !self.json()["status"]["admission"].is_null()
    }

    /// Whether a Workload is kept out of its queue, as that of a job which is scaled to zero is.
    fn is_on_hold(&self) -> bool {
        self.condition("QuotaReserved")
            .is_some_and(|condition| condition["reason"] == "OnHold")
    }

    /// Whether a job or a Workload has an admission gate.
    fn has_admission_gate(&self) -> bool {
        !self.json()["metadata"]["annotations"][label::GATED_BY]
            .text()
            .is_empty()
    }

    /// Whether a Workload has not been deactivated.
    fn is_active(&self) -> bool {
        self.json()["spec"]["active"] != false
    }

    /// Whether a Workload's reservation counts towards its queue's usage.
    fn holds_quota(&self) -> bool {
        self.is_reserved() && self.is_active() && !self.is("Finished")
    }

    /// Whether a Job or CronJob is suspended. For any job kind, use
    /// [`crate::JobKind::is_suspended`].
    fn is_suspended(&self) -> bool {
        self.json()["spec"]["suspend"] == true
    }

    /// Whether a batch Job is Complete or Failed. For any job kind, use
    /// [`crate::JobKind::has_ended`].
    fn is_over(&self) -> bool {
        self.is("Complete") || self.is("Failed")
    }

    /// Whether a pod has succeeded or failed.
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

    /// Whether a pod is running and is not being deleted.
    fn is_running(&self) -> bool {
        self.json()["status"]["phase"] == "Running" && !self.is_terminating()
    }

    /// The index of an Indexed Job's pod.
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
