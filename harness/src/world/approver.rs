//! Approves every admission check and ProvisioningRequest of a scenario as it appears.

use std::pin::pin;

use futures::StreamExt;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::ScenarioCluster;
use crate::{
    client::{Api, ApiError, Change, Filter, Write},
    nodes::kubelet::now,
    util::timeout::POLL,
};
use kueue_conformance_checks::{Kind, Object, items, kind, put};

/// The controller of the checks that a scenario answers.
pub const EXTERNAL: &str = "example.com/conformance";
/// The controller name of provisioning checks.
pub const PROVISIONING: &str = "kueue.x-k8s.io/provisioning-request";

/// Approves in the background until it is dropped.
pub struct Approver {
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl Approver {
    /// Starts approving. `checks` are the names of the external admission checks.
    pub fn start(scoped: &ScenarioCluster, checks: Vec<String>) -> Self {
        let answer = |kind, change: Box<dyn Fn(&mut Value) + Send + Sync>| {
            let (api, filter) = (
                scoped.cluster.api.clone(),
                crate::client::Filter::scope(&scoped.scope, kind),
            );
            scoped
                .cluster
                .failure_signal
                .spawn("the approver of admission checks", async move {
                    loop {
                        // After any error, such as an outage or a conflict, list and watch again.
                        let _ = follow(&api, kind, &filter, &change).await;
                        tokio::time::sleep(POLL).await;
                    }
                })
        };
        Self {
            _tasks: [
                answer(kind::WORKLOAD, Box::new(move |it| approve(it, &checks))),
                answer(kind::PROVISIONING_REQUEST, Box::new(provision)),
            ],
        }
    }
}

async fn follow(
    api: &Api,
    kind: Kind,
    filter: &Filter,
    change: &(impl Fn(&mut Value) + Sync),
) -> Result<(), ApiError> {
    let mut changes = pin!(api.follow(kind, filter).await?);
    while let Some(next) = changes.next().await {
        let Change::Written(object) = next? else {
            continue;
        };
        let mut changed = object.clone();
        change(&mut changed);
        if changed != object {
            api.write(Write::ReplaceStatus, kind, changed).await?;
        }
    }
    Ok(())
}

fn approve(workload: &mut Value, checks: &[String]) {
    if !workload.is("QuotaReserved") || workload.is("Evicted") || workload.is("Finished") {
        return;
    }
    let listed = workload.pointer_mut("/status/admissionChecks");
    for check in listed.and_then(Value::as_array_mut).into_iter().flatten() {
        if check["state"] == "Pending" && checks.iter().any(|name| check["name"] == *name) {
            put(check, &["state"], json!("Ready"));
            put(check, &["lastTransitionTime"], json!(now()));
        }
    }
}

fn provision(request: &mut Value) {
    if items(&request["status"]["conditions"]).is_empty() {
        let provisioned = condition("Provisioned", "The autoscaler says Provisioned");
        put(request, &["status", "conditions"], json!([provisioned]));
    }
}

/// A condition that has just become True.
pub fn condition(kind: &str, message: &str) -> Value {
    json!({"type": kind, "status": "True", "reason": kind, "message": message, "lastTransitionTime": now()})
}
