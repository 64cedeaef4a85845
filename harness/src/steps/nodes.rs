//! Steps that replace, upgrade and lose nodes.

use super::{
    Args, Parsed, StepDefinition, act,
    parse::definition::{fault, when},
};
use crate::{
    nodes::Node,
    requirements::BackendFeature,
    util::version::{Version, VersionSpec},
    world::View,
};
use kueue_conformance_checks::{Object, job_kind, kind};

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        when(
            "the cluster has these nodes:",
            "In place of the usual node-1 to node-3, which have the control plane's version and no role. Columns: name, kubelet (a version), control plane (yes or no).",
            replace,
        ),
        fault(
            "the nodes are upgraded[ to {version}]",
            "Node by node: cordon, evict, new kubelet, uncordon. With no version, to that of the control plane.",
            |args| {
                let version = args
                    .optional_text()
                    .map(|text| kubelet_version(&text))
                    .transpose()?;
                if version.is_some() {
                    args.needs.require(BackendFeature::KubeletChoice);
                }
                disturbs_nodes(args);
                act(async move |world| {
                    let cluster = &world.main()?.cluster;
                    Ok(cluster
                        .upgrade_nodes(version.unwrap_or(cluster.version()))
                        .await?)
                })
            },
        ),
        fault(
            "a node of Job {name} is lost",
            "The node of its first running pod stops reporting, and the step ends when Kubernetes has noticed.",
            lose,
        ),
        when(
            "the lost nodes return",
            "Their kubelets report again.",
            |args| {
                disturbs_nodes(args);
                act(async |world| Ok(world.main()?.cluster.return_lost_nodes().await?))
            },
        ),
    ]
}

fn disturbs_nodes(args: &mut Args) {
    args.needs.require(BackendFeature::NodeFaults);
    args.needs.disrupts();
}

/// A simulated kubelet needs no programs, so any version will do.
fn kubelet_version(text: &str) -> Result<Version, super::ParseError> {
    Ok(match text.parse()? {
        VersionSpec::Exact(version) => version,
        minor => minor.pinned().unwrap_or(Version::new(
            minor.minor_version().major,
            minor.minor_version().minor,
            0,
        )),
    })
}

fn replace(args: &mut Args) -> Parsed {
    let rows = args.table()?.rows(&["name", "kubelet", "control plane"])?;
    let (mut wanted, mut table) = (Vec::new(), Vec::new());
    for row in &rows {
        row.refuse_paths()?;
        if row.get("control plane").is_some() {
            args.needs.require(BackendFeature::NodeRoles);
        }
        table.push((
            row.name().to_owned(),
            row.get("kubelet").map(str::parse).transpose()?,
        ));
        wanted.push((
            row.name().to_owned(),
            row.get("kubelet").map(kubelet_version).transpose()?,
            row.is_yes("control plane")? == Some(true),
        ));
    }
    let is_early = !args.needs.has_started
        && !job_kind::with_workload().any(|it| args.needs.kinds.contains(&it.kind));
    args.needs.node_tables.push((is_early, table));
    disturbs_nodes(args);
    act(async move |world| {
        let cluster = &world.main()?.cluster;
        let node = |(name, kubelet, control_plane): &(String, Option<Version>, bool)| {
            (
                name.clone(),
                Node::new(kubelet.unwrap_or(cluster.version()), *control_plane),
            )
        };
        Ok(cluster
            .replace_nodes(&wanted.iter().map(node).collect::<Vec<_>>())
            .await?)
    })
}

fn lose(args: &mut Args) -> Parsed {
    let job = args.job()?;
    disturbs_nodes(args);
    args.needs.quick_node_loss = true;
    args.needs.kinds.insert(kind::NODE);
    act(async move |world| {
        let scoped = world.main()?;
        let host = |view: &View| {
            let pod = view
                .state
                .live_pods(&job)
                .into_iter()
                .filter(|pod| pod.is_running())
                .min_by_key(|pod| pod.completion_index());
            pod.map(|pod| pod["spec"]["nodeName"].text().to_owned())
                .ok_or_else(|| "it has none".to_owned())
        };
        let node = world
            .until(scoped, &format!("Job {job} has a running pod"), host)
            .await?;
        scoped.cluster.lose_node(&node).await?;
        let noticed = |view: &View| {
            if view.get(kind::NODE, &node)?.is("Ready") {
                Err("it is Ready".to_owned())
            } else {
                Ok(())
            }
        };
        world
            .until(
                scoped,
                &format!("Kubernetes notices the loss of {node}"),
                noticed,
            )
            .await
    })
}
