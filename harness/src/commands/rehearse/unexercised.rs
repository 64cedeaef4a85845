//! Finds what the recorded history of a rehearsal shows no use of.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::{
    cohorts::{Cohorts, quotas},
    fill::PREFIX,
    setup::Gap,
};
use crate::world::View;
use kueue_conformance_checks::{Kind, Object, items, kind, quantity::Quantity};

pub fn unexercised(view: &View) -> BTreeSet<Gap> {
    let mut gaps = of_cluster_queues(view);
    let mut add = |object: &Value, reason: &str| gaps.insert(Gap::of(object, reason));
    let queue_of = |workload: &Value| {
        workload
            .sibling(workload["spec"]["queueName"].text())
            .into_owned()
    };
    let sent_to: BTreeSet<_> = versions(view, kind::WORKLOAD).map(queue_of).collect();
    for local in view.state.all(kind::LOCAL_QUEUE) {
        if !sent_to.contains(&*local.key()) {
            add(local, "no Job was sent to it");
        } else if !matches!(local["spec"]["stopPolicy"].text(), "" | "None") {
            add(local, "no Job ran in it, since it is stopped");
        }
    }
    let assigned: BTreeSet<_> = admitted(view)
        .flat_map(grants)
        .map(|(flavor, _)| flavor)
        .collect();
    for flavor in view
        .state
        .all(kind::FLAVOR)
        .filter(|it| !assigned.contains(it.name()))
    {
        add(flavor, "no Job ran on it");
    }
    let checks = admitted(view).flat_map(|workload| items(&workload["status"]["admissionChecks"]));
    let asked: BTreeSet<_> = checks.map(|check| check["name"].text()).collect();
    for check in view
        .state
        .all(kind::ADMISSION_CHECK)
        .filter(|it| !asked.contains(it.name()))
    {
        add(check, "no Job passed it");
    }
    let running = versions(view, kind::POD).filter(|pod| pod.is_running());
    let started: BTreeSet<_> = running
        .flat_map(|pod| pod.owners().iter().map(|owner| owner["uid"].text()))
        .collect();
    let given = view
        .state
        .all(kind::JOB)
        .filter(|job| !job.name().starts_with(PREFIX));
    for job in given.filter(|job| !started.contains(job.uid())) {
        add(job, "no pod of it ran");
    }
    let admitted: BTreeSet<_> = admitted(view)
        .flat_map(Object::owners)
        .map(|it| it["uid"].text())
        .collect();
    let custom = view
        .state
        .jobs()
        .filter(|(kind, job)| kind.operator.is_some() && job.owners().is_empty());
    for (_, job) in custom.filter(|(_, job)| !admitted.contains(job.uid())) {
        add(job, "it was never admitted");
    }
    gaps
}

fn versions<'a>(view: &'a View, kind: Kind) -> impl Iterator<Item = &'a Value> {
    let of_kind = view.past.iter().filter(move |entry| entry.kind == kind);
    of_kind.map(|entry| &*entry.object)
}

fn admitted<'a>(view: &'a View) -> impl Iterator<Item = &'a Value> {
    versions(view, kind::WORKLOAD).filter(|workload| workload.is("Admitted"))
}

fn admitting_queue(workload: &Value) -> &str {
    workload["status"]["admission"]["clusterQueue"].text()
}

/// Each flavor and resource that a Workload was assigned.
fn grants(workload: &Value) -> impl Iterator<Item = (&str, &str)> {
    let sets = items(&workload["status"]["admission"]["podSetAssignments"]).iter();
    let flavors = sets.flat_map(|set| set["flavors"].as_object().into_iter().flatten());
    flavors.map(|(resource, flavor)| (flavor.text(), resource.as_str()))
}

fn of_cluster_queues(view: &View) -> BTreeSet<Gap> {
    let mut granted = HashMap::<_, BTreeSet<_>>::new();
    for workload in admitted(view) {
        granted
            .entry(admitting_queue(workload))
            .or_default()
            .extend(grants(workload));
    }
    let borrowers: BTreeSet<_> = versions(view, kind::CLUSTER_QUEUE)
        .filter(|it| borrows(it))
        .map(Object::name)
        .collect();
    let reclaimers = reclaimers(view);
    let mut gaps = BTreeSet::new();
    for queue in view.state.all(kind::CLUSTER_QUEUE) {
        let (spec, mut add) = (&queue["spec"], |reason: &str| {
            gaps.insert(Gap::of(queue, reason))
        });
        let Some(granted) = granted.get(queue.name()) else {
            let why = match queue.condition("Active").filter(|_| !queue.is("Active")) {
                Some(inactive) => format!(": {}", inactive["message"].text()),
                None if spec["namespaceSelector"].is_null() => {
                    ": it has no namespaceSelector, so it can only lend".to_owned()
                }
                None => String::new(),
            };
            add(&format!("no Job ran in it{why}"));
            continue;
        };
        if queue["status"]["pendingWorkloads"].number() == 0 {
            add("no Job waited in it");
        }
        let mut unused = BTreeMap::<_, Vec<_>>::new();
        for ((flavor, resource), _) in quotas(queue).filter(|(key, _)| !granted.contains(key)) {
            unused.entry(flavor).or_default().push(resource);
        }
        for (flavor, resources) in unused {
            add(&format!(
                "no Job was granted its {} of the flavor {flavor}",
                resources.join(", ")
            ));
        }
        if !spec["cohortName"].text().is_empty() {
            if !borrowers.contains(queue.name()) {
                add("it never borrowed");
            }
            let may_reclaim = !matches!(
                spec["preemption"]["reclaimWithinCohort"].text(),
                "" | "Never"
            );
            if may_reclaim && !reclaimers.contains(queue.name()) {
                add("it never reclaimed");
            }
        }
    }
    gaps
}

fn borrows(queue: &Value) -> bool {
    let flavors = items(&queue["status"]["flavorsUsage"]).iter();
    let mut resources = flavors.flat_map(|flavor| items(&flavor["resources"]));
    resources.any(|it| Quantity::of(&it["borrowed"]) > Some(Quantity::ZERO))
}

/// The queues with a Workload that waited through a preemption elsewhere in its cohort tree, and
/// then got quota.
fn reclaimers<'a>(view: &'a View) -> BTreeSet<&'a str> {
    let cohorts = Cohorts::new(view.state.all(kind::COHORT));
    let queues = view.state.all(kind::CLUSTER_QUEUE);
    let roots: HashMap<_, _> = queues
        .map(|queue| (queue.name(), cohorts.root_of(queue)))
        .collect();
    let (mut waiting_since, mut preemptions, mut found) =
        (HashMap::new(), Vec::new(), BTreeSet::new());
    for entry in view
        .past
        .iter()
        .filter(|entry| entry.kind == kind::WORKLOAD)
    {
        let workload = &*entry.object;
        let queue = admitting_queue(workload);
        let evicted = workload
            .condition("Evicted")
            .filter(|_| workload.is("Evicted"));
        if queue.is_empty() {
            waiting_since
                .entry(workload.uid())
                .or_insert(preemptions.len());
        } else if evicted.is_some_and(|it| it["reason"] == "Preempted") {
            preemptions.push(queue);
        } else if let Some(since) = waiting_since.remove(workload.uid())
            && preemptions[since..]
                .iter()
                .any(|other| *other != queue && roots.get(other) == roots.get(queue))
        {
            found.insert(queue);
        }
    }
    found
}
