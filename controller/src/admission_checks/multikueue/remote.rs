//! The objects that a manager keeps on a worker: a copy of the Workload, and the Job.

use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::{ResourceExt, api::ObjectMeta};

use super::adapter::DispatchedJob;
use crate::{
    admission_checks::reservation,
    api::{PodSet, Workload, names},
    integrations,
    runtime::{Key, Object, key_of},
};

/// Names the MultiKueueCluster through which an object was made. Several may lead to one cluster.
const WORKER_ANNOTATION: &str = "kueue-conformance/worker";
const LONGEST_LABEL_VALUE: usize = 63;

/// The Workload that a job on a worker runs on.
pub fn workload_of<K: Object>(job: &K) -> Option<Key> {
    Some(key_of(job).sibling(integrations::prebuilt_workload(job)?))
}

/// The manager and the MultiKueueCluster through which an object is created on a worker.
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

    pub fn job<K: DispatchedJob>(self, original: &K, workload: &Workload) -> K {
        let mut job = original.for_worker(self.metadata(original.meta(), workload));
        if K::HAS_GROUPS {
            return job;
        }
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

/// Whether a copy differs from its original. A worker may add defaults, and a priority is changed
/// in place, so this compares only what decides the quota and what runs.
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
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        admission_checks::samples::{decode, pod_set, workload},
        integrations::job::multikueue::FullJob,
    };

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
    fn a_remote_job_loses_what_the_worker_must_decide(
        #[case] name_length: usize,
        #[case] labelled: bool,
    ) {
        let original: FullJob = decode(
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
        assert_eq!(workload_of(&job), Some(key_of(&workload)));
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
