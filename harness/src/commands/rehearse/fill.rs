//! Generates Jobs that use all of a queue's quota, and more that wait behind them.

use std::collections::VecDeque;

use serde_json::{Map, Value, json};

use super::setup::Setup;
use kueue_conformance_checks::{MAX_COHORT_DEPTH, Object, items, kind, label, quantity::Quantity};

/// Generates the Jobs of one ClusterQueue.
pub struct Filler {
    number: usize,
    local_queues: Vec<String>,
    /// One pod spec for each flavor in which the queue has quota, requesting all of that quota.
    pods: Vec<Value>,
    /// Pod specs that request the quota of the queue's cohorts. Only a cohort's first queue has
    /// them.
    borrowers: Vec<Value>,
    made: usize,
    /// The name and pod spec of each submitted Job, oldest first.
    submitted: VecDeque<(String, Value)>,
}

pub fn fillers(setup: &Setup) -> Vec<Filler> {
    let mut shared = Vec::new();
    let filler = |(queue, number): (&Value, usize)| {
        let locals = setup.all(kind::LOCAL_QUEUE).iter();
        let locals = locals.filter(|local| local["spec"]["clusterQueue"] == queue.name());
        let mut borrowers = Vec::new();
        let mut parent = &queue["spec"]["cohortName"];
        for _ in 0..MAX_COHORT_DEPTH {
            let Some(cohort) = setup.get(kind::COHORT, parent.text()) else {
                break;
            };
            if !shared.contains(&cohort.name()) {
                shared.push(cohort.name());
                borrowers.extend(pods(setup, cohort));
            }
            parent = &cohort["spec"]["parentName"];
        }
        Filler {
            local_queues: locals.map(|local| local.name().to_owned()).collect(),
            pods: pods(setup, queue),
            submitted: VecDeque::new(),
            made: 0,
            borrowers,
            number,
        }
    };
    let queues = setup.all(kind::CLUSTER_QUEUE).iter().zip(1..);
    queues
        .map(filler)
        .filter(|it| !it.pods.is_empty())
        .collect()
}

impl Filler {
    /// Returns Jobs that together fill the nominal quota.
    pub fn running(&mut self) -> Vec<Value> {
        self.jobs(self.pods.clone())
    }

    /// Returns further Jobs: one for each LocalQueue and at least two, after any that borrow from a
    /// cohort.
    pub fn waiting(&mut self) -> Vec<Value> {
        let count = self.local_queues.len().max(2);
        let more = self.pods.iter().cycle().take(count);
        self.jobs(self.borrowers.iter().chain(more).cloned().collect())
    }

    /// Returns the name of the oldest Job, and a Job of the same size to replace it.
    pub fn replace_oldest(&mut self) -> Option<(String, Vec<Value>)> {
        let (oldest, pod) = self.submitted.pop_front()?;
        Some((oldest, self.jobs(vec![pod])))
    }

    fn jobs(&mut self, pods: Vec<Value>) -> Vec<Value> {
        let job = |pod: Value| {
            let queue = self.local_queues.iter().cycle().nth(self.made);
            self.made += 1;
            let name = format!("rehearsal-{}-{}", self.number, self.made);
            self.submitted.push_back((name.clone(), pod.clone()));
            json!({
                "kind": kind::JOB.name,
                "metadata": {"name": name, "labels": {label::QUEUE: queue}},
                "spec": {"suspend": true, "backoffLimit": 1000, "template": {"spec": pod}},
            })
        };
        pods.into_iter().map(job).collect()
    }
}

/// Returns pod specs that fill the quota of a ClusterQueue or Cohort. A ClusterQueue without quota
/// gets one small pod, which has to borrow.
fn pods(setup: &Setup, holder: &Value) -> Vec<Value> {
    let groups = items(&holder["spec"]["resourceGroups"]).iter();
    let flavors: Vec<_> = groups.flat_map(|group| items(&group["flavors"])).collect();
    let nominal = |resource: &Value| {
        let quota = &resource["nominalQuota"];
        (Quantity::of(quota)? > Quantity::ZERO).then(|| quota.clone())
    };
    let full: Vec<_> = (flavors.iter())
        .filter_map(|flavor| pod(setup, flavor, nominal))
        .collect();
    if !full.is_empty() || holder["kind"] == kind::COHORT.name {
        return full;
    }
    let small = |flavor: &&Value| pod(setup, flavor, |_| Some(json!("1")));
    flavors.iter().find_map(small).into_iter().collect()
}

fn pod(setup: &Setup, listed: &Value, amount: impl Fn(&Value) -> Option<Value>) -> Option<Value> {
    let can_be_asked_for = |resource: &&Value| {
        let name = resource["name"].text();
        ["cpu", "memory", "ephemeral-storage"].contains(&name) || name.contains('/')
    };
    let amounts: Map<_, _> = items(&listed["resources"])
        .iter()
        .filter(can_be_asked_for)
        .filter_map(|resource| Some((resource["name"].text().to_owned(), amount(resource)?)))
        .collect();
    let flavor = setup.get(kind::FLAVOR, listed["name"].text());
    let spec = &flavor.unwrap_or(&Value::Null)["spec"];
    let tolerate = |taint: &Value| json!({"key": taint["key"], "value": taint["value"], "effect": taint["effect"]});
    let resources = json!({"requests": amounts, "limits": amounts});
    (!amounts.is_empty()).then(|| {
        json!({
            "restartPolicy": "Never",
            "nodeSelector": spec["nodeLabels"],
            "tolerations": Value::from_iter(items(&spec["nodeTaints"]).iter().map(tolerate)),
            "containers": [{"name": "main", "image": "none", "resources": resources}],
        })
    })
}
