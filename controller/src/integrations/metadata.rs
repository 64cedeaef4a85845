//! The labels and annotations that mean the same on every kind of job.

use kube::ResourceExt;

use crate::{
    api::{Workload, names},
    config::Configuration,
    context::Stores,
    controllers::namespaces,
    runtime::{Key, Object, key_of},
};

pub fn is_group_workload(workload: &Workload) -> bool {
    let mark = workload.annotations().get(names::GROUP_WORKLOAD_ANNOTATION);
    mark.is_some_and(|mark| mark == "true")
}

pub fn queue_name(job: &impl Object) -> &str {
    job.labels()
        .get(names::QUEUE_LABEL)
        .map_or("", String::as_str)
}

pub fn prebuilt_workload(job: &impl Object) -> Option<&str> {
    annotation_or_label(job, names::PREBUILT_WORKLOAD)
}

pub(super) fn annotation_or_label<'a>(job: &'a impl Object, key: &str) -> Option<&'a str> {
    let named = [job.annotations(), job.labels()]
        .into_iter()
        .filter_map(|map| map.get(key));
    named.map(String::as_str).find(|name| !name.is_empty())
}

/// The job's prebuilt Workload, or else the one that is named after it.
pub(super) fn workload_key<J: Object>(job: &J) -> Key {
    match prebuilt_workload(job) {
        Some(name) => key_of(job).sibling(name),
        None => derived_key(
            job,
            job.meta().name.as_deref().unwrap_or_default(),
            job.meta().uid.as_deref(),
        ),
    }
}

/// The key that Kueue derives for a Workload of this job, from the given name and UID.
pub(super) fn derived_key<J: Object>(job: &J, name: &str, uid: Option<&str>) -> Key {
    let (key, kind) = (key_of(job), J::kind(&()));
    let uid = uid.unwrap_or_default();
    let identity = format!("{kind}\n{}\n{name}\n{uid}", J::group(&()));
    key.sibling(&names::with_hash_suffix(
        &format!("{}-{name}", kind.to_lowercase()),
        &identity,
    ))
}

/// Whether a job goes through a queue, itself or as part of its parent.
pub fn is_managed(job: &impl Object, stores: &Stores, config: &Configuration) -> bool {
    let namespace = job.meta().namespace.as_deref().unwrap_or_default();
    (config.manage_jobs_without_queue_name || !queue_name(job).is_empty())
        && namespaces::is_managed(namespace, stores, config)
}
