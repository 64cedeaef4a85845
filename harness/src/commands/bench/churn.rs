//! The churn load: Workloads of three sizes arrive, borrow, preempt and finish. The numbers are
//! those of the baseline in Kueue's own scheduler performance test.

use serde_json::json;

use super::{
    BenchError, Figures,
    arrivals::{self, Class, ms},
    objects::QUEUES,
    trial::Trial,
};

const NOMINAL_CPU: u32 = 20;
const BORROWING_LIMIT: u32 = 100;

#[rustfmt::skip]
pub static CLASSES: [Class; 3] = [
    Class { name: "small", per_queue: 350, arrives_every: ms(100), runs_for: ms(200), pods: 1, cpu: 1, priority: 50, topology: None },
    Class { name: "medium", per_queue: 100, arrives_every: ms(500), runs_for: ms(500), pods: 1, cpu: 5, priority: 100, topology: None },
    Class { name: "large", per_queue: 50, arrives_every: ms(1200), runs_for: ms(1000), pods: 1, cpu: 20, priority: 200, topology: None },
];

pub async fn measure(trial: &Trial<'_>) -> Result<Figures, BenchError> {
    let quota = json!({"nominalQuota": NOMINAL_CPU, "borrowingLimit": BORROWING_LIMIT});
    let preemption = json!({"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"});
    trial
        .create_queues(quota, json!({"preemption": preemption}))
        .await?;
    let cpu = f64::from(NOMINAL_CPU) * QUEUES as f64;
    arrivals::play(trial, &CLASSES, ("quota in use (more is better), %", cpu)).await
}
