//! Pods with real containers that exit, or become unready, when a step says so.
//!
//! A step sets an annotation, which the container reads as a file through the downward API.

use std::time::Duration;

use serde_json::{Value, json};

use super::{kubelet::PodState, virtual_node::each_pod_spec};
use crate::{
    client::{Api, ApiError, Write},
    util::timeout,
};
use kueue_conformance_checks::{Object, items, kind, label};

/// The image name that scenarios use when the image does not matter.
const ANY_IMAGE: &str = "none";
const VOLUME: &str = "conformance-orders";
const EXIT_CODE: &str = "kueue-conformance/exit-code";
const CONTROL_SCRIPT: &str = "trap 'exit 143' TERM
until [ -s /orders/exit-code ]; do sleep 1 & wait $!; done
read -r code < /orders/exit-code
exit \"$code\"";

/// Gives containers an image with a shell. Those without a command run a script that steps can
/// control.
pub fn make_controllable(object: &mut Value, image: &str, probe_period: Duration) {
    let period = probe_period.as_secs();
    each_pod_spec(object, &|spec| {
        let mut is_controllable = false;
        for list in ["initContainers", "containers"] {
            let containers = spec
                .get_mut(list)
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten();
            for container in containers.filter(|container| container["image"] == ANY_IMAGE) {
                container["image"] = json!(image);
                container["imagePullPolicy"] = json!("IfNotPresent");
                if !container["command"].is_null() {
                    continue;
                }
                if list == "initContainers" && container["restartPolicy"] != "Always" {
                    container["command"] = json!(["true"]);
                    continue;
                }
                container["command"] = json!(["sh", "-c", CONTROL_SCRIPT]);
                container["readinessProbe"] = json!({"exec": {"command": ["sh", "-c", "! grep -q true /orders/unready"]}, "periodSeconds": period, "timeoutSeconds": 5 * period});
                append(
                    container,
                    "volumeMounts",
                    json!({"name": VOLUME, "mountPath": "/orders"}),
                );
                is_controllable = true;
            }
        }
        if is_controllable {
            let file = |path, key| json!({"path": path, "fieldRef": {"fieldPath": format!("metadata.annotations['{key}']")}});
            let files = [
                file("exit-code", EXIT_CODE),
                file("unready", label::START_UNREADY),
            ];
            append(
                spec,
                "volumes",
                json!({"name": VOLUME, "downwardAPI": {"items": files}}),
            );
        }
    });
}

fn append(object: &mut Value, list: &str, item: Value) {
    object[list] = json!([items(&object[list]), &[item]].concat());
}

/// Whether the pod runs the script that steps can control.
pub fn is_controllable(pod: &Value) -> bool {
    items(&pod["spec"]["volumes"])
        .iter()
        .any(|volume| volume["name"] == VOLUME)
}

/// Asks the pod to enter a state. Returns once the kubelet reports it, or the pod has ended or is
/// gone.
pub async fn request_state(api: &Api, pod: &Value, state: PodState) -> Result<(), ApiError> {
    let annotations = match state {
        PodState::Ready => json!({label::START_UNREADY: "false"}),
        PodState::Unready => json!({label::START_UNREADY: "true"}),
        PodState::Succeeded => json!({EXIT_CODE: "0"}),
        PodState::Failed { exit_code } => json!({EXIT_CODE: exit_code.to_string()}),
    };
    let patch = json!({"metadata": {"name": pod.name(), "namespace": pod.namespace(), "uid": pod.uid(), "annotations": annotations}});
    api.write(Write::MergePatch, kind::POD, patch).await?;
    let has_state = |pod: &Value| match state {
        _ if pod.has_ended() => true,
        PodState::Ready | PodState::Unready => pod.is("Ready") == (state == PodState::Ready),
        PodState::Succeeded | PodState::Failed { .. } => false,
    };
    // In the worst case the file changes only at the kubelet's next periodic sync, within 90
    // seconds.
    let limit = api.timeout() * 4;
    timeout::poll(limit, async || {
        match api.get(kind::POD, pod.namespace(), pod.name()).await? {
            Some(pod) if !has_state(&pod) => Err(ApiError::TimedOut(limit)),
            _ => Ok(()),
        }
    })
    .await
}

/// Why a pod cannot start, if the cause is this machine's size or network.
pub fn start_problem(pod: &Value) -> Option<String> {
    let unscheduled = pod
        .condition("PodScheduled")
        .map(|condition| condition["message"].text());
    let waiting = items(&pod["status"]["containerStatuses"])
        .iter()
        .map(|status| &status["state"]["waiting"]);
    let unpulled = waiting
        .filter(|state| state["reason"] == "ErrImagePull" || state["reason"] == "ImagePullBackOff")
        .map(|state| state["message"].text());
    let why = unscheduled
        .filter(|why| why.contains("Insufficient"))
        .into_iter()
        .chain(unpulled)
        .next()?;
    Some(format!(
        "pod {} cannot start on this machine: {why}",
        pod.name()
    ))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use rstest::rstest;

    use super::*;

    #[test]
    fn only_a_container_without_a_command_is_controllable() {
        let mut own = json!({"spec": {"containers": [{"image": "none", "command": ["true"]}, {"image": "theirs"}]}});
        let mut plain =
            json!({"spec": {"containers": [{"image": "none"}], "volumes": [{"name": "data"}]}});
        make_controllable(&mut own, "shell", Duration::from_secs(1));
        make_controllable(&mut plain, "shell", Duration::from_secs(1));
        assert_eq!(
            own["spec"],
            json!({"containers": [{"image": "shell", "imagePullPolicy": "IfNotPresent", "command": ["true"]}, {"image": "theirs"}]})
        );
        assert!(is_controllable(&plain) && plain["spec"]["volumes"][0]["name"] == "data");
    }

    #[rstest]
    fn a_container_exits_with_the_code_that_it_is_given(#[values(0, 7)] code: i32) {
        let folder = tempfile::tempdir().unwrap();
        // The kubelet writes the file without a line ending.
        std::fs::write(folder.path().join("exit-code"), code.to_string()).unwrap();
        let script = CONTROL_SCRIPT.replace("/orders", &folder.path().to_string_lossy());
        assert_eq!(
            Command::new("sh")
                .args(["-c", &script])
                .status()
                .unwrap()
                .code(),
            Some(code)
        );
    }

    #[rstest]
    #[case(json!({"conditions": [{"type": "PodScheduled", "message": "2 Insufficient cpu"}]}), true)]
    #[case(json!({"conditions": [{"type": "PodScheduled", "message": "2 node(s) didn't match"}]}), false)]
    #[case(json!({"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}), true)]
    #[case(json!({"containerStatuses": [{"state": {"running": {}}}]}), false)]
    fn a_small_or_offline_machine_is_told_from_a_wrong_placement(
        #[case] status: Value,
        #[case] cannot_start: bool,
    ) {
        assert_eq!(
            start_problem(&json!({ "status": status })).is_some(),
            cannot_start
        );
    }
}
