//! The built-in admission check controllers, `provisioning` and `multikueue`.
//!
//! Each one keeps the `Active` condition of its AdmissionChecks current, and sets the state of
//! those checks on Workloads that have reserved quota. This file, `index` and `reservation` hold
//! what the two have in common.

mod index;
pub(crate) mod multikueue;
pub(crate) mod provisioning;
mod reservation;
#[cfg(test)]
pub mod samples;

use std::sync::Arc;

pub use index::Index;
use jiff::Timestamp;
use kube::ResourceExt;

use crate::{
    api::{
        AdmissionCheck, AdmissionCheckState, CheckState, Workload,
        conditions::{ACTIVE, api_time, condition},
        names,
    },
    context::Context,
    runtime::{Key, Object, Store, WorkQueue, WriteError, patch},
};

const MAX_MESSAGE_BYTES: usize = 32 * 1024;

/// The status, reason and message of an `Active` condition.
#[derive(Clone, Debug, PartialEq)]
pub struct ActiveCondition {
    pub active: bool,
    pub reason: &'static str,
    pub message: String,
}

impl ActiveCondition {
    pub fn active(reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            active: true,
            reason,
            message: message.into(),
        }
    }

    pub fn inactive(reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            active: false,
            reason,
            message: message.into(),
        }
    }

    pub async fn publish(
        &self,
        context: &Context,
        check: &AdmissionCheck,
    ) -> Result<(), WriteError> {
        let mut status = check.status.clone().unwrap_or_default();
        let generation = check.metadata.generation;
        let new = condition(
            ACTIVE,
            self.active,
            self.reason,
            &self.message,
            generation,
            Timestamp::now(),
        );
        if !status.conditions.set(new) {
            return Ok(());
        }
        let patch = patch::status(&check.status, &status);
        context
            .writer
            .patch_status(&context.stores.admission_checks, check, patch)
            .await
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadParameters {
    #[error("spec.parameters must refer to a {0} of the group {group}", group = names::GROUP)]
    Reference(String),
    #[error("{0} {1:?} does not exist")]
    Missing(String, String),
}

/// Looks up the object that a check's `spec.parameters` refers to.
pub fn parameters<K: Object>(
    check: &AdmissionCheck,
    store: &Store<K>,
) -> Result<Arc<K>, BadParameters> {
    let kind = K::kind(&());
    let reference = (check.spec.parameters.as_ref())
        .filter(|reference| reference.api_group == names::GROUP && reference.kind == kind)
        .ok_or_else(|| BadParameters::Reference(kind.to_string()))?;
    (store.named(&reference.name))
        .ok_or_else(|| BadParameters::Missing(kind.to_string(), reference.name.clone()))
}

/// The Workload's checks that belong to `controller`.
pub fn checks_of<'a>(
    context: &'a Context,
    workload: &'a Workload,
    controller: &'a str,
) -> impl Iterator<Item = (&'a AdmissionCheckState, Arc<AdmissionCheck>)> {
    workload
        .status()
        .admission_checks
        .iter()
        .filter_map(move |state| {
            let check = context.stores.admission_checks.named(&state.name)?;
            (check.spec.controller_name == controller).then_some((state, check))
        })
}

/// Queues every AdmissionCheck that belongs to `controller`.
pub fn queue_checks(context: &Context, controller: &str, queue: &WorkQueue<Key>) {
    for check in context.stores.admission_checks.all() {
        if check.spec.controller_name == controller {
            queue.add(Key::cluster(&check.name_any()));
        }
    }
}

/// A copy of `check` with a new state and message. Its transition time changes only with the state.
pub fn with_state(
    check: &AdmissionCheckState,
    state: CheckState,
    message: &str,
    now: Timestamp,
) -> AdmissionCheckState {
    let mut updated = check.clone();
    if state != check.state {
        updated.last_transition_time = api_time(now);
    }
    updated.state = state;
    updated.message = message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned();
    updated
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::api::multikueue::MultiKueueConfig;

    #[rstest]
    #[case(names::GROUP, "MultiKueueConfig", "fleet", None)]
    #[case(names::GROUP, "MultiKueueConfig", "other", Some("does not exist"))]
    #[case(
        names::GROUP,
        "ConfigMap",
        "fleet",
        Some("must refer to a MultiKueueConfig")
    )]
    #[case(
        "example.com",
        "MultiKueueConfig",
        "fleet",
        Some("of the group kueue.x-k8s.io")
    )]
    fn parameters_must_match_in_group_kind_and_name(
        #[case] group: &str,
        #[case] kind: &str,
        #[case] name: &str,
        #[case] expected_error: Option<&str>,
    ) {
        let store = Store::<MultiKueueConfig>::default();
        store.apply_response(samples::decode(json!({
            "metadata": {"name": "fleet", "resourceVersion": "1"},
            "spec": {"clusters": ["a"]},
        })));
        let check = samples::decode(json!({
            "metadata": {},
            "spec": {"controllerName": "", "parameters": {"apiGroup": group, "kind": kind, "name": name}},
        }));
        match (parameters(&check, &store), expected_error) {
            (Err(error), Some(expected_error)) => {
                assert!(error.to_string().contains(expected_error), "{error}")
            }
            (result, _) => assert_eq!(result.is_ok(), expected_error.is_none()),
        }
    }
}
