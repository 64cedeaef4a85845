//! The transitions of a Workload's status.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::plan::{Step, Write};
use crate::{
    api::{
        Admission, AdmissionCheckState, CheckState, ClusterQueue, DelayedTopologyRequest,
        EvictionCount, PodSetAssignment, PodSetRequest, Quantity, TopologyAssignment, Workload,
        WorkloadStatus,
        conditions::{self, ADMITTED, EVICTED, FINISHED, PREEMPTED, QUOTA_RESERVED, api_time},
    },
    runtime::Event,
};
use kueue_conformance_scheduler::{
    Amount, InadmissibleReason, PodSetReservation, Reservation, TopologyDecision, WorkloadRequests,
};

/// A status being edited, and the events that will announce it.
pub struct StatusUpdate<'a> {
    workload: &'a Workload,
    now: Timestamp,
    pub status: WorkloadStatus,
    pub events: Vec<Event>,
}

impl<'a> StatusUpdate<'a> {
    pub fn new(workload: &'a Workload, now: Timestamp) -> Self {
        Self {
            workload,
            now,
            status: workload.status().clone(),
            events: Vec::new(),
        }
    }

    /// The status write, or `None` if nothing changed.
    pub fn step(self) -> Option<Step> {
        (self.status != *self.workload.status()).then(|| Step {
            workload_events: self.events,
            ..Write::Status(Box::new(self.status)).into()
        })
    }

    /// Sets a condition and says whether it changed. A new generation alone is not worth a write.
    pub fn set(&mut self, kind: &str, holds: bool, reason: &str, message: &str) -> bool {
        let new = conditions::condition(
            kind,
            holds,
            reason,
            message,
            self.workload.metadata.generation,
            self.now,
        );
        let is_same = |old: &conditions::Condition| {
            (&old.status, &old.reason, &old.message) == (&new.status, &new.reason, &new.message)
        };
        !self.status.conditions.get(kind).is_some_and(is_same) && self.status.conditions.set(new)
    }

    fn seconds_since(&self, kind: &str) -> Option<i64> {
        let condition = self.status.conditions.if_true(kind)?;
        Some((self.now.as_second() - condition.last_transition_time.0.as_second()).max(0))
    }

    pub fn finish(&mut self, reason: &str, message: &str) {
        self.set(FINISHED, true, reason, message);
    }

    pub fn wait(
        &mut self,
        inadmissible_reason: &InadmissibleReason,
        requests: Option<&WorkloadRequests>,
    ) {
        self.status.admission = None;
        if self.set(
            QUOTA_RESERVED,
            false,
            inadmissible_reason.reason,
            &inadmissible_reason.message,
        ) {
            let InadmissibleReason { reason, message } = inadmissible_reason;
            match *reason {
                conditions::reason::PENDING => self.events.push(Event::warning(*reason, message)),
                conditions::reason::ADMISSION_GATED => {
                    self.events.push(Event::normal(*reason, message))
                }
                _ => {}
            }
        }
        self.withdraw_admission();
        let Some(requests) = requests else { return };
        let requests = requests.pod_sets.iter().map(|pod_set| {
            let total = |(name, amount): &(std::sync::Arc<str>, Amount)| {
                (
                    name.to_string(),
                    Quantity::from_amount(name, amount * Amount::from(pod_set.count)),
                )
            };
            PodSetRequest {
                name: pod_set.name.clone(),
                resources: pod_set.per_pod.iter().map(total).collect(),
            }
        });
        self.status.resource_requests = requests.collect();
    }

    pub fn reserve(&mut self, reservation: &Reservation) {
        let queue = &reservation.queue;
        let assignments = reservation.pod_sets.iter().map(assignment).collect();
        self.status.admission = Some(Admission {
            cluster_queue: queue.to_string(),
            pod_set_assignments: assignments,
        });
        self.set(
            QUOTA_RESERVED,
            true,
            QUOTA_RESERVED,
            &format!("Quota reserved in ClusterQueue {queue}"),
        );
        for kind in [EVICTED, PREEMPTED] {
            if let Some(message) = self
                .status
                .conditions
                .if_true(kind)
                .map(|past| format!("Previously: {}", past.message))
            {
                self.set(kind, false, QUOTA_RESERVED, &message);
            }
        }
        let waited = (self.now.as_second() - self.workload.queued_since().as_second()).max(0);
        self.events.push(Event::normal(
            QUOTA_RESERVED,
            format!("Quota reserved in ClusterQueue {queue} after waiting {waited}s"),
        ));
    }

    pub fn admit_if_ready(&mut self) {
        let Some(queue) = self
            .status
            .reservation()
            .filter(|admission| !admission.awaits_placement())
            .map(|admission| admission.cluster_queue.clone())
        else {
            return;
        };
        if self.status.all_checks_ready() && !self.status.conditions.is_true(ADMITTED) {
            self.set(ADMITTED, true, ADMITTED, "The workload is admitted");
            let waited = self.seconds_since(QUOTA_RESERVED).unwrap_or(0);
            self.events.push(Event::normal(
                ADMITTED,
                format!("Admitted by ClusterQueue {queue}, {waited}s after the reservation"),
            ));
        }
    }

    /// Asks the Workload's owner to stop it. The quota stays reserved until [`Self::release`].
    pub fn evict(&mut self, reason: &str, cause: &str, message: &str) {
        let is_deactivation_with_cause =
            reason == conditions::reason::DEACTIVATED && !cause.is_empty();
        let full_reason = if is_deactivation_with_cause {
            format!("{reason}DueTo{cause}")
        } else {
            reason.to_owned()
        };
        self.set(EVICTED, true, &full_reason, message);
        self.status.unhealthy_nodes.clear();
        self.reset_checks();
        let counts = &mut self
            .status
            .scheduling_stats
            .get_or_insert_default()
            .evictions;
        match counts
            .iter_mut()
            .find(|entry| entry.reason == reason && entry.underlying_cause == cause)
        {
            Some(entry) => entry.count = entry.count.saturating_add(1),
            None => counts.push(EvictionCount {
                reason: reason.to_owned(),
                underlying_cause: cause.to_owned(),
                count: 1,
            }),
        }
        self.events
            .push(Event::normal(format!("EvictedDueTo{full_reason}"), message));
    }

    pub fn release(&mut self, reason: &str, message: &str) {
        self.status.admission = None;
        self.status.cluster_name = None;
        self.status.unhealthy_nodes.clear();
        self.status.nominated_cluster_names.clear();
        self.set(QUOTA_RESERVED, false, reason, message);
        self.withdraw_admission();
    }

    pub fn withdraw_admission(&mut self) {
        let Some(ran) = self.seconds_since(ADMITTED) else {
            return;
        };
        let past = self
            .status
            .accumulated_past_execution_time_seconds
            .get_or_insert(0);
        *past = past.saturating_add(ran.try_into().unwrap_or(i32::MAX));
        if self.status.all_checks_ready() {
            self.set(
                ADMITTED,
                false,
                "NoReservation",
                "The workload has no reservation",
            );
        } else {
            self.set(
                ADMITTED,
                false,
                "NoReservationUnsatisfiedChecks",
                "The workload has no reservation, and not all checks are ready",
            );
        }
    }

    /// Keeps the Workload out of its queue until at least `seconds` after `start`.
    pub fn delay_requeue(&mut self, start: Timestamp, seconds: i64) {
        let Some(at) = start
            .checked_add(SignedDuration::from_secs(seconds))
            .ok()
            .filter(|at| *at > self.now)
        else {
            return;
        };
        let state = self.status.requeue_state.get_or_insert_default();
        state.requeue_at = state.requeue_at.take().max(Some(api_time(at)));
    }

    /// Sets all checks back to Pending, because their results were for the reservation that is
    /// ending.
    pub fn reset_checks(&mut self) {
        for check in self
            .status
            .admission_checks
            .iter_mut()
            .filter(|check| check.state != CheckState::Pending)
        {
            let retried = check.state == CheckState::Retry;
            *check = AdmissionCheckState {
                message: format!(
                    "Reset to Pending after eviction. Previously: {:?}",
                    check.state
                ),
                retry_count: retried.then(|| check.retry_count.unwrap_or(0).saturating_add(1)),
                requeue_after_seconds: check.requeue_after_seconds,
                ..pending_check(&check.name, self.now)
            };
        }
    }

    /// The queue's checks that apply to the Workload. Before flavors are assigned, these are the
    /// ones that cover every flavor.
    fn applicable_checks<'q>(&self, queue: &'q ClusterQueue) -> BTreeSet<&'q str> {
        let rules = queue.spec.check_rules().iter().filter(|rule| {
            let assigned = self
                .status
                .admission
                .iter()
                .flat_map(|admission| &admission.pod_set_assignments);
            rule.covers_all(&queue.spec)
                || assigned
                    .flat_map(|assignment| assignment.flavors.values())
                    .any(|flavor| rule.covers(flavor))
        });
        rules.map(|rule| rule.name.as_str()).collect()
    }

    pub fn add_checks(&mut self, queue: &ClusterQueue) {
        for name in self.applicable_checks(queue) {
            if self.status.check(name).is_none() {
                self.status
                    .admission_checks
                    .push(pending_check(name, self.now));
                self.status
                    .admission_checks
                    .sort_by(|left, right| left.name.cmp(&right.name));
            }
        }
    }

    pub fn sync_checks(&mut self, queue: &ClusterQueue) {
        let applicable = self.applicable_checks(queue);
        self.status
            .admission_checks
            .retain(|check| applicable.contains(check.name.as_str()));
        self.add_checks(queue);
    }
}

fn pending_check(name: &str, now: Timestamp) -> AdmissionCheckState {
    AdmissionCheckState {
        name: name.to_owned(),
        state: CheckState::Pending,
        last_transition_time: api_time(now),
        message: String::new(),
        requeue_after_seconds: None,
        retry_count: None,
        pod_set_updates: Vec::new(),
    }
}

fn assignment(grant: &PodSetReservation) -> PodSetAssignment {
    let amounts = || {
        grant
            .amounts
            .iter()
            .map(|(slot, amount)| (slot.resource.to_string(), slot, *amount))
    };
    PodSetAssignment {
        name: grant.name.clone(),
        flavors: amounts()
            .map(|(resource, slot, _)| (resource, slot.flavor.to_string()))
            .collect(),
        resource_usage: amounts()
            .map(|(resource, slot, amount)| {
                (resource, Quantity::from_amount(&slot.resource, amount))
            })
            .collect(),
        count: Some(grant.count),
        topology_assignment: match &grant.topology {
            TopologyDecision::Assigned(it) => Some(Box::new(TopologyAssignment::encode(it))),
            TopologyDecision::None | TopologyDecision::Delayed => None,
        },
        delayed_topology_request: (grant.topology == TopologyDecision::Delayed)
            .then_some(DelayedTopologyRequest::Pending),
    }
}
