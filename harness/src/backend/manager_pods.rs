//! The pods of a manager that runs inside its cluster.

use std::{fs, path::Path, pin::pin};

use futures::{Stream, StreamExt};
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    client::{Api, ApiError, Change, Filter, Listing},
    nodes::virtual_node::RETRY_DELAY,
    process::{ClusterFailure, FailureSignal},
    text,
};
use kueue_conformance_checks::{Object, items, kind};

const LOG_LINES: u32 = 5000;

pub type Watch = AbortOnDropHandle<()>;

#[derive(Clone)]
pub struct ManagerPods {
    pub namespace: String,
    filter: Filter,
    api: Api,
}

impl ManagerPods {
    pub fn new(api: &Api, namespace: &str, labels: &Value) -> Self {
        let pairs = labels.as_object().into_iter().flatten();
        let pairs: Vec<_> = pairs
            .map(|(key, value)| format!("{key}={}", value.text()))
            .collect();
        Self {
            namespace: namespace.to_owned(),
            filter: Filter::labels(pairs.join(",")).within(namespace),
            api: api.clone(),
        }
    }

    pub async fn list(&self) -> Result<Listing, ApiError> {
        self.api.list(kind::POD, &self.filter).await
    }

    pub async fn changes(
        &self,
        after: u64,
    ) -> Result<impl Stream<Item = Result<Change, ApiError>> + use<>, ApiError> {
        self.api.watch(kind::POD, &self.filter, after).await
    }

    /// Raises the failure signal when one of the currently running pods restarts or is removed.
    pub async fn watch(
        &self,
        failure_signal: &FailureSignal,
        restart: fn(String) -> ClusterFailure,
    ) -> Result<Watch, ApiError> {
        let mut known = self.list().await?.items;
        known.retain(Object::is_running);
        let (pods, raised) = (self.clone(), failure_signal.clone());
        Ok(
            failure_signal.spawn("the watch of the manager", async move {
                loop {
                    match pods.check_and_wait(&known, restart).await {
                        Ok(Some(failure)) => return raised.raise(failure),
                        Ok(None) => {}
                        Err(_) => tokio::time::sleep(RETRY_DELAY).await,
                    }
                }
            }),
        )
    }

    async fn check_and_wait(
        &self,
        known: &[Value],
        restart: fn(String) -> ClusterFailure,
    ) -> Result<Option<ClusterFailure>, ApiError> {
        let present = self.list().await?;
        let failure = known
            .iter()
            .find_map(|pod| failure_of(pod, &present.items, restart));
        if failure.is_none() {
            let changes = self.changes(present.revision).await?;
            pin!(changes).next().await.transpose()?;
        }
        Ok(failure)
    }

    /// Saves the logs that can be read. Errors are ignored, so that they cannot affect the verdict.
    pub async fn save_logs(&self, folder: &Path, hide: &dyn Fn(&str) -> String) {
        for (name, log) in self.logs(LOG_LINES).await {
            fs::write(folder.join(format!("{name}.log")), hide(&log)).ok();
        }
    }

    pub async fn last_lines(&self) -> String {
        let logs = self.logs(8).await.into_iter().map(|(_, log)| log);
        logs.collect::<Vec<_>>().join("\n")
    }

    async fn logs(&self, lines: u32) -> Vec<(String, String)> {
        let mut logs = Vec::new();
        for pod in self.list().await.map(|pods| pods.items).unwrap_or_default() {
            for container in items(&pod["spec"]["containers"]) {
                let (namespace, pod, container) =
                    (&self.namespace, pod.name(), container["name"].text());
                let path = format!(
                    "/api/v1/namespaces/{namespace}/pods/{pod}/log?container={container}&tailLines={lines}"
                );
                let log = self.api.text(&path).await;
                let log = log.unwrap_or_else(|error| format!("(unreadable: {error})"));
                logs.push((
                    format!("{pod}.{container}"),
                    text::without_credentials(&log),
                ));
            }
        }
        logs
    }
}

/// The failure to report if a pod has been removed, or a container has exited, since `known` was
/// read.
fn failure_of(
    known: &Value,
    present: &[Value],
    restart: fn(String) -> ClusterFailure,
) -> Option<ClusterFailure> {
    let name = known.name();
    let Some(pod) = present
        .iter()
        .find(|pod| pod.uid() == known.uid() && pod.is_running())
    else {
        return Some(ClusterFailure::Platform(format!(
            "the manager's pod {name} was removed"
        )));
    };
    let statuses = |pod| items(&Object::json(pod)["status"]["containerStatuses"]);
    let (_, now) = statuses(known)
        .iter()
        .zip(statuses(pod))
        .find(|(before, now)| {
            let has_ended = |status: &Value| status["state"]["terminated"].is_object();
            now["restartCount"] != before["restartCount"] || (has_ended(now) && !has_ended(before))
        })?;
    let ends = [&now["state"]["terminated"], &now["lastState"]["terminated"]];
    let end = ends
        .into_iter()
        .find(|end| end.is_object())
        .unwrap_or(&Value::Null);
    Some(restart(format!(
        "the manager in pod {name} exited with status {} ({})",
        end["exitCode"],
        end["reason"].text()
    )))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn pod(uid: &str, container: Value) -> Value {
        json!({"metadata": {"name": "m", "uid": uid}, "status": {"phase": "Running", "containerStatuses": [container]}})
    }

    #[rstest]
    #[case(pod("1", json!({"restartCount": 1})), "None")]
    #[case(pod("2", json!({"restartCount": 1})), r#"Some(Platform("the manager's pod m was removed"))"#)]
    #[case(
        pod("1", json!({"restartCount": 1, "state": {"terminated": {"exitCode": 2, "reason": "Error"}}})),
        r#"Some(Crash("the manager in pod m exited with status 2 (Error)"))"#
    )]
    #[case(
        pod("1", json!({"restartCount": 2, "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}})),
        r#"Some(Crash("the manager in pod m exited with status 137 (OOMKilled)"))"#
    )]
    fn only_a_new_exit_counts_against_the_manager(#[case] now: Value, #[case] expected: &str) {
        let known = pod("1", json!({"restartCount": 1}));
        assert_eq!(
            format!("{:?}", failure_of(&known, &[now], ClusterFailure::Crash)),
            expected
        );
    }
}
