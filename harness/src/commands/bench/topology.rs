//! The topology load: gangs of mixed sizes come and go on 1,000 nodes, and ask for more than these have.

use serde_json::{Value, json};

use super::{
    BenchError, Figures,
    arrivals::{self, Class, ms},
    objects::FLAVOR,
    trial::Trial,
};
use crate::{
    client::Write,
    nodes::fleet::{self, LEVELS},
};
use kueue_conformance_checks::{kind, topology::HOSTNAME};

const NODES: u32 = 1_000;
/// The largest gang needs this many.
const FEWEST_NODES: usize = 200;
/// Nodes in a rack, and racks in a block.
const FAN_OUT: usize = 10;
const NODE_CPU: u32 = 8;
const BLOCK: &str = LEVELS[0].1;
const RACK: &str = LEVELS[1].1;

#[rustfmt::skip]
static CLASSES: [Class; 4] = [
    Class { name: "small", per_queue: 30, arrives_every: ms(1000), runs_for: ms(5000), pods: 2, cpu: 1, priority: 50, topology: Some(("required", HOSTNAME)) },
    Class { name: "medium", per_queue: 20, arrives_every: ms(1500), runs_for: ms(5000), pods: 8, cpu: 4, priority: 50, topology: Some(("required", RACK)) },
    Class { name: "large", per_queue: 10, arrives_every: ms(3000), runs_for: ms(5000), pods: 32, cpu: 8, priority: 50, topology: Some(("required", BLOCK)) },
    Class { name: "huge", per_queue: 1, arrives_every: ms(0), runs_for: ms(5000), pods: 128, cpu: 8, priority: 50, topology: Some(("preferred", BLOCK)) },
];

pub async fn measure(trial: &Trial<'_>) -> Result<Figures, BenchError> {
    let count = trial.scaled(NODES).max(FEWEST_NODES);
    let nodes = || (0..count).map(|number| node(trial, number));
    trial.write_all(Write::Create, kind::NODE, nodes()).await?;
    // The controller that takes the first taint off a new node is stopped.
    let untainted = nodes().map(|it| json!({"metadata": it["metadata"], "spec": {"taints": null}}));
    trial
        .write_all(Write::MergePatch, kind::NODE, untainted)
        .await?;
    let levels = LEVELS.map(|(_, label)| json!({"nodeLabel": label}));
    let topology = json!({"metadata": {"name": FLAVOR}, "spec": {"levels": levels}});
    trial
        .api()
        .write(Write::Create, kind::TOPOLOGY, topology)
        .await?;
    let flavor = json!({"metadata": {"name": FLAVOR}, "spec": {"topologyName": FLAVOR, "nodeLabels": {"pool": FLAVOR}}});
    trial
        .api()
        .write(Write::Create, kind::FLAVOR, flavor)
        .await?;
    let cpu = f64::from(NODE_CPU) * count as f64;
    // Kueue offers freed room only within a cohort, so the last gangs of another could wait for ever.
    let settings = json!({"cohortName": "all"});
    trial
        .create_queues(json!({"nominalQuota": cpu.to_string()}), settings)
        .await?;
    arrivals::play(trial, &CLASSES, ("fleet in use (more is better), %", cpu)).await
}

fn node(trial: &Trial<'_>, number: usize) -> Value {
    let (name, rack) = (format!("host-{number}"), number / FAN_OUT);
    let labels = json!({"pool": FLAVOR, BLOCK: format!("b{}", rack / FAN_OUT), RACK: format!("r{rack}"), HOSTNAME: name});
    let mut status = fleet::reported_status(true, trial.cluster.version());
    status["capacity"] = json!({"cpu": NODE_CPU.to_string(), "pods": "110"});
    json!({"metadata": {"name": name, "labels": labels}, "status": status})
}
