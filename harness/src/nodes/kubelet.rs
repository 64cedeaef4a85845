//! Simulates what a kubelet does to pods: it starts them, ends them and completes their deletion.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::real_pods;
use crate::client::{Api, ApiError, Deletion};
use kueue_conformance_checks::{Object, items, kind, label};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PodState {
    Ready,
    Unready,
    Succeeded,
    Failed { exit_code: i32 },
}

pub fn now() -> String {
    Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// Moves a pod on a live node to its next state: a pending pod starts, and a terminating pod is
/// removed.
pub async fn sync_pod(api: &Api, pod: &Value) -> Result<(), ApiError> {
    if pod.is_terminating() {
        if !pod.has_ended() {
            simulate(api, pod, PodState::Failed { exit_code: 143 }).await?;
        }
        if pod["metadata"]["deletionGracePeriodSeconds"] != 0 {
            api.delete(kind::POD, pod, Deletion::AtOnce).await?;
        }
    } else if pod["status"]["phase"] == "Pending" {
        let unready = pod["metadata"]["annotations"][label::START_UNREADY] == "true";
        let mut patch = status_patch(
            pod,
            if unready {
                PodState::Unready
            } else {
                PodState::Ready
            },
        );
        // A stale watch event must not restart a pod that a step has ended since.
        patch["metadata"]["resourceVersion"] = pod["metadata"]["resourceVersion"].clone();
        api.patch_status(kind::POD, pod.namespace(), pod.name(), &patch)
            .await?;
    }
    Ok(())
}

pub async fn set_state(api: &Api, pod: &Value, state: PodState) -> Result<(), ApiError> {
    if real_pods::is_controllable(pod) {
        return real_pods::request_state(api, pod, state).await;
    }
    simulate(api, pod, state).await
}

async fn simulate(api: &Api, pod: &Value, state: PodState) -> Result<(), ApiError> {
    api.patch_status(
        kind::POD,
        pod.namespace(),
        pod.name(),
        &status_patch(pod, state),
    )
    .await
    .map(drop)
}

fn status_patch(pod: &Value, state: PodState) -> Value {
    let now = now();
    let started = pod["status"]["startTime"].as_str().unwrap_or(&now);
    let ended = |code: i32, reason: &str| json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": now}});
    let (phase, container_state) = match state {
        PodState::Ready | PodState::Unready => {
            ("Running", json!({"running": {"startedAt": started}}))
        }
        PodState::Succeeded => ("Succeeded", ended(0, "Completed")),
        PodState::Failed { exit_code } => ("Failed", ended(exit_code, "Error")),
    };
    let ready = state == PodState::Ready;
    let condition = |kind: &str, holds: bool| json!({"type": kind, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now});
    let containers: Vec<_> = items(&pod["spec"]["containers"])
        .iter()
        .map(|container| json!({
            "name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0,
            "ready": ready, "started": phase == "Running", "state": container_state,
        }))
        .collect();
    json!({
        "metadata": {"uid": pod.uid()},
        "status": {
            "phase": phase, "startTime": started, "containerStatuses": containers,
            "conditions": [condition("Initialized", true), condition("ContainersReady", ready), condition("Ready", ready)],
        },
    })
}
