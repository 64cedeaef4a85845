//! Elastic jobs. Each has a chain of Workloads, its slices, in which a larger one replaces the last.

use std::sync::Arc;

use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde_json::{Value, json};

use super::{metadata::workload_key, prebuilt_workload, queue_name};
use crate::{
    admission_checks::multikueue::is_dispatched,
    api::{
        StringMap, Workload,
        conditions::{FINISHED, reason},
        names,
    },
    config::Configuration,
    context::Stores,
    runtime::{Key, Object, key_of},
    webhooks::{FieldErrors, any_job::annotation_path},
};

/// The hex digits that end the name of a job's Workload.
const HASH_DIGITS: usize = 5;

/// Whether the object is an elastic job, or one of its slices.
pub fn is_elastic(object: &ObjectMeta) -> bool {
    let mark = object
        .annotations
        .as_ref()
        .and_then(|it| it.get(names::ELASTIC_ANNOTATION));
    mark.is_some_and(|it| it == "true")
}

pub fn is_replaced(slice: &Workload) -> bool {
    let end = slice.status().conditions.if_true(FINISHED);
    end.is_some_and(|it| it.reason == reason::SLICE_REPLACED)
}

/// The slice that this one is to replace, or has replaced.
pub fn replaced_key(slice: &Workload) -> Option<Key> {
    let (_, name) = slice
        .annotations()
        .get(names::REPLACEMENT_ANNOTATION)?
        .split_once('/')?;
    Some(key_of(slice).sibling(name))
}

/// Whether `slice` may count on the quota that `replaced` holds.
pub fn takes_over_from(slice: &Workload, replaced: &Workload) -> bool {
    replaced.has_reservation()
        && !replaced.is_finished()
        && replaced.metadata.uid != slice.metadata.uid
        && slice.spec.queue_name == replaced.spec.queue_name
        && slice
            .owner()
            .zip(replaced.owner())
            .is_some_and(|(one, other)| one.uid == other.uid)
}

/// The name by which the job's pods refer to all its slices.
pub fn first_name(slice: &Workload) -> Option<&String> {
    slice
        .annotations()
        .get(names::SLICE_NAME_ANNOTATION)
        .or(slice.metadata.name.as_ref())
}

fn name_prefix(slice: &Key) -> &str {
    &slice.name[..slice
        .name
        .floor_char_boundary(slice.name.len().saturating_sub(HASH_DIGITS))]
}

/// The slices whose names differ from this key only in their hash, as those of one job do.
pub fn named_like(slice: &Key, stores: &Stores) -> Vec<Arc<Workload>> {
    let mut slices = stores
        .workloads
        .with_prefix(&slice.sibling(name_prefix(slice)));
    slices.retain(|it| is_elastic(&it.metadata));
    slices
}

/// Whether a larger slice waits to replace this one.
pub fn is_growing(slice: &Workload, stores: &Stores) -> bool {
    let replaces =
        |it: &Arc<Workload>| !it.is_finished() && replaced_key(it) == Some(key_of(slice));
    is_elastic(&slice.metadata) && named_like(&key_of(slice), stores).iter().any(replaces)
}

pub fn of(job: &impl Object, stores: &Stores) -> Vec<Arc<Workload>> {
    let mut slices = named_like(&workload_key(job), stores);
    slices.retain(|it| {
        it.owner()
            .is_some_and(|it| Some(&it.uid) == job.meta().uid.as_ref())
    });
    slices
}

/// The slice on which the job runs, or waits to start.
pub fn current(slices: &[Arc<Workload>]) -> Option<&Arc<Workload>> {
    let candidates = slices.iter().filter(|it| !is_replaced(it));
    let is_growth = |it: &Workload| {
        let replaced = replaced_key(it);
        candidates
            .clone()
            .any(|other| Some(key_of(&**other)) == replaced)
    };
    candidates.clone().min_by_key(|it| {
        (
            is_growth(it),
            !it.has_reservation(),
            it.creation_timestamp(),
        )
    })
}

/// The name for the job's next slice. It is the same at each attempt, so that a lost response
/// makes no second one.
pub fn next_name(job: &impl Object, slices: &[Arc<Workload>]) -> String {
    let (first, mut hashed) = (
        workload_key(job),
        String::from_iter(slices.iter().filter_map(|it| it.meta().uid.as_deref())),
    );
    let mut name = first.name.to_string();
    while !slices.is_empty()
        && (name == *first.name || slices.iter().any(|it| it.name_any() == name))
    {
        hashed.push('+');
        name = names::with_hash_suffix(
            name_prefix(&first).strip_suffix('-').unwrap_or_default(),
            &hashed,
        );
    }
    name
}

/// Makes every pod of the template wait until a slice covers it.
pub fn add_gate(template: &mut Value) {
    let Some(spec) = template.get_mut("spec").filter(|it| it.is_object()) else {
        return;
    };
    let mut gates = spec["schedulingGates"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    if gates.iter().all(|it| it["name"] != names::ELASTIC_GATE) {
        gates.push(json!({"name": names::ELASTIC_GATE}));
    }
    spec["schedulingGates"] = gates.into();
}

/// For a kind that cannot be elastic.
pub fn refuse(errors: &mut FieldErrors, job: &impl Object) {
    if is_elastic(job.meta()) && !queue_name(job).is_empty() {
        errors.forbidden(
            annotation_path(names::ELASTIC_ANNOTATION),
            "elastic jobs are not supported for this kind",
        );
    }
}

/// `templates` has the annotations of each pod template.
pub fn validate(
    errors: &mut FieldErrors,
    job: &impl Object,
    templates: &[StringMap],
    stores: &Stores,
    config: &Configuration,
) {
    if !is_elastic(job.meta()) {
        return;
    }
    let asks_for = |mode| templates.iter().any(|it| it.contains_key(mode));
    let conflicts = [
        (
            !config.gates.elastic_jobs,
            "the gate ElasticJobsViaWorkloadSlices turned off",
        ),
        (
            job.annotations()
                .contains_key(names::MIN_PARALLELISM_ANNOTATION),
            "partial admission",
        ),
        (asks_for(names::REQUIRED_TOPOLOGY), "a required topology"),
        (asks_for(names::PREFERRED_TOPOLOGY), "a preferred topology"),
        (prebuilt_workload(job).is_some(), "a prebuilt Workload"),
        (is_dispatched(job, stores), "MultiKueue"),
    ];
    for (_, other) in conflicts.into_iter().filter(|it| it.0) {
        errors.forbidden(
            annotation_path(names::ELASTIC_ANNOTATION),
            format_args!("an elastic job is not supported with {other}"),
        );
    }
}

pub fn validate_change<K: Object>(errors: &mut FieldErrors, job: &K, old: &K) {
    if !queue_name(job).is_empty() {
        errors.immutable(
            annotation_path(names::ELASTIC_ANNOTATION),
            is_elastic(old.meta()),
            is_elastic(job.meta()),
            "after creation",
        );
    }
}
