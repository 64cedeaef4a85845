//! Deploys a release in a kind cluster, and stops and starts its manager there.

use std::{pin::pin, rc::Rc, time::Instant};

use futures::StreamExt;
use serde_json::{Value, json};

use super::{KindCli, KindConfig};
use crate::{
    backend::{
        ClusterError, ClusterSpec, RunContext,
        installer::Installer,
        manager_pods::{ManagerPods, Watch},
    },
    client::{Api, ApiVersions, Change, Deletion, Filter, Write},
    implementation::{
        Target, certificates,
        configuration::{self, Launch, Placement},
        manifests::{filter_webhooks, manager_container},
        overrides::Overrides,
        rollout::{self, Changes},
    },
    process::{ClusterFailure, FailureSignal, ProcessError},
    util::timeout,
};
use kueue_conformance_checks::{Object, describe_duration, items, kind, put};

const SIGKILL_STATUS: i64 = 137;

pub struct Deployment {
    pub(in crate::backend) target: Rc<Target>,
    pub(in crate::backend) settings: Value,
    /// What the manager was last started with, gates included.
    pub(in crate::backend) configuration: Value,
    pub(in crate::backend) overrides: Overrides,
    kind_config: KindConfig,
    is_loaded: bool,
    /// Present while the manager is supposed to be running.
    pub(in crate::backend) watch: Option<Watch>,
    api: Api,
    cli: KindCli,
    failure_signal: FailureSignal,
    context: Rc<RunContext>,
}

impl Deployment {
    pub fn new(
        cluster_spec: &ClusterSpec,
        api: &Api,
        cli: &KindCli,
        failure_signal: &FailureSignal,
        context: &Rc<RunContext>,
    ) -> Self {
        Self {
            target: cluster_spec.target.clone(),
            settings: Value::Null,
            configuration: Value::Null,
            overrides: cluster_spec.target.overrides.clone(),
            kind_config: cluster_spec.kind_config.clone(),
            is_loaded: false,
            watch: None,
            api: api.clone(),
            cli: cli.clone(),
            failure_signal: failure_signal.clone(),
            context: context.clone(),
        }
    }

    pub(in crate::backend) fn installer(&self) -> Installer<'_> {
        Installer {
            api: &self.api,
            context: &self.context,
        }
    }

    fn released(&self) -> &Value {
        self.target.manifests.deployment().unwrap_or(&Value::Null)
    }

    fn pods(&self) -> ManagerPods {
        let released = self.released();
        ManagerPods::new(
            &self.api,
            released.namespace(),
            &released["spec"]["selector"]["matchLabels"],
        )
    }

    /// Loads the image, and applies everything that does not depend on a scenario's settings.
    pub async fn install(&mut self) -> Result<(), ClusterError> {
        self.is_loaded = self.cli.load_if_local(self.target.deployed_image()).await?;
        // An aggregated API that goes down with the manager would block Kubernetes' garbage
        // collector.
        let is_disrupted = self.kind_config.is_disrupted;
        let is_unwanted = |object: &Value| is_disrupted && object["kind"] == "APIService";
        let unwanted = self
            .target
            .manifests
            .all()
            .iter()
            .filter(|it| is_unwanted(it));
        let reason = "while the manager is down, it would hold up the garbage collector";
        (self.overrides).dropped_all(
            "APIService",
            &Vec::from_iter(unwanted.map(Object::name)),
            reason,
        );
        let for_cert_manager = self.target.manifests.all().iter();
        let for_cert_manager = for_cert_manager.filter(|it| certificates::is_for_cert_manager(it));
        let names = Vec::from_iter(for_cert_manager.map(Object::name));
        let reason = "the harness issues the certificates";
        (self.overrides).dropped_all("object for cert-manager", &names, reason);
        let (manifests, installer) = (&self.target.manifests, self.installer());
        installer.install_third_party_crds().await?;
        // A chart does not hold its own namespace.
        let namespace = json!({"metadata": {"name": manifests.namespace}});
        installer.apply(kind::NAMESPACE, namespace).await?;
        for kind in [kind::NAMESPACE, kind::CRD] {
            for object in manifests.of(kind) {
                installer.apply(kind, self.trusting(object)).await?;
            }
        }
        for crd in manifests.of(kind::CRD) {
            installer.wait_for_discovery(crd).await?;
        }
        self.api
            .set_api_versions(ApiVersions::of(manifests.of(kind::CRD)));
        let applied_separately = [
            kind::NAMESPACE,
            kind::CRD,
            kind::MUTATING_WEBHOOKS,
            kind::VALIDATING_WEBHOOKS,
        ];
        let should_apply = |object: &&Value| {
            *object != self.released()
                && !is_unwanted(object)
                && !certificates::is_for_cert_manager(object)
                && applied_separately
                    .iter()
                    .all(|kind| object["kind"] != kind.name)
        };
        for object in manifests.all().iter().filter(should_apply) {
            self.api
                .apply_any(self.trusting(object))
                .await
                .map_err(|source| ClusterError::Install {
                    object: format!("{} {}", object["kind"].text(), object.name()),
                    source,
                })?;
        }
        if certificates::are_external(&self.target.invocation.configuration) {
            for secret in certificates::secrets(manifests, &self.context.authority)? {
                installer.apply(kind::SECRET, secret).await?;
            }
        }
        Ok(())
    }

    /// An object of the manifests, which trusts the harness's certificates if the manager gets those.
    fn trusting(&self, object: &Value) -> Value {
        let mut object = object.clone();
        if certificates::are_external(&self.target.invocation.configuration) {
            certificates::inject(&mut object, &self.context.authority);
        }
        object
    }

    /// Starts new pods with these additions to the `Configuration`, once the old ones are gone.
    pub async fn start_with(&mut self, settings: &Value) -> Result<(), ClusterError> {
        let (target, is_disrupted) = (self.target.clone(), self.kind_config.is_disrupted);
        target
            .check_integrations(settings)
            .map_err(ClusterError::Failed)?;
        self.stop().await?;
        self.settings = settings.clone();
        let (own, placement) = (
            &target.invocation.configuration,
            Placement::Pod { is_disrupted },
        );
        self.configuration = configuration::compose(own, settings, placement, &mut self.overrides);
        let launch = Launch::of(self.configuration.clone());
        let has_own_config_map = self.write_configuration(&launch.file).await?;
        for kind in [kind::MUTATING_WEBHOOKS, kind::VALIDATING_WEBHOOKS] {
            let frameworks = configuration::frameworks(&launch.file);
            for released in target.manifests.of(kind) {
                let webhooks = if is_disrupted {
                    filter_webhooks(released, &frameworks, &mut self.overrides)
                } else {
                    released.clone()
                };
                self.installer()
                    .apply(kind, self.trusting(&webhooks))
                    .await?;
            }
        }
        // The old pods are gone, and the next leader would otherwise wait for their Lease to
        // expire.
        let leases = Filter::namespace(self.released().namespace());
        for lease in self.api.list(kind::LEASE, &leases).await?.items {
            self.api
                .delete(kind::LEASE, &lease, Deletion::Background)
                .await?;
        }
        let changes = Changes {
            image: Some(target.deployed_image()),
            is_loaded: self.is_loaded,
            has_own_config_map,
            gates: &launch.gates,
            is_single: self.kind_config.is_disrupted,
            is_pinned: self.kind_config.real_pods,
        };
        let released = target.manifests.deployment().unwrap_or(&Value::Null);
        let deployment =
            rollout::deployment(released, &target.invocation, &changes, &mut self.overrides);
        let replicas = deployment["spec"]["replicas"].as_u64().unwrap_or(1);
        self.installer().apply(kind::DEPLOYMENT, deployment).await?;
        self.wait_until_ready(replicas).await?;
        self.watch = Some(
            self.pods()
                .watch(&self.failure_signal, ClusterFailure::Crash)
                .await?,
        );
        Ok(())
    }

    /// Writes the `Configuration` to a ConfigMap, and returns whether the harness had to add one
    /// for it.
    async fn write_configuration(&self, file: &Value) -> Result<bool, ClusterError> {
        let shipped = &self.target.invocation.shipped;
        let is_changed = *file != shipped.file;
        let (mut map, key) = match &shipped.place {
            Some((map, key)) => (map.clone(), key.as_str()),
            None if is_changed => {
                let metadata = json!({"name": rollout::OWN_CONFIG_MAP, "namespace": self.released().namespace()});
                (json!({ "metadata": metadata }), rollout::OWN_KEY)
            }
            None => return Ok(false),
        };
        if is_changed {
            put(
                &mut map,
                &["data", key],
                json!(configuration::as_text(file)),
            );
        }
        self.installer().apply(kind::CONFIG_MAP, map).await?;
        Ok(shipped.place.is_none())
    }

    /// A ready pod is not enough: the Service must route to it, and the API server must trust its
    /// certificate.
    async fn wait_until_ready(&self, replicas: u64) -> Result<(), ClusterError> {
        let (pods, limit) = (self.pods(), self.context.timeouts.kind());
        let is_ready = async || {
            let present = pods.list().await.map_err(|error| error.to_string())?.items;
            if let Some(pod) = present.iter().find(|pod| !pod.is("Ready")) {
                let states = items(&pod["status"]["containerStatuses"])
                    .iter()
                    .map(|status| status["state"].to_string());
                return Err(format!(
                    "pod {} is not Ready {}",
                    pod.name(),
                    states.collect::<String>()
                ));
            }
            if (present.len() as u64) < replicas {
                return Err(format!("it has {} of {replicas} pods", present.len()));
            }
            let queue = json!({"metadata": {"generateName": "kueue-conformance-"}, "spec": {}});
            let admitted = self
                .api
                .write(Write::DryRun, kind::CLUSTER_QUEUE, queue)
                .await;
            admitted.map(drop).map_err(|error| error.to_string())
        };
        match timeout::poll(limit, is_ready).await {
            Ok(()) => Ok(()),
            Err(last) => Err(ProcessError::NotReady {
                name: "manager".to_owned(),
                limit: describe_duration(limit),
                log: pods.last_lines().await,
                last,
            }
            .into()),
        }
    }

    /// Has the kubelet send SIGTERM, and returns whether the manager exited before it had to be
    /// killed.
    pub async fn stop(&mut self) -> Result<bool, ClusterError> {
        self.remove_pods(&[]).await
    }

    /// The manager is frozen first, so that it cannot act on the SIGTERM that its pod's deletion
    /// sends. If it were killed before the deletion, the kubelet would restart it.
    pub async fn kill(&mut self) -> Result<(), ClusterError> {
        self.watch = None;
        let pods = self.pods().list().await?.items;
        let containers: Vec<_> = pods
            .iter()
            .map(|pod| manager_status(pod)["containerID"].text())
            .collect();
        for container in &containers {
            self.cli.signal(container, "SIGSTOP").await?;
        }
        self.remove_pods(&containers).await.map(drop)
    }

    async fn remove_pods(&mut self, frozen: &[&str]) -> Result<bool, ClusterError> {
        self.watch = None;
        let (released, pods) = (self.released(), self.pods());
        let present = pods.list().await?;
        if present.items.is_empty() {
            return Ok(true);
        }
        let mut changes = pin!(pods.changes(present.revision).await?);
        let none = json!({"metadata": {"name": released.name(), "namespace": released.namespace()}, "spec": {"replicas": 0}});
        self.api
            .write(Write::MergePatch, kind::DEPLOYMENT, none)
            .await?;
        let (asked, mut frozen) = (Instant::now(), frozen);
        let (mut left, mut in_time) = (present.items.len(), true);
        let gone = async {
            while left > 0 {
                let ended =
                    || ClusterError::Failed("the watch of the manager's pods ended".to_owned());
                let (pod, is_gone) = match changes.next().await.ok_or_else(ended)?? {
                    Change::Written(pod) => (pod, false),
                    Change::Deleted(pod) => (pod, true),
                    Change::Bookmark(_) => continue,
                };
                if pod.is_terminating() {
                    for container in std::mem::take(&mut frozen) {
                        self.cli.signal(container, "SIGKILL").await?;
                    }
                }
                if is_gone && present.items.iter().any(|known| known.uid() == pod.uid()) {
                    left -= 1;
                    in_time &= exited_in_time(&pod, asked.elapsed().as_secs());
                }
            }
            Ok(in_time)
        };
        let gone = tokio::time::timeout(self.context.timeouts.kind(), gone).await;
        gone.map_err(|_| ClusterError::Failed("the manager's pods do not go away".to_owned()))?
    }

    /// Applies another release's manifests over the present ones and swaps the managers.
    pub async fn replace(&mut self, target: Rc<Target>) -> Result<(), ClusterError> {
        self.stop().await?;
        self.overrides.switch_to(&target.overrides);
        let previous = std::mem::replace(&mut self.target, target);
        self.installer()
            .remove_dropped_webhooks(&previous, &self.target)
            .await?;
        self.install().await?;
        self.start_with(&self.settings.clone()).await
    }
}

fn manager_status(pod: &Value) -> &Value {
    let name = &pod["spec"]["containers"][manager_container(&pod["spec"])]["name"];
    let mut statuses = items(&pod["status"]["containerStatuses"]).iter();
    statuses
        .find(|status| status["name"] == *name)
        .unwrap_or(&Value::Null)
}

/// An older kubelet may remove a pod without saying how it ended.
fn exited_in_time(pod: &Value, seconds: u64) -> bool {
    let end = &manager_status(pod)["state"]["terminated"];
    match end["exitCode"]
        .as_i64()
        .filter(|_| end["reason"] != "ContainerStatusUnknown")
    {
        Some(status) => status != SIGKILL_STATUS,
        None => {
            seconds
                < pod["spec"]["terminationGracePeriodSeconds"]
                    .as_u64()
                    .unwrap_or(30)
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(json!({"terminated": {"exitCode": 0}}), 60, true)]
    #[case(json!({"terminated": {"exitCode": 137}}), 1, false)]
    #[case(json!({"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}), 1, true)]
    #[case(json!({"running": {}}), 9, true)]
    #[case(json!({"running": {}}), 10, false)]
    fn a_manager_that_had_to_be_killed_is_noticed(
        #[case] state: Value,
        #[case] seconds: u64,
        #[case] in_time: bool,
    ) {
        let pod = json!({
            "spec": {"terminationGracePeriodSeconds": 10, "containers": [{"name": "proxy"}, {"name": "manager"}]},
            "status": {"containerStatuses": [{"name": "manager", "state": state}, {"name": "proxy"}]},
        });
        assert_eq!(exited_in_time(&pod, seconds), in_time);
    }
}
