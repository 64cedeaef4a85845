//! The kind cluster that a scenario needs: one of `kind-configs/`, with images and settings filled in.

use std::time::Duration;

use serde_json::{Value, json};

use super::NodeImages;
use crate::{
    backend::ClusterSpec,
    requirements::{BackendFeature, Requirements, Start},
    util::{
        timeout::Timeouts,
        version::{Version, VersionSpec},
    },
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct KindConfig {
    /// The name of its file in `kind-configs/`, without the extension.
    pub file: &'static str,
    /// Whether pods run on real nodes, not on a simulated one.
    pub real_pods: bool,
    /// Whether the scenario stops the manager or the API server.
    pub is_disrupted: bool,
    /// Worker nodes that replace those in the file, with their versions.
    pub workers: Vec<(String, Option<VersionSpec>)>,
}

impl KindConfig {
    /// The configuration of the cluster under test. The error is the reason to skip the scenario.
    pub fn of(needs: &Requirements) -> Result<Self, String> {
        let asks = |feature| needs.backend_features().any(|asked| asked == feature);
        let real_pods = asks(BackendFeature::Containers) || asks(BackendFeature::NodeFaults);
        let workers = match needs.node_tables.as_slice() {
            [] => Vec::new(),
            [(true, table)] => table.clone(),
            _ => {
                return Err(
                    "--backend kind cannot replace the nodes of a running cluster".to_owned(),
                );
            }
        };
        check_upgrade_steps(needs)?;
        let file = match (real_pods, needs.workers.is_empty()) {
            (true, false) => {
                return Err(
                    "--backend kind cannot run real containers on worker clusters".to_owned(),
                );
            }
            (true, true) if workers.iter().any(|(_, version)| version.is_some()) => "older-nodes",
            (true, true) => "multi-node",
            (false, false) => "multikueue-manager",
            (false, true) => "single-node",
        };
        Ok(Self {
            is_disrupted: needs.dirties_cluster || asks(BackendFeature::Restart),
            file,
            real_pods,
            workers,
        })
    }

    pub fn for_worker_clusters(&self) -> Self {
        Self {
            file: "multikueue-worker",
            ..self.clone()
        }
    }
}

/// Fails if an upgrade skips a minor version, which kubeadm does not support.
fn check_upgrade_steps(needs: &Requirements) -> Result<(), String> {
    let workers = needs
        .workers
        .iter()
        .map(|worker| (Some(&worker.name), worker.start));
    for (cluster, start) in workers.chain([(None, needs.start)]) {
        let Start::Named(mut from) = start else {
            continue;
        };
        for (_, to) in needs
            .upgrades
            .iter()
            .filter(|(on, _)| on.as_ref() == cluster)
        {
            if to.minor_version().minor > from.minor_version().minor + 1 {
                return Err(format!(
                    "kubeadm cannot upgrade from {from} to {to} in one step"
                ));
            }
            from = *to;
        }
    }
    Ok(())
}

/// The file to give to kind. `base` is the content of the file from `kind-configs/`.
pub fn configuration(
    mut base: Value,
    cluster_spec: &ClusterSpec,
    images: &NodeImages,
    timeouts: Timeouts,
) -> Value {
    let version = images.resolve(cluster_spec.kubernetes);
    fill_nodes(&mut base, &cluster_spec.kind_config, version, images);
    if !cluster_spec.gates.is_empty() {
        base["featureGates"] = gates(&cluster_spec.gates);
    }
    base["kubeadmConfigPatches"] = patches(cluster_spec.quick_node_loss, timeouts);
    base
}

fn fill_nodes(base: &mut Value, kind_config: &KindConfig, version: Version, images: &NodeImages) {
    let mut nodes = kueue_conformance_checks::items(&base["nodes"]).to_vec();
    if !kind_config.workers.is_empty() {
        nodes.retain(|node| node["role"] == "control-plane");
    }
    for node in &mut nodes {
        node["image"] = json!(images.reference(version));
    }
    nodes.extend(kind_config.workers.iter().map(|(name, own)| {
        let naming = json!({"kind": "JoinConfiguration", "nodeRegistration": {"name": name}});
        let image = images.reference(own.map_or(version, |own| images.resolve(own)));
        json!({"role": "worker", "image": image, "kubeadmConfigPatches": [naming.to_string()]})
    }));
    base["nodes"] = json!(nodes);
}

fn gates(text: &str) -> Value {
    let pairs = text.split(',').filter_map(|gate| gate.split_once('='));
    pairs.map(|(name, value)| (name, value == "true")).collect()
}

/// The kubeadm patches for the flags that the process backend also sets, for the same reasons.
fn patches(quick_node_loss: bool, timeouts: Timeouts) -> Value {
    let client = json!({"extraArgs": {"leader-elect": "false", "kube-api-qps": "500", "kube-api-burst": "1000"}});
    let mut cluster = json!({
        "kind": "ClusterConfiguration",
        "apiServer": {"extraArgs": {"etcd-compaction-interval": "0"}},
        "controllerManager": client,
        "scheduler": client,
    });
    if !quick_node_loss {
        return json!([cluster.to_string()]);
    }
    for state in ["not-ready", "unreachable"] {
        cluster["apiServer"]["extraArgs"][format!("default-{state}-toleration-seconds")] =
            json!("1");
    }
    // The periods are scaled, or a slow machine would lose the other nodes too.
    let seconds = |usual| timeouts.scale_up_only(Duration::from_secs(usual)).as_secs();
    cluster["controllerManager"]["extraArgs"]["node-monitor-period"] = json!("1s");
    cluster["controllerManager"]["extraArgs"]["node-monitor-grace-period"] =
        json!(format!("{}s", seconds(15)));
    // A kubelet renews its Lease four times within this duration.
    let kubelet = json!({"kind": "KubeletConfiguration", "nodeLeaseDurationSeconds": seconds(8)});
    json!([cluster.to_string(), kubelet.to_string()])
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        steps::Script,
        suite::{Source, Suite},
    };

    fn kind_config(steps: &str) -> Result<KindConfig, String> {
        let text = format!(
            "Feature: F\n@id.s\nScenario: S\n{}\nThen Job \"a\" runs 1 pod",
            steps
                .replace("JOB", "Given Job \"a\" is submitted to \"q\"")
                .replace(';', "\n")
        );
        let suite = Suite::load([Source {
            path: "f.feature".to_owned(),
            text,
        }])
        .unwrap();
        KindConfig::of(
            &Script::parse(&suite.scenarios[0].steps, "")
                .ok()
                .unwrap()
                .needs,
        )
    }

    #[rstest]
    #[case("JOB", "single-node", false, false)]
    #[case("JOB;When the implementation is killed", "single-node", false, true)]
    #[case("Given the worker \"w\";JOB", "multikueue-manager", false, false)]
    #[case("JOB;When a node of Job \"a\" is lost", "multi-node", true, true)]
    #[case(
        "Given the cluster has these nodes:;|name|kubelet|;|old|1.31|;JOB",
        "older-nodes",
        true,
        true
    )]
    fn the_steps_choose_the_config(
        #[case] steps: &str,
        #[case] file: &str,
        #[case] real_pods: bool,
        #[case] is_disrupted: bool,
    ) {
        let kind_config = kind_config(steps).unwrap();
        assert_eq!(
            (
                kind_config.file,
                kind_config.real_pods,
                kind_config.is_disrupted
            ),
            (file, real_pods, is_disrupted)
        );
    }

    #[rstest]
    #[case(
        "Given a cluster at Kubernetes 1.29;JOB;When the control plane is upgraded to 1.30;And the control plane is upgraded to 1.32",
        "from 1.30 to 1.32"
    )]
    #[case(
        "JOB;Given the cluster has these nodes:;|name|;|late|",
        "nodes of a running cluster"
    )]
    fn an_unsupported_scenario_gets_a_skip_reason(#[case] steps: &str, #[case] reason: &str) {
        assert!(kind_config(steps).unwrap_err().contains(reason));
    }
}
