//! Helpers for the scheduler's tests, including a caller that carries out its decisions.

mod cases;
mod closed_loop;
mod fairness;
mod local_usage;
mod placement_search;
mod properties;
mod slices;
mod topology;

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use crate::{Key, ReclaimPolicy, WithinQueuePolicy, *};

fn cpu(flavor: &str) -> FlavorResource {
    FlavorResource {
        flavor: flavor.into(),
        resource: "cpu".into(),
    }
}

fn key(name: &str) -> Key {
    Key::new("test", name)
}

/// An active queue with CPU quota in the given flavors.
fn queue(cohort: Option<&str>, quotas: &[(&str, Amount)]) -> QueueSpec {
    let nominal = quotas.iter().map(|&(flavor, nominal)| {
        (
            cpu(flavor),
            Quota {
                nominal,
                ..Quota::default()
            },
        )
    });
    QueueSpec {
        member: Member {
            parent: cohort.map(Name::from),
            quotas: nominal.collect(),
            weight: 1.0,
        },
        groups: vec![Group {
            resources: vec!["cpu".into()],
            flavors: quotas
                .iter()
                .map(|(flavor, _)| Name::from(*flavor))
                .collect(),
        }],
        active: true,
        ..QueueSpec::default()
    }
}

fn member(nominal: Amount) -> QueueSpec {
    queue(Some("all"), &[("f1", nominal)])
}

fn reclaiming(mut spec: QueueSpec) -> QueueSpec {
    spec.preemption.reclaim_within_cohort = ReclaimPolicy::Any;
    spec
}

fn preempting(mut spec: QueueSpec) -> QueueSpec {
    spec.preemption.within_cluster_queue = WithinQueuePolicy::LowerPriority;
    spec
}

fn pods(count: i32, each: Amount) -> PodSetRequests {
    PodSetRequests {
        name: "main".into(),
        count,
        per_pod: vec![("cpu".into(), each)],
        on_node: vec![("cpu".into(), each)],
        ..PodSetRequests::default()
    }
}

/// A scheduler, and a caller that carries out its verdicts.
#[derive(Default)]
struct Cluster {
    scheduler: Scheduler,
    submitted: BTreeMap<Key, Waiting>,
    holding: BTreeMap<Key, Holding>,
    clock: i64,
    /// Whether to requeue a target whose reservation is only assumed, as the controller's cache
    /// does.
    requeues_assumed: bool,
}

impl Cluster {
    fn new(
        settings: Settings,
        queues: impl IntoIterator<Item = (impl Into<Name>, QueueSpec)>,
    ) -> Self {
        let mut scheduler = Scheduler::new(settings);
        for flavor in ["f1", "f2"] {
            scheduler.set_flavor(&flavor.into(), Some(Flavor::default()));
        }
        for (name, spec) in queues {
            scheduler.set_queue(&name.into(), Some(spec));
        }
        Self {
            scheduler,
            ..Self::default()
        }
    }

    fn enqueue(&mut self, name: &str, queue: &str, priority: i32, pod_set: PodSetRequests) {
        self.enqueue_all(name, queue, priority, vec![pod_set]);
    }

    fn enqueue_all(
        &mut self,
        name: &str,
        queue: &str,
        priority: i32,
        pod_sets: Vec<PodSetRequests>,
    ) {
        self.clock += 1;
        let rank = Rank {
            priority: Reverse(priority),
            queued_at: self.clock,
            arrival: self.clock as u64,
        };
        let waiting = Waiting {
            queue: queue.into(),
            rank,
            requests: Arc::new(WorkloadRequests {
                priority,
                pod_sets,
                ..WorkloadRequests::default()
            }),
        };
        self.submitted.insert(key(name), waiting.clone());
        self.scheduler
            .update(&key(name), Some(WorkloadState::Waiting(waiting)));
    }

    fn submit(&mut self, name: &str, queue: &str, priority: i32, amount: Amount) {
        self.enqueue(name, queue, priority, pods(1, amount));
        self.write_reservations();
    }

    fn write_reservations(&mut self) {
        let mut updated = self.scheduler.run(self.clock);
        while let Some(key) = updated.iter().find(|key| {
            self.requeues_assumed
                && self.scheduler.is_assumed(key)
                && self.scheduler.preempted(key).is_some()
        }) {
            self.scheduler.forget_workload(key);
            (self.scheduler).update(
                key,
                Some(WorkloadState::Waiting(self.submitted[key].clone())),
            );
            updated.extend(self.scheduler.run(self.clock));
        }
        for key in updated {
            let Some(Decision::Reserve(reservation)) = self.scheduler.decision(&key) else {
                continue;
            };
            let amounts = reservation
                .pod_sets
                .iter()
                .flat_map(|pod_set| &pod_set.amounts);
            let holding = Holding {
                queue: reservation.queue.clone(),
                rank: self.submitted[&key].rank,
                usage: amounts
                    .map(|(flavor_resource, amount)| (flavor_resource, *amount))
                    .collect(),
                reserved_at: self.clock,
                evicted: false,
                starting: true,
                placed: topology::placed(reservation, &self.submitted[&key].requests),
                local_queue: self.submitted[&key].requests.local_queue.clone(),
                admitted: false,
            };
            self.holding.insert(key.clone(), holding.clone());
            self.scheduler
                .update(&key, Some(WorkloadState::Holding(holding)));
        }
    }

    fn finish(&mut self, name: &str) {
        self.submitted.remove(&key(name));
        self.holding.remove(&key(name));
        self.scheduler.update(&key(name), None);
        self.write_reservations();
    }

    fn targets(&self) -> Vec<(String, PreemptionReason)> {
        self.holding
            .keys()
            .filter_map(|key| Some((key.name.to_string(), self.scheduler.preempted(key)?.reason)))
            .collect()
    }

    fn requeue(&mut self, name: &str) {
        self.holding.remove(&key(name));
        self.scheduler.update(
            &key(name),
            Some(WorkloadState::Waiting(self.submitted[&key(name)].clone())),
        );
        self.write_reservations();
    }

    /// Requeues targets until there are none, and returns their names.
    fn evict_all_targets(&mut self) -> Vec<String> {
        let mut stopped = Vec::new();
        while let Some((target, _)) = self.targets().pop() {
            assert!(stopped.len() < 100, "{}", self.describe());
            self.requeue(&target);
            stopped.push(target);
        }
        stopped
    }

    fn describe(&self) -> String {
        let describe = |(key, submitted): (&Key, &Waiting)| {
            let state = match (
                self.scheduler.preempted(key),
                self.holding.contains_key(key),
            ) {
                (Some(order), _) => format!("is preempted by {}", order.by.name),
                (None, true) => "runs".to_owned(),
                (None, false) => "waits".to_owned(),
            };
            let (priority, amount) = (
                submitted.requests.priority,
                submitted.requests.pod_sets[0].per_pod[0].1,
            );
            format!(
                "{} ({}, priority {priority}, {amount} cpu) {state}",
                key.name, submitted.queue
            )
        };
        self.submitted
            .iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join("; ")
    }

    fn running(&self) -> Vec<&str> {
        self.holding.keys().map(|key| &*key.name).collect()
    }
}
