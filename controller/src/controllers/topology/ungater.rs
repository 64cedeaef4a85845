//! Sends each gated pod to a domain of its pod set's assignment, and fails those that were sent to a
//! node where they cannot start.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use kueue_conformance_scheduler::{Name, TopologyAssignment};
use serde_json::json;

use super::AssignedNodes;
use crate::{
    api::{
        PodSet, StringMap, TopologyRequest,
        conditions::api_time,
        names,
        nodes::{AnyPod, PodSetMember},
    },
    integrations::JobPatch,
    runtime::Event,
};

const STUCK: &str = "The pod cannot be scheduled on the node that it was assigned to";

/// A write to a pod, and the event that announces it.
pub type PodWrite = (Arc<AnyPod>, JobPatch, Option<Event>);

/// A pod that has not ended.
struct Ranked<'a> {
    pod: &'a Arc<AnyPod>,
    member: &'a PodSetMember,
    rank: Option<i64>,
}

impl AssignedNodes<'_> {
    pub fn pod_writes(&self) -> Vec<PodWrite> {
        let of_pod_set = |pod_set: &PodSet| {
            let assigned = self.pod_sets.iter().find(|it| it.name == pod_set.name)?;
            let assignment = assigned.topology_assignment.as_ref()?.decode();
            Some(self.writes_for(&assignment, &self.ranked(pod_set)))
        };
        self.workload
            .spec
            .pod_sets
            .iter()
            .filter_map(of_pod_set)
            .flatten()
            .collect()
    }

    /// The pod set's pods in the order of their ranks.
    fn ranked(&self, pod_set: &PodSet) -> Vec<Ranked<'_>> {
        let request = pod_set
            .topology_request
            .as_deref()
            .cloned()
            .unwrap_or_default();
        let own = || self.members().filter(|(_, it)| it.pod_set == pod_set.name);
        // Some operators number a group's workers after its leader, and some from 0.
        let is_leader = |it: &&PodSet| {
            let group = it
                .topology_request
                .as_ref()
                .and_then(|it| it.pod_set_group_name.as_ref());
            it.count < pod_set.count
                && group.is_some()
                && group == request.pod_set_group_name.as_ref()
        };
        let leaders = self.workload.spec.pod_sets.iter().filter(is_leader);
        let leaders = match own().any(|(_, it)| index(it, &request, pod_set.count) == Some(0)) {
            true => 0,
            false => leaders.map(|it| i64::from(it.count)).sum(),
        };
        let mut pods = Vec::from_iter(own().filter(|(pod, _)| !pod.has_ended).map(
            |(pod, member)| {
                let offset = number(member, names::POD_INDEX_OFFSET_ANNOTATION).unwrap_or(leaders);
                let rank = index(member, &request, pod_set.count).map(|it| it - offset);
                Ranked { pod, member, rank }
            },
        ));
        pods.sort_by_key(|it| it.rank);
        pods
    }

    fn writes_for(&self, assignment: &TopologyAssignment, pods: &[Ranked]) -> Vec<PodWrite> {
        let TopologyAssignment { levels, domains } = assignment;
        let by_values: HashMap<_, _> = (domains.iter().enumerate())
            .map(|(at, it)| (Vec::from_iter(it.0.iter().map(|it| &**it)), at))
            .collect();
        let mut places = Places::new(domains, |values| {
            !assignment.names_hosts() || values.iter().all(|it| self.is_usable(it))
        });
        let (mut writes, mut gated, mut follows_ranks) = (Vec::new(), Vec::new(), true);
        for ranked @ Ranked { pod, member, rank } in pods {
            if member.has_gate(names::TOPOLOGY_GATE) {
                gated.extend(
                    Some(ranked).filter(|_| {
                        !pod.is_terminating() && !member.has_gate(names::ADMISSION_GATE)
                    }),
                );
                continue;
            }
            let selected = levels
                .iter()
                .map(|it| member.node_selector.get(it).map(String::as_str));
            let Some(values) = selected.collect::<Option<Vec<_>>>() else {
                continue;
            };
            let domain = by_values.get(&values).copied();
            domain.iter().for_each(|at| places.free[*at] -= 1);
            follows_ranks &=
                pod.is_terminating() || (domain.is_some() && domain == places.of_rank(*rank));
            let is_stuck = assignment.names_hosts()
                && (domain.is_none() || values.iter().any(|it| self.has_failed(it)));
            if is_stuck && pod.node_name.is_empty() && !pod.is_terminating() {
                writes.push((
                    (*pod).clone(),
                    fail(member),
                    Some(Event::normal("PodTerminatedByKueue", STUCK)),
                ));
            }
        }
        let ranks = Vec::from_iter(gated.iter().map(|it| it.rank.filter(|_| follows_ranks)));
        for (Ranked { pod, member, .. }, at) in gated.into_iter().zip(places.give(&ranks)) {
            writes.extend(
                at.map(|at| ((*pod).clone(), ungate(member, levels, &domains[at].0), None)),
            );
        }
        writes
    }
}

/// The domains of an assignment, by position.
struct Places {
    /// How many more pods each domain takes.
    free: Vec<i64>,
    is_usable: Vec<bool>,
    /// The rank after the last that belongs in each domain.
    ends: Vec<i64>,
}

impl Places {
    fn new(domains: &[(Vec<Name>, i32)], is_usable: impl Fn(&[Name]) -> bool) -> Self {
        let free = Vec::from_iter(domains.iter().map(|it| i64::from(it.1)));
        let ends = free.iter().scan(0, |sum, count| {
            *sum += count;
            Some(*sum)
        });
        Self {
            ends: ends.collect(),
            is_usable: domains.iter().map(|it| is_usable(&it.0)).collect(),
            free,
        }
    }

    fn of_rank(&self, rank: Option<i64>) -> Option<usize> {
        let rank = rank.filter(|it| *it >= 0)?;
        Some(self.ends.partition_point(|end| *end <= rank)).filter(|at| *at < self.ends.len())
    }

    /// The domain for each of these pods. One that has a rank waits for its own place, and the
    /// others take those that are left.
    fn give(&mut self, ranks: &[Option<i64>]) -> Vec<Option<usize>> {
        let own = Vec::from_iter(ranks.iter().map(|rank| self.of_rank(*rank)));
        let mut given = Vec::from_iter(own.iter().map(|at| at.filter(|at| self.take(*at))));
        let mut next = 0;
        for (place, _) in given.iter_mut().zip(&own).filter(|(_, own)| own.is_none()) {
            next = (next..self.free.len())
                .find(|at| self.take(*at))
                .unwrap_or(self.free.len());
            *place = (next < self.free.len()).then_some(next);
        }
        given
    }

    fn take(&mut self, at: usize) -> bool {
        let is_free = self.is_usable[at] && self.free[at] > 0;
        self.free[at] -= i64::from(is_free);
        is_free
    }
}

/// Kubernetes before 1.28 has a Job's index only as an annotation.
fn number(member: &PodSetMember, key: &str) -> Option<i64> {
    let text = member.labels.get(key).or(member.annotations.get(key))?;
    text.parse::<i32>().ok().map(i64::from)
}

fn index(member: &PodSetMember, request: &TopologyRequest, count: i32) -> Option<i64> {
    let own = number(member, request.pod_index_label.as_ref()?)?;
    let Some(label) = &request.sub_group_index_label else {
        return Some(own);
    };
    let size = count.checked_div(request.sub_group_count?)?;
    Some(own + number(member, label)? * i64::from(size))
}

/// Kubernetes lets a pod gain node selectors only while it is gated, so one patch does both.
fn ungate(member: &PodSetMember, levels: &[String], values: &[Name]) -> JobPatch {
    let selector = StringMap::from_iter(
        levels
            .iter()
            .cloned()
            .zip(values.iter().map(|it| it.to_string())),
    );
    let gates = Vec::from_iter(
        member
            .gates
            .iter()
            .filter(|it| it.name != names::TOPOLOGY_GATE),
    );
    JobPatch::Object(json!({"spec": {"nodeSelector": selector, "schedulingGates": gates}}))
}

fn fail(member: &PodSetMember) -> JobPatch {
    let mut conditions = member.conditions.clone();
    conditions.push(json!({
        "type": "TerminatedByKueue", "status": "True", "reason": "UnschedulableOnAssignedNode", "message": STUCK,
        "lastTransitionTime": api_time(Timestamp::now()),
    }));
    JobPatch::Status(json!({"status": {"phase": "Failed", "conditions": conditions}}))
}
