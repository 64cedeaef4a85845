//! Steps that cordon, taint, drain, lose, delete and upgrade the nodes of a fleet.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{
    Args, ParseError, Parsed, StepDefinition, act,
    fleets::wait_for_taints,
    parse::{
        definition::{fault, when},
        table,
    },
};
use crate::{
    client::{Deletion, Write},
    nodes::fleet::{self, LEVELS},
    world::{ScenarioCluster, StepError, View, World},
};
use kueue_conformance_checks::{Object, items, kind, put, topology::node};

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        when(
            "the node(s) {text} <is|are> <cordoned|uncordoned|drained>",
            "Nodes of a fleet, where `r1-*` stands for all that start like that. Draining cordons them, evicts their pods and waits until these are gone.",
            |args| {
                let (nodes, verb) = (subject(args)?, args.text());
                act(async move |world| {
                    cordon(world, &nodes, verb != "uncordoned").await?;
                    if verb == "drained" {
                        drain(world.main()?, &nodes).await?;
                    }
                    Ok(())
                })
            },
        ),
        when(
            "the node(s) {text} <get|lose>(s) the taint {text}",
            "The taint is written `key=value:Effect`.",
            |args| {
                let (nodes, is_added) = (args.nodes()?, args.text() == "get");
                let changed = table::taints(table::list(&args.text()))?;
                act(async move |world| {
                    let retaint = |node: &mut Value| {
                        let kept = items(&node["spec"]["taints"])
                            .iter()
                            .filter(|it| !items(&changed).contains(it));
                        let taints = Value::from_iter(
                            kept.chain(items(&changed).iter().filter(|_| is_added))
                                .cloned(),
                        );
                        put(node, &["spec", "taints"], taints);
                    };
                    edit(world.main()?, &nodes, retaint).await
                })
            },
        ),
        fault(
            "the node(s) {text} <is|are> <not ready|lost|back>",
            "`not ready`: their kubelets report that. `lost`: their kubelets stop, and the step ends when Kubernetes has noticed. `back` undoes both.",
            change_health,
        ),
        fault(
            "the pods on the node(s) {text} are evicted",
            "As Kubernetes does five minutes after it loses a node. On a lost node they stay terminating.",
            |args| {
                let nodes = args.nodes()?;
                act(async move |world| {
                    let scoped = world.main()?;
                    for node in &nodes {
                        scoped
                            .cluster
                            .evict_from(&scoped.scope.name(kind::NODE, node))
                            .await?;
                    }
                    Ok(())
                })
            },
        ),
        fault(
            "the node(s) {text} <is|are> deleted",
            "Their pods go with them, without the minute that Kubernetes' pod collector takes.",
            |args| {
                let nodes = subject(args)?;
                act(async move |world| delete(world.main()?, &nodes).await)
            },
        ),
        fault(
            "the fleet is upgraded rack by rack",
            "Each rack of every fleet in turn is drained, gets kubelets of the control plane's version, and is uncordoned.",
            |args| match args.needs.has_fleet() {
                true => act(async |world| upgrade(world).await),
                false => Err(ParseError("no earlier step creates a fleet".to_owned())),
            },
        ),
    ]
}

/// Takes the nodes, and the `is` or `are` after them.
fn subject(args: &mut Args) -> Result<Vec<String>, ParseError> {
    let nodes = args.nodes()?;
    args.text();
    Ok(nodes)
}

/// The names in the cluster of those nodes that still exist.
fn present(scoped: &ScenarioCluster, nodes: &[String]) -> Result<Vec<String>, StepError> {
    let found = scoped.inspect(|view| {
        Vec::from_iter(
            nodes
                .iter()
                .filter_map(|it| Some(view.get(kind::NODE, it).ok()?.name().to_owned())),
        )
    });
    match found.is_empty() {
        true => Err(StepError::NoVerdict(format!(
            "the nodes {} were deleted earlier",
            nodes.join(", ")
        ))),
        false => Ok(found),
    }
}

async fn edit(
    scoped: &ScenarioCluster,
    nodes: &[String],
    change: impl Fn(&mut Value),
) -> Result<(), StepError> {
    for node in present(scoped, nodes)? {
        let change = |node: &mut Value| {
            change(node);
            Ok(())
        };
        scoped
            .edit(Write::Replace, kind::NODE, &node, change)
            .await??;
    }
    Ok(())
}

async fn cordon(world: &World, nodes: &[String], is_cordoned: bool) -> Result<(), StepError> {
    let scoped = world.main()?;
    edit(scoped, nodes, |node| {
        put(node, &["spec", "unschedulable"], json!(is_cordoned))
    })
    .await?;
    wait_for_taints(world, scoped, &present(scoped, nodes)?).await
}

async fn drain(scoped: &ScenarioCluster, nodes: &[String]) -> Result<(), StepError> {
    let nodes = present(scoped, nodes)?;
    try_join_all(nodes.iter().map(|node| scoped.cluster.drain(node))).await?;
    Ok(())
}

async fn report(
    scoped: &ScenarioCluster,
    nodes: &[String],
    is_ready: bool,
) -> Result<(), StepError> {
    let status = json!({"status": fleet::reported_status(is_ready, scoped.cluster.version())});
    for node in nodes {
        scoped
            .cluster
            .api
            .patch_status(kind::NODE, "", node, &status)
            .await?;
    }
    Ok(())
}

fn change_health(args: &mut Args) -> Parsed {
    let (nodes, state) = (subject(args)?, args.text());
    args.needs.quick_node_loss |= state == "lost";
    act(async move |world| {
        let scoped = world.main()?;
        let nodes = present(scoped, &nodes)?;
        for (fleet, node) in scoped
            .fleet
            .iter()
            .flat_map(|it| nodes.iter().map(move |node| (it, node)))
        {
            fleet.set_lost(node, state == "lost");
        }
        if state == "lost" {
            let is_noticed = |view: &View| match nodes
                .iter()
                .find(|it| view.get(kind::NODE, it).is_ok_and(|it| it.is("Ready")))
            {
                Some(node) => Err(format!("{node} is Ready")),
                None => Ok(()),
            };
            let noticed = world
                .until(scoped, "Kubernetes notices the loss", is_noticed)
                .await;
            noticed.map_err(StepError::not_of_implementation)?;
        } else {
            report(scoped, &nodes, state == "back").await?;
        }
        wait_for_taints(world, scoped, &nodes).await
    })
}

async fn delete(scoped: &ScenarioCluster, nodes: &[String]) -> Result<(), StepError> {
    let (nodes, api) = (present(scoped, nodes)?, &scoped.cluster.api);
    for node in &nodes {
        api.delete(
            kind::NODE,
            &json!({"metadata": {"name": node}}),
            Deletion::Background,
        )
        .await?;
    }
    scoped.catch_up().await?;
    let is_orphan = |pod: &&Value| nodes.iter().any(|it| pod["spec"]["nodeName"] == *it);
    for pod in
        scoped.inspect(|view| Vec::from_iter(view.state.all(kind::POD).filter(is_orphan).cloned()))
    {
        let failure = json!({"status": {"phase": "Failed", "conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}]}});
        if !pod.has_ended() {
            match api
                .patch_status(kind::POD, pod.namespace(), pod.name(), &failure)
                .await
            {
                Err(error) if error.code() != Some(404) => return Err(error.into()),
                _ => {}
            }
        }
        api.delete(kind::POD, &pod, Deletion::AtOnce).await?;
    }
    Ok(())
}

async fn upgrade(world: &World) -> Result<(), StepError> {
    let scoped = world.main()?;
    let racks = scoped.inspect(|view| {
        let mut racks = BTreeMap::<_, Vec<_>>::new();
        for found in view.state.all(kind::NODE).filter(|it| it.is("Ready")) {
            let rack = [0, 1].map(|at| node::label(found, LEVELS[at].1).map(str::to_owned));
            racks.entry(rack).or_default().push(found.name().to_owned());
        }
        racks
    });
    for nodes in racks.values() {
        cordon(world, nodes, true).await?;
        drain(scoped, nodes).await?;
        report(scoped, nodes, true).await?;
        cordon(world, nodes, false).await?;
    }
    Ok(())
}
