//! Shaping, upgrading and losing nodes.

use super::{Args, Parsed, Phrasing, act, phrasing::when};
use crate::{
    api::{Object, kind},
    cluster::Node,
    stage::View,
    version::{Version, VersionSpec},
};

pub fn phrasings() -> Vec<Phrasing> {
    vec![
        when(
            "the cluster has these nodes:",
            "In place of the usual node-1 to node-3, which have the control plane's version and no role. Columns: name, kubelet (a version), control plane (yes or no).",
            replace,
        ),
        when(
            "the nodes are upgraded[ to {version}]",
            "Node by node: cordon, evict, new kubelet, uncordon. With no version, to that of the control plane.",
            |args| {
                let version = args
                    .optional_text()
                    .map(|text| kubelet_version(&text))
                    .transpose()?;
                args.needs.disrupts();
                act(async move |stage| {
                    let cluster = &stage.main()?.cluster;
                    Ok(cluster
                        .upgrade_nodes(version.unwrap_or(cluster.version()))
                        .await?)
                })
            },
        ),
        when(
            "a node of Job {name} is lost",
            "The node of its first running pod falls silent, and the step ends when Kubernetes has noticed.",
            lose,
        ),
        when(
            "the lost nodes return",
            "Their kubelets report again.",
            |args| {
                args.needs.disrupts();
                act(async |stage| {
                    let nodes = &stage.main()?.cluster.nodes;
                    for (name, mut node) in nodes.all().into_iter().filter(|(_, node)| node.lost) {
                        node.lost = false;
                        nodes.boot(&name, node).await?;
                    }
                    Ok(())
                })
            },
        ),
    ]
}

/// A simulated kubelet needs no programs, so any version will do.
fn kubelet_version(text: &str) -> Result<Version, super::Mistake> {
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
    let mut wanted = Vec::new();
    for row in &rows {
        row.refuse_paths()?;
        wanted.push((
            row.name().to_owned(),
            row.get("kubelet").map(kubelet_version).transpose()?,
            row.is_yes("control plane")? == Some(true),
        ));
    }
    args.needs.disrupts();
    act(async move |stage| {
        let cluster = &stage.main()?.cluster;
        cluster.spoil();
        for name in cluster.nodes.all().keys() {
            cluster.nodes.remove(name).await?;
        }
        for (name, kubelet, control_plane) in &wanted {
            cluster
                .nodes
                .boot(
                    name,
                    Node::new(kubelet.unwrap_or(cluster.version()), *control_plane),
                )
                .await?;
        }
        Ok(())
    })
}

fn lose(args: &mut Args) -> Parsed {
    let job = args.job()?;
    args.needs.disrupts();
    args.needs.quick_node_loss = true;
    args.needs.kinds.insert(kind::NODE);
    act(async move |stage| {
        let site = stage.main()?;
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
        let node = stage
            .until(site, &format!("Job {job} has a running pod"), host)
            .await?;
        site.cluster.spoil();
        site.cluster.nodes.lose(&node);
        let noticed = |view: &View| {
            if view.get(kind::NODE, &node)?.is("Ready") {
                Err("it is Ready".to_owned())
            } else {
                Ok(())
            }
        };
        stage
            .until(
                site,
                &format!("Kubernetes notices the loss of {node}"),
                noticed,
            )
            .await
    })
}
