//! Tests of the pod webhooks.

use rstest::rstest;
use serde_json::{Value, from_value, json};

use super::{Pod, webhook};
use crate::{
    api::names,
    config::Configuration,
    context::Stores,
    integrations::job::Job,
    webhooks::{
        check_fields,
        testing::{annotated, labelled},
    },
};

fn merged(mut base: Value, change: &Value) -> Value {
    json_patch::merge(&mut base, change);
    base
}

fn a_pod(change: &Value) -> Value {
    let base = json!({
        "metadata": {"name": "a", "namespace": "team", "labels": {names::QUEUE_LABEL: "main"}},
        "spec": {"containers": [{"name": "main"}]},
    });
    merged(base, change)
}

/// The pod as the API server would store it, or the refusal.
fn admit(mut pod: Value, framework: &str, has_gates: bool) -> Result<Value, String> {
    let (stores, mut config) = (Stores::default(), Configuration::default());
    config.integrations.frameworks = vec![framework.to_owned()];
    let operations = webhook::default(
        from_value(pod.clone()).unwrap(),
        has_gates,
        &stores,
        &config,
    )?;
    let patch: json_patch::Patch = from_value(operations.into()).unwrap();
    json_patch::patch(&mut pod, &patch).unwrap();
    check_fields(|errors| {
        webhook::validate(errors, &from_value(pod.clone()).unwrap(), None, &stores)
    })?;
    Ok(pod)
}

#[rstest]
#[case::plain(json!({}), "pod", true, true)]
#[case::system_namespace(json!({"metadata": {"namespace": "kube-system"}}), "pod", true, false)]
#[case::only_deployments_are_on(json!({}), "deployment", true, false)]
#[case::of_a_deployment(
    annotated(names::SUSPENDING_PARENT_ANNOTATION, "deployment"),
    "deployment",
    true,
    true
)]
#[case::no_queue_on_an_old_server(labelled(names::QUEUE_LABEL, Value::Null), "pod", false, false)]
fn which_pods_are_gated(
    #[case] change: Value,
    #[case] framework: &str,
    #[case] has_gates: bool,
    #[case] gated: bool,
) {
    let pod: Pod = from_value(admit(a_pod(&change), framework, has_gates).unwrap()).unwrap();
    assert_eq!(pod.is_gated(), gated);
}

#[rstest]
#[case::old_server(json!({}), false, "1.27")]
#[case(
    annotated(names::SUSPENDING_PARENT_ANNOTATION, "example.com/other"),
    true,
    "example.com/other is not supported"
)]
#[case(
    annotated(names::REQUIRED_TOPOLOGY, "a rack"),
    true,
    "podset-required-topology]"
)]
#[case(merged(labelled(names::POD_GROUP_NAME, "g"), &annotated(names::GROUP_SIZE_ANNOTATION, "4294967297")), true, "greater than 0")]
#[case(merged(labelled(names::POD_GROUP_NAME, "G_1"), &annotated(names::GROUP_SIZE_ANNOTATION, "1")), true, "pod-group-name]")]
fn which_pods_are_refused(#[case] change: Value, #[case] has_gates: bool, #[case] message: &str) {
    let refusal = admit(a_pod(&change), "pod", has_gates).unwrap_err();
    assert!(refusal.contains(message), "{refusal}");
}

#[rstest]
#[case(labelled(names::MANAGED_LABEL, Value::Null), "managed]")]
#[case(labelled(names::POD_GROUP_NAME, "other"), "pod-group-name]")]
#[case(annotated(names::ROLE_ANNOTATION, "other"), "role-hash]")]
#[case(annotated(names::RETRIABLE_ANNOTATION, "true"), "retriable-in-group]")]
#[case::growing(json!({"spec": {"containers": [{"resources": {"requests": {"cpu": "1"}}}]}}), "cannot grow")]
#[case::finalizing(json!({"metadata": {"finalizers": null}}), "")]
fn what_may_change_on_a_pod(#[case] change: Value, #[case] message: &str) {
    let validate_metadata = json!({"metadata": {"annotations": {
        names::POD_GROUP_NAME: null, names::GROUP_SIZE_ANNOTATION: "2", names::RETRIABLE_ANNOTATION: "false",
    }, "labels": {names::POD_GROUP_NAME: "train"}}});
    // The old pod asks for something that a new one may not, as a pod from another implementation
    // can.
    let old = merged(
        admit(a_pod(&validate_metadata), "pod", true).unwrap(),
        &annotated(names::REQUIRED_TOPOLOGY, "a rack"),
    );
    let [new, old] = [merged(old.clone(), &change), old].map(|pod| from_value::<Pod>(pod).unwrap());
    let refusal =
        check_fields(|errors| webhook::validate(errors, &new, Some(&old), &Stores::default()));
    let refusal = refusal.err().unwrap_or_default();
    assert!(
        refusal.contains(message) && refusal.is_empty() == message.is_empty(),
        "{refusal}"
    );
}

#[rstest]
#[case::controller_manager("system:kube-controller-manager", "", "other", true)]
#[case::job_controller("system:serviceaccount:kube-system:job-controller", "", "other", true)]
#[case::controller_as_administrator("admin", "system:masters", "job-uid", true)]
#[case::administrator_by_hand("admin", "system:masters", "other", false)]
#[case::user("alice", "system:authenticated", "job-uid", false)]
#[case::service_account("system:serviceaccount:team:job-controller", "", "job-uid", false)]
fn an_owner_reference_counts_only_if_a_controller_wrote_it(
    #[case] username: &str,
    #[case] group: &str,
    #[case] label: &str,
    #[case] is_trusted: bool,
) {
    let stores = Stores::default();
    let job = json!({
        "metadata": {"name": "train", "namespace": "team", "uid": "job-uid", "resourceVersion": "1"},
        "spec": {"template": labelled("controller-uid", "job-uid")},
    });
    stores.of::<Job>().apply_response(from_value(job).unwrap());
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "job-uid", "controller": true});
    let pod = a_pod(
        &json!({"metadata": {"ownerReferences": [owner], "labels": {"controller-uid": label}}}),
    );
    let user = from_value(json!({"username": username, "groups": [group]})).unwrap();
    assert_eq!(
        webhook::is_from_its_owner(
            &from_value(pod).unwrap(),
            &user,
            &stores,
            &Default::default()
        ),
        is_trusted
    );
}
