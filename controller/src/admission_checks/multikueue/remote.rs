//! The objects that a manager keeps on a worker: a copy of the Workload, and the Job.

use k8s_openapi::api::{batch::v1::JobStatus, core::v1::PodTemplateSpec};
use kube::{ResourceExt, api::ObjectMeta};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    admission_checks::reservation,
    api::{PodSet, Workload, names},
    runtime::{Key, key_of},
};

/// Names the MultiKueueCluster through which an object was made. Several may lead to one cluster.
const WORKER_ANNOTATION: &str = "kueue-conformance/worker";
const LONGEST_LABEL_VALUE: usize = 63;

/// A Job whose spec keeps the fields of Kubernetes releases newer than this program.
#[derive(Clone, Debug, Default, Serialize, Deserialize, kube::Resource)]
#[resource(inherit = k8s_openapi::api::batch::v1::Job)]
#[serde(default)]
pub struct FullJob {
    pub metadata: ObjectMeta,
    pub spec: Value,
    pub status: JobStatus,
}

impl FullJob {
    pub fn is_suspended(&self) -> bool {
        self.spec["suspend"] == true
    }

    pub fn is_finished(&self) -> bool {
        has_condition(&self.status, "Complete") || has_condition(&self.status, "Failed")
    }

    pub fn workload(&self) -> Option<Key> {
        let annotation = self.annotations().get(names::PREBUILT_WORKLOAD);
        let name = annotation.or_else(|| self.labels().get(names::PREBUILT_WORKLOAD))?;
        Some(key_of(self).sibling(name))
    }
}

fn has_condition(status: &JobStatus, kind: &str) -> bool {
    (status.conditions.iter().flatten())
        .any(|condition| condition.type_ == kind && condition.status == "True")
}

/// Who makes an object on a worker.
#[derive(Clone, Copy)]
pub struct Sender<'a> {
    pub origin: &'a str,
    pub worker: &'a str,
}

impl Sender<'_> {
    fn metadata(self, original: &ObjectMeta, workload: &Workload) -> ObjectMeta {
        let mut labels = original.labels.clone().unwrap_or_default();
        labels.remove(names::JOB_UID_LABEL);
        labels.insert(
            names::MULTIKUEUE_ORIGIN_LABEL.to_owned(),
            self.origin.to_owned(),
        );
        let mut annotations = original.annotations.clone().unwrap_or_default();
        annotations.remove(names::STOPPING_ANNOTATION);
        annotations.insert(WORKER_ANNOTATION.to_owned(), self.worker.to_owned());
        let mut metadata = ObjectMeta {
            name: original.name.clone(),
            namespace: original.namespace.clone(),
            labels: Some(labels),
            annotations: Some(annotations),
            ..ObjectMeta::default()
        };
        reservation::stamp(&mut metadata, workload);
        metadata
    }

    pub fn copy(self, workload: &Workload) -> Workload {
        Workload {
            metadata: self.metadata(&workload.metadata, workload),
            spec: workload.spec.clone(),
            status: None,
        }
    }

    pub fn job(self, original: &FullJob, workload: &Workload) -> FullJob {
        let mut job = FullJob {
            metadata: self.metadata(&original.metadata, workload),
            spec: original.spec.clone(),
            status: JobStatus::default(),
        };
        let worker_decides = json!({
            "suspend": true,
            "managedBy": null,
            "selector": null,
            "manualSelector": null,
            // Were the Job to expire before its outcome is read, it would be run again.
            "ttlSecondsAfterFinished": null,
            "template": {"metadata": {"labels": {
                "controller-uid": null,
                "job-name": null,
                "batch.kubernetes.io/controller-uid": null,
                "batch.kubernetes.io/job-name": null,
            }}},
        });
        json_patch::merge(&mut job.spec, &worker_decides);
        // Workers before Kueue v0.18 read only the label.
        let name = workload.name_any();
        if name.len() <= LONGEST_LABEL_VALUE {
            job.labels_mut()
                .insert(names::PREBUILT_WORKLOAD.to_owned(), name.clone());
        }
        job.annotations_mut()
            .insert(names::PREBUILT_WORKLOAD.to_owned(), name);
        job
    }
}

/// `None` for an object that another implementation made.
pub fn made_through(metadata: &ObjectMeta) -> Option<&str> {
    metadata
        .annotations
        .as_ref()?
        .get(WORKER_ANNOTATION)
        .map(String::as_str)
}

/// Whether a copy asks for something else than its original. A worker may add defaults, and a
/// priority is changed in place, so only what decides quota and what runs is compared.
pub fn differs(copy: &Workload, original: &Workload) -> bool {
    let compared_fields = |workload: &Workload| {
        let pods = |set: &PodSet| {
            let spec = set
                .template
                .decode::<PodTemplateSpec>()
                .ok()
                .and_then(|template| template.spec);
            let containers =
                spec.map(|spec| (spec.containers, spec.init_containers.unwrap_or_default()));
            (set.name.clone(), set.count, set.min_count, containers)
        };
        let spec = &workload.spec;
        let pod_sets: Vec<_> = spec.pod_sets.iter().map(pods).collect();
        (
            spec.queue_name.clone(),
            spec.active,
            spec.maximum_execution_time_seconds,
            pod_sets,
        )
    };
    compared_fields(copy) != compared_fields(original)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::admission_checks::samples::{decode, pod_set, workload};

    const SENDER: Sender = Sender {
        origin: "manager",
        worker: "east",
    };

    #[test]
    fn a_copy_has_no_ties_to_the_managers_job() {
        let copy = SENDER.copy(&workload(
            json!({"metadata": {"labels": {names::JOB_UID_LABEL: "x", "team": "a"}}}),
        ));
        assert_eq!(
            json!(copy.labels()),
            json!({"team": "a", names::MULTIKUEUE_ORIGIN_LABEL: "manager"})
        );
        assert_eq!(made_through(&copy.metadata), Some("east"));
        assert!(copy.owner().is_none() && copy.uid().is_none() && copy.status.is_none());
    }

    #[rstest]
    #[case(63, true)]
    #[case(64, false)]
    fn a_remote_job_is_the_workers_to_run(#[case] name_length: usize, #[case] labelled: bool) {
        let original = decode(
            json!({"metadata": {"namespace": "team", "name": "job"}, "spec": {
                "managedBy": names::MULTIKUEUE_CONTROLLER, "selector": {}, "ttlSecondsAfterFinished": 0, "novelty": 1,
                "template": {"metadata": {"labels": {"controller-uid": "x", "app": "a"}}},
            }}),
        );
        let workload = workload(json!({"metadata": {"name": "w".repeat(name_length)}}));
        let job = SENDER.job(&original, &workload);
        assert_eq!(
            job.spec,
            json!({"suspend": true, "novelty": 1, "template": {"metadata": {"labels": {"app": "a"}}}})
        );
        assert_eq!(job.workload(), Some(key_of(&workload)));
        assert_eq!(
            job.labels().contains_key(names::PREBUILT_WORKLOAD),
            labelled
        );
    }

    #[rstest]
    #[case(json!({"priority": 9}), false)]
    #[case(json!({"queueName": "other"}), true)]
    #[case(json!({"active": false}), true)]
    #[case(json!({"podSets": [pod_set("main", 3, json!({"requests": {"cpu": "1"}}))]}), true)]
    #[case(json!({"podSets": [pod_set("main", 2, json!({"requests": {"cpu": "2"}}))]}), true)]
    fn copies_are_compared_by_what_they_ask_for(#[case] spec: Value, #[case] expected: bool) {
        assert_eq!(
            differs(&workload(json!({"spec": spec})), &workload(json!({}))),
            expected
        );
    }
}
