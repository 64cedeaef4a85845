//! Steps that give a scenario nodes of its own, and Topologies.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::{
    Args, ParseError, Parsed, StepDefinition, act,
    objects::create_all,
    parse::{
        definition::when,
        table::{self, Row},
        topology::level,
    },
};
use crate::{
    nodes::fleet::{self, LEVELS},
    requirements::BackendFeature,
    world::{ScenarioCluster, StepError, View, World},
};
use kueue_conformance_checks::{Object, items, kind, label, put, topology};

/// A queue that names no flavor has this one.
const DEFAULT: &str = "default";
const MAX_NODES: usize = 1000;
const COLUMNS: [&str; 7] = [
    "name", "block", "rack", "cpu", "labels", "taints", "hostname",
];

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        when(
            "a fleet[ {name}] of[ {count} block(s) of][ {count} rack(s) of] {count} node(s) with {amounts}[ on worker {name}]",
            "Simulated nodes for this scenario alone, with a Topology of blocks, racks and nodes and a ResourceFlavor, both of that name (`default` if none is given). The nodes are called `b1-r1-n1` and so on, with only the parts that the step names, after the name of the fleet if it has one.",
            |args| {
                let name = args.optional_text();
                let rows = grid(name.as_deref(), args)?;
                found(name, &rows, args)
            },
        ),
        when(
            "a fleet[ {name}] of these nodes[ on worker {name}]:",
            "The same from a table. Columns: name, block (`b1` by default), rack (`r1`; `none` leaves the label out), a column per resource, labels, taints, hostname (the name by default).",
            |args| {
                let (name, rows) = (args.optional_text(), args.table()?.rows(&COLUMNS)?);
                found(name, &rows, args)
            },
        ),
        when(
            "these nodes join the fleet[ {name}][ on worker {name}]:",
            "Columns as above.",
            |args| {
                let (name, worker) = (
                    args.optional_text().unwrap_or(DEFAULT.to_owned()),
                    args.worker()?,
                );
                args.require_created(kind::TOPOLOGY, &name)?;
                let nodes = nodes(&name, &args.table()?.rows(&COLUMNS)?, args)?;
                act(async move |world| {
                    register(world, world.cluster_of(worker.as_deref())?, nodes.clone()).await
                })
            },
        ),
        when(
            "the flavor {name} has[ {count} block(s) of][ {count} rack(s) of] {count} node(s) with {amounts}",
            "A fleet for a flavor that has its own Topology, in a whole cluster. The nodes get the flavor's labels and taints. A rack is a domain of the narrowest level above hosts, and a block one of the level above that.",
            for_flavor,
        ),
        when(
            "these topologies[ on worker {name}]:",
            "Topology objects. Columns: name, levels (widest first, each `block`, `rack`, `node` or a label).",
            |args| {
                let described = |row: &Row| {
                    let mut object = topology(
                        row.name(),
                        &row.list("levels")
                            .into_iter()
                            .map(level)
                            .collect::<Result<Vec<_>, _>>()?,
                    );
                    row.fill(&mut object, &[])?;
                    Ok((kind::TOPOLOGY, object))
                };
                let rows = args.table()?.rows(&["name", "levels"])?;
                create_all(
                    args.worker()?,
                    rows.iter()
                        .map(described)
                        .collect::<Result<Vec<_>, ParseError>>()?,
                    args,
                )
            },
        ),
    ]
}

fn topology(name: &str, levels: &[&str]) -> Value {
    json!({"metadata": {"name": name}, "spec": {"levels": Value::from_iter(levels.iter().map(|it| json!({"nodeLabel": it})))}})
}

/// Makes a flavor select the nodes of a fleet, and tolerate the taint that keeps other pods off them.
pub fn select_fleet(flavor: &mut Value, fleet: &str) {
    let toleration = json!({"key": label::FLEET, "operator": "Exists", "effect": "NoSchedule"});
    let tolerations = json!([items(&flavor["spec"]["tolerations"]), &[toleration]].concat());
    put(flavor, &["spec", "tolerations"], tolerations);
    put(flavor, &["spec", "nodeLabels", label::FLEET], json!(fleet));
}

/// Takes the numbers of blocks, racks and nodes and the amounts, and returns a row for each node.
fn grid(prefix: Option<&str>, args: &mut Args) -> Result<Vec<Row>, ParseError> {
    let counts = [
        args.optional(Args::count)?,
        args.optional(Args::count)?,
        Some(args.count()?),
    ];
    let [blocks, racks, nodes] = counts.map(|it| it.unwrap_or(1));
    let total = blocks.saturating_mul(racks).saturating_mul(nodes);
    if !(1..=MAX_NODES).contains(&total) {
        return Err(ParseError(format!(
            "a fleet has from 1 to {MAX_NODES} nodes"
        )));
    }
    let amounts = args.amounts()?;
    let row = |at: usize| {
        let parts = [
            ('b', at / nodes / racks),
            ('r', at / nodes % racks),
            ('n', at % nodes),
        ]
        .map(|(letter, at)| format!("{letter}{}", at + 1));
        let named = parts
            .iter()
            .zip(counts)
            .filter(|(_, count)| count.is_some())
            .map(|(part, _)| part.as_str());
        let name = Vec::from_iter(prefix.into_iter().chain(named)).join("-");
        let cells = [
            ("name", name),
            ("block", parts[0].clone()),
            ("rack", parts[1].clone()),
        ];
        Row::of(
            cells
                .map(|(column, cell)| (column.to_owned(), cell))
                .into_iter()
                .chain(amounts.clone()),
        )
    };
    Ok((0..total).map(row).collect())
}

fn nodes(fleet: &str, rows: &[Row], args: &mut Args) -> Result<Vec<Value>, ParseError> {
    args.needs.require(BackendFeature::Fleets);
    args.needs.kinds.extend([kind::TOPOLOGY, kind::FLAVOR]);
    let node = |row: &Row| {
        if args.require_created(kind::NODE, row.name()).is_ok() && args.needs.workers.is_empty() {
            return Err(ParseError(format!(
                "an earlier step creates the node `{}`",
                row.name()
            )));
        }
        let mut labels = table::labels(row.list("labels"))?;
        let places = [
            row.get("block").unwrap_or("b1"),
            row.get("rack").unwrap_or("r1"),
            row.get("hostname").unwrap_or(row.name()),
        ];
        for ((_, key), value) in LEVELS
            .iter()
            .zip(places)
            .filter(|(_, value)| *value != "none")
        {
            labels[key] = json!(value);
        }
        labels[label::FLEET] = json!(fleet);
        let capacity = Value::from_iter([("pods", "110")].into_iter().chain(row.resources(&[])?));
        let own = json!({"key": label::FLEET, "effect": "NoSchedule"});
        let taints = [items(&table::taints(row.list("taints"))?), &[own]].concat();
        let mut node = json!({"metadata": {"name": row.name(), "labels": labels}, "spec": {"taints": taints}, "status": {"capacity": capacity, "allocatable": capacity}});
        row.fill(&mut node, &[])?;
        args.writes(kind::NODE, &node);
        Ok(node)
    };
    rows.iter().map(node).collect()
}

fn found(name: Option<String>, rows: &[Row], args: &mut Args) -> Parsed {
    let (name, worker) = (name.unwrap_or(DEFAULT.to_owned()), args.worker()?);
    if args.require_created(kind::FLAVOR, &name).is_ok() && args.needs.workers.is_empty() {
        return Err(ParseError(format!(
            "an earlier step creates the flavor `{name}`; a fleet comes before the queues that use it"
        )));
    }
    let nodes = nodes(&name, rows, args)?;
    let mut flavor = json!({"metadata": {"name": name}, "spec": {"topologyName": name}});
    select_fleet(&mut flavor, &name);
    let objects = [
        (kind::TOPOLOGY, topology(&name, &LEVELS.map(|it| it.1))),
        (kind::FLAVOR, flavor),
    ];
    objects
        .iter()
        .for_each(|(kind, object)| args.writes(*kind, object));
    act(async move |world| {
        let scoped = world.cluster_of(worker.as_deref())?;
        register(world, scoped, nodes.clone()).await?;
        for (kind, object) in &objects {
            scoped.create(*kind, object.clone()).await?;
        }
        Ok(())
    })
}

fn for_flavor(args: &mut Args) -> Parsed {
    args.needs.own_cluster();
    let name = args.known(kind::FLAVOR)?;
    let nodes = nodes(&name, &grid(Some(&name), args)?, args)?;
    act(async move |world| {
        let scoped = world.main()?;
        let nodes = scoped.inspect(|view| {
            let flavor = view.get(kind::FLAVOR, &name)?;
            let levels = topology::levels(view.state, flavor)
                .ok_or(format!("the flavor {name} has no Topology"))?;
            scoped.cluster.leave_to_fleet(flavor);
            Ok(Vec::from_iter(
                nodes
                    .iter()
                    .map(|node| relabelled(node.clone(), flavor, &levels)),
            ))
        });
        register(world, scoped, nodes.map_err(StepError::NoVerdict)?).await
    })
}

/// Gives a node the labels of another Topology, and the labels and taints of its flavor.
fn relabelled(mut node: Value, flavor: &Value, levels: &[&str]) -> Value {
    let labels = &mut node["metadata"]["labels"];
    let [block, rack] = [0, 1].map(|at| labels[LEVELS[at].1].text().to_owned());
    let values = [format!("{block}-{rack}"), block]
        .into_iter()
        .chain(std::iter::repeat("all".to_owned()));
    for (level, value) in levels
        .iter()
        .rev()
        .filter(|it| **it != topology::HOSTNAME)
        .zip(values)
    {
        labels[level] = json!(value);
    }
    for (key, value) in flavor["spec"]["nodeLabels"]
        .as_object()
        .into_iter()
        .flatten()
    {
        labels[key] = value.clone();
    }
    node["spec"]["taints"] = json!(items(&flavor["spec"]["nodeTaints"]));
    node
}

/// Creates the nodes, and waits until Kubernetes has taken off the taint that every new node gets.
async fn register(
    world: &World,
    scoped: &ScenarioCluster,
    nodes: Vec<Value>,
) -> Result<(), StepError> {
    let create = async |mut node: Value| {
        let mut reported = fleet::reported_status(true, scoped.cluster.version());
        for field in ["nodeInfo", "conditions"] {
            node["status"][field] = reported[field].take();
        }
        let name = node.name().to_owned();
        scoped.ensure(kind::NODE, node).await.map(|()| name)
    };
    let names: Vec<_> = stream::iter(nodes)
        .map(create)
        .buffer_unordered(8)
        .try_collect()
        .await?;
    wait_for_taints(world, scoped, &names).await
}

/// Waits until the taints that Kubernetes derives are those of the nodes' present state.
pub async fn wait_for_taints(
    world: &World,
    scoped: &ScenarioCluster,
    names: &[String],
) -> Result<(), StepError> {
    scoped.catch_up().await?;
    let are_tainted = |view: &View| {
        names.iter().try_for_each(|name| {
            let node = view.get(kind::NODE, name)?;
            let has = |keys: &[&str]| {
                fleet::derived_taints(node).any(|it| keys.iter().any(|key| it.ends_with(key)))
            };
            let is_right = has(&["/not-ready", "/unreachable"]) != node.is("Ready")
                && has(&["/unschedulable"]) == (node["spec"]["unschedulable"] == true);
            is_right
                .then_some(())
                .ok_or(format!("{name} has {}", node["spec"]["taints"]))
        })
    };
    let waited = world
        .until(
            scoped,
            "Kubernetes taints the nodes by their state",
            are_tainted,
        )
        .await;
    waited.map_err(StepError::not_of_implementation)
}
