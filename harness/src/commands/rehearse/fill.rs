//! Generates Jobs that use all of a queue's quota, that borrow, and that wait behind those.

use std::collections::{HashMap, VecDeque};

use serde_json::{Map, Value, json};

use super::{
    cohorts::{self, Amounts, Cohorts},
    setup::Setup,
};
use crate::world::operators;
use kueue_conformance_checks::{JobKind, Object, items, kind, label, put, quantity::Quantity};

/// Starts the name of every object that a rehearsal adds.
pub const PREFIX: &str = "rehearsal-";
/// The class of the Jobs that borrow, so that a lender may take its quota back under any policy.
pub const LOW_PRIORITY: &str = "rehearsal-low";

/// Generates the Jobs of one ClusterQueue.
pub struct Filler<'a> {
    number: usize,
    /// The round in which it borrows. In the other round it lends.
    pub round: usize,
    /// Those that can admit come first.
    local_queues: Vec<&'a Value>,
    open_queues: usize,
    /// One pod template for each flavor in which the queue has quota, requesting all of that quota.
    pods: Vec<Value>,
    /// One pod template for each flavor that it can borrow.
    borrowers: Vec<Value>,
    made: usize,
    /// The key and pod template of each submitted Job, oldest first.
    submitted: VecDeque<(String, Value)>,
}

pub fn fillers(setup: &Setup) -> Vec<Filler<'_>> {
    let cohorts = Cohorts::new(setup.all(kind::COHORT));
    let queues = setup.all(kind::CLUSTER_QUEUE);
    let mut locals = HashMap::<_, Vec<_>>::new();
    for local in setup.all(kind::LOCAL_QUEUE) {
        locals
            .entry(local["spec"]["clusterQueue"].text())
            .or_default()
            .push(local);
    }
    let (mut fillers, mut members) = (Vec::new(), HashMap::<_, usize>::new());
    for (queue, number) in queues.iter().zip(1..) {
        let (mut local_queues, pods) = (
            locals.remove(queue.name()).unwrap_or_default(),
            own_pods(setup, queue),
        );
        if local_queues.is_empty() || pods.is_empty() {
            continue;
        }
        local_queues.sort_by_cached_key(|local| !setup.is_open(queue, local));
        let round = cohorts.root_of(queue).map_or(0, |root| {
            let count = members.entry(root).or_default();
            *count += 1;
            (*count - 1) % 2
        });
        let filler = Filler {
            open_queues: local_queues.partition_point(|local| setup.is_open(queue, local)),
            borrowers: Vec::new(),
            submitted: VecDeque::new(),
            made: 0,
            number,
            round,
            local_queues,
            pods,
        };
        fillers.push((queue, filler));
    }
    for round in 0..2 {
        let rounds: HashMap<_, _> = fillers
            .iter()
            .map(|(queue, it)| (queue.name(), it.round))
            .collect();
        let (busy, idle): (Vec<_>, Vec<_>) = queues
            .iter()
            .partition(|it| rounds.get(it.name()) == Some(&round));
        let available = cohorts.available(&idle, &busy);
        for (queue, filler) in fillers.iter_mut().filter(|(_, it)| it.round == round) {
            let count = cohorts.root_of(queue).and_then(|root| members.get(root));
            let rivals = count.map_or(1, |count| (count + 1 - round) / 2) as i64;
            let all = available
                .get(queue["spec"]["cohortName"].text())
                .into_iter()
                .flatten();
            let share = all
                .map(|(key, amount)| (*key, amount.share(1, rivals)))
                .collect();
            filler.borrowers = pods_for(
                setup,
                queue,
                &cohorts::limited(share, queue, "borrowingLimit"),
            );
        }
    }
    fillers.into_iter().map(|(_, filler)| filler).collect()
}

impl Filler<'_> {
    /// Jobs that together fill the nominal quota.
    pub fn running(&mut self) -> Vec<Value> {
        self.jobs(self.pods.clone(), self.open_queues)
    }

    /// Jobs that take this queue's part of what the idle members of its cohort lend.
    pub fn borrowing(&mut self) -> Vec<Value> {
        let mut jobs = self.jobs(self.borrowers.clone(), self.open_queues);
        for job in &mut jobs {
            put(
                job,
                &["metadata", "labels", label::PRIORITY_CLASS],
                json!(LOW_PRIORITY),
            );
        }
        jobs
    }

    pub fn can_borrow(&self) -> bool {
        !self.borrowers.is_empty()
    }

    /// A Job with a PriorityClass or WorkloadPriorityClass.
    pub fn with_class(&mut self, class: &Value) -> Vec<Value> {
        let path: &[&str] = match class["kind"] == kind::PRIORITY_CLASS.name {
            true => &["spec", "template", "spec", "priorityClassName"],
            false => &["metadata", "labels", label::PRIORITY_CLASS],
        };
        let mut jobs = self.jobs(
            self.pods.iter().take(1).cloned().collect(),
            self.open_queues,
        );
        for job in &mut jobs {
            put(job, path, json!(class.name()));
        }
        jobs
    }

    /// A job of a custom kind that takes as little quota as it can, after what it refers to.
    pub fn sample(&self, job_kind: &JobKind) -> Option<Vec<Value>> {
        let (queue, mut pod) = (self.local_queues.first()?, self.pods.first()?.clone());
        let resources = pod.pointer_mut("/spec/containers/0/resources")?;
        let asked = resources["requests"].as_object()?;
        let resource = ["cpu", "memory"]
            .into_iter()
            .find(|it| asked.contains_key(*it))
            .or(asked.keys().next().map(String::as_str))?;
        let least = json!({resource: if resource == "cpu" { "1m" } else { "1" }});
        *resources = json!({"requests": least, "limits": least});
        let key = queue
            .sibling(&format!("{PREFIX}{}", job_kind.kind.name.to_lowercase()))
            .into_owned();
        let objects = operators::sample(job_kind, &key, 2, [pod.clone(), pod]).ok()?;
        let mut objects = Vec::from_iter(objects.into_iter().map(|(_, object)| object));
        put(
            objects.last_mut()?,
            &["metadata", "labels", label::QUEUE],
            json!(queue.name()),
        );
        Some(objects)
    }

    /// Further Jobs: one for each LocalQueue, and at least two.
    pub fn waiting(&mut self) -> Vec<Value> {
        let count = self.local_queues.len();
        self.jobs(
            self.pods
                .iter()
                .cycle()
                .take(count.max(2))
                .cloned()
                .collect(),
            count,
        )
    }

    /// The key of the oldest Job, and a Job of the same size to replace it.
    pub fn replace_oldest(&mut self) -> Option<(String, Vec<Value>)> {
        let (oldest, pod) = self.submitted.pop_front()?;
        Some((oldest, self.jobs(vec![pod], self.open_queues)))
    }

    /// The keys of all Jobs so far, which the caller deletes.
    pub fn take_all(&mut self) -> impl Iterator<Item = String> + '_ {
        self.submitted.drain(..).map(|(key, _)| key)
    }

    /// The Jobs go to the first `queues` LocalQueues in turn.
    fn jobs(&mut self, pods: Vec<Value>, queues: usize) -> Vec<Value> {
        let job = |pod: Value| {
            let queue = self.local_queues[self.made % queues.max(1)];
            self.made += 1;
            let name = format!("{PREFIX}{}-{}", self.number, self.made);
            let job = json!({
                "kind": kind::JOB.name,
                "metadata": {"name": name, "namespace": queue.namespace(), "labels": {label::QUEUE: queue.name()}},
                "spec": {"suspend": true, "backoffLimit": 1000, "template": pod},
            });
            self.submitted.push_back((job.key().into_owned(), pod));
            job
        };
        pods.into_iter().map(job).collect()
    }
}

/// A ClusterQueue without quota gets one small pod, which has to borrow.
fn own_pods(setup: &Setup, queue: &Value) -> Vec<Value> {
    let mut pods = pods_for(setup, queue, &cohorts::nominal(queue));
    if pods.is_empty() {
        let small = cohorts::quotas(queue).map(|(key, _)| (key, Quantity::ONE));
        pods.extend(pods_for(setup, queue, &small.collect()).into_iter().take(1));
    }
    pods
}

/// One pod template for each of the queue's flavors that has an amount.
fn pods_for(setup: &Setup, queue: &Value, amounts: &Amounts) -> Vec<Value> {
    let groups = items(&queue["spec"]["resourceGroups"]).iter();
    let flavors = groups.flat_map(|group| items(&group["flavors"]));
    flavors
        .filter_map(|flavor| pod(setup, flavor, amounts))
        .collect()
}

fn pod(setup: &Setup, listed: &Value, amounts: &Amounts) -> Option<Value> {
    let flavor = listed["name"].text();
    let request = |resource: &Value| {
        let name = resource["name"].text();
        let amount = amounts.get(&(flavor, name))?.rounded_down(name);
        (amount > Quantity::ZERO).then(|| (name.to_owned(), json!(amount.to_string())))
    };
    let mut requests: Map<_, _> = items(&listed["resources"])
        .iter()
        .filter_map(request)
        .collect();
    // Kubernetes takes huge pages only beside one of these two.
    let has_basics = requests.contains_key("cpu") || requests.contains_key("memory");
    requests.retain(|name, _| {
        ["cpu", "memory", "ephemeral-storage"].contains(&name.as_str())
            || name.contains('/')
            || (has_basics && name.starts_with("hugepages-"))
    });
    let spec = &setup.get(kind::FLAVOR, flavor).unwrap_or(&Value::Null)["spec"];
    let tolerate = |taint: &Value| json!({"key": taint["key"], "value": taint["value"], "effect": taint["effect"]});
    let resources = json!({"requests": requests, "limits": requests});
    (!requests.is_empty()).then(|| {
        let mut template = json!({"spec": {
            "restartPolicy": "Never",
            "nodeSelector": spec["nodeLabels"],
            "tolerations": Value::from_iter(items(&spec["nodeTaints"]).iter().map(tolerate)),
            "containers": [{"name": "main", "image": "none", "resources": resources}],
        }});
        // A pod that asks for nothing would pass over this flavor if its queue has others.
        if spec["topologyName"].is_string() {
            template["metadata"] =
                json!({"annotations": {"kueue.x-k8s.io/podset-unconstrained-topology": "true"}});
        }
        template
    })
}
