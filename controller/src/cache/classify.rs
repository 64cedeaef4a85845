//! Classifies a Workload for the scheduler, from the object and its queues.

use std::{cmp::Reverse, sync::Arc};

use super::{ActiveCondition, charges, queue, requests, topology};
use crate::{
    api::{
        CheckState, ClusterQueue, LocalQueue, StopPolicy, Workload,
        conditions::{self, reason},
    },
    config::{Configuration, RequeuingTimestamp},
    context::Stores,
    controllers::namespaces,
    integrations::admission_gates,
    runtime::key_of,
};
use kueue_conformance_scheduler::{Holding, InadmissibleReason, Key, Rank, Waiting};

pub enum Classification {
    /// The Workload is finished, deactivated or being deleted.
    Ignored,
    /// The Workload is pending, but is not queued until its back-off ends, the cause of its
    /// eviction is gone, its pods are replaced or the nodes have been listed.
    Delayed,
    /// The Workload is pending, but cannot be queued, for example because its queue is missing.
    Inadmissible(Arc<InadmissibleReason>),
    /// The Workload has admission gates, and does not count as pending.
    Gated(Arc<InadmissibleReason>),
    Waiting(Waiting),
    Holding(Holding),
    /// The Workload is deactivated, and its queues no longer count it. It keeps its quota until its
    /// owner has stopped it, because reactivating it before then would restore the reservation.
    Stopping(Holding),
}

pub struct Inputs<'a> {
    pub local_queue: Option<&'a LocalQueue>,
    pub cluster_queue: Option<(&'a ClusterQueue, &'a ActiveCondition)>,
    pub stores: &'a Stores,
    pub config: &'a Configuration,
    /// The slice that the Workload is to replace, while that holds quota.
    pub replaced: Option<&'a Workload>,
}

impl Inputs<'_> {
    /// The LocalQueue, if its usage orders the Workloads of its ClusterQueue.
    pub fn ordering_local_queue(&self) -> Option<Key> {
        self.config.admission_fair_sharing.as_ref()?;
        self.cluster_queue
            .filter(|(queue, _)| queue.spec.orders_by_usage())?;
        self.local_queue.map(key_of)
    }
}

pub fn classify(workload: &Workload, arrival: u64, inputs: &Inputs) -> Classification {
    let status = workload.status();
    let rank = Rank {
        priority: Reverse(workload.spec.priority.unwrap_or(0)),
        queued_at: queued_at(workload, inputs.config),
        arrival,
    };
    let is_deactivated = !workload.is_active() && workload.is_evicted();
    if workload.is_finished() {
        return Classification::Ignored;
    }
    if let Some(admission) = workload.reservation() {
        let reserved = status.conditions.get(conditions::QUOTA_RESERVED);
        let holding = Holding {
            queue: admission.cluster_queue.as_str().into(),
            rank,
            usage: charges::of(workload, inputs.replaced, inputs.config),
            local_queue: inputs.ordering_local_queue(),
            admitted: workload.is_admitted(),
            reserved_at: reserved
                .map_or(0, |condition| condition.last_transition_time.0.as_second()),
            evicted: workload.is_evicted(),
            starting: workload.is_admitted() && !status.conditions.is_true(conditions::PODS_READY),
            placed: topology::placed(workload, admission, inputs.stores),
        };
        return match is_deactivated {
            true => Classification::Stopping(holding),
            false => Classification::Holding(holding),
        };
    }
    if !workload.is_active()
        || workload.is_on_hold()
        || workload.metadata.deletion_timestamp.is_some()
    {
        return Classification::Ignored;
    }
    let gates = admission_gates::of(workload);
    if !gates.is_empty() {
        let message = format!("Admission is gated by: {}", gates.join(", "));
        return Classification::Gated(InadmissibleReason::new(reason::ADMISSION_GATED, message));
    }
    let awaits_nodes =
        |(it, _): (&ClusterQueue, _)| queue::awaits_nodes(it, inputs.stores, inputs.config);
    match waiting(workload, rank, inputs) {
        Err(inadmissible_reason) => Classification::Inadmissible(inadmissible_reason),
        Ok(_) if is_delayed(workload) || inputs.cluster_queue.is_some_and(awaits_nodes) => {
            Classification::Delayed
        }
        Ok(waiting) => Classification::Waiting(waiting),
    }
}

fn is_delayed(workload: &Workload) -> bool {
    let status = workload.status();
    status.conditions.if_false(conditions::REQUEUED).is_some()
        || status.conditions.is_true(conditions::DEACTIVATION_TARGET)
        || (status.conditions).is_true(conditions::WAITING_FOR_REPLACEMENT_PODS)
        || status
            .requeue_state
            .as_ref()
            .is_some_and(|state| state.requeue_at.is_some())
}

fn waiting(
    workload: &Workload,
    rank: Rank,
    inputs: &Inputs,
) -> Result<Waiting, Arc<InadmissibleReason>> {
    let inadmissible = |message: String| InadmissibleReason::new(reason::INADMISSIBLE, message);
    let name = &workload.spec.queue_name;
    let local = inputs
        .local_queue
        .ok_or_else(|| inadmissible(format!("LocalQueue {name} doesn't exist")))?;
    if local.spec.stop_policy != StopPolicy::None {
        return Err(inadmissible(format!("LocalQueue {name} is inactive")));
    }
    let name = &local.spec.cluster_queue;
    let (queue, active_condition) = inputs
        .cluster_queue
        .ok_or_else(|| inadmissible(format!("ClusterQueue {name} doesn't exist")))?;
    if !active_condition.active {
        return Err(inadmissible(format!("ClusterQueue {name} is inactive")));
    }
    let status = workload.status();
    if status
        .checks_in(CheckState::Retry)
        .chain(status.checks_in(CheckState::Rejected))
        .next()
        .is_some()
    {
        return Err(InadmissibleReason::new(
            reason::PENDING,
            "The workload has failed admission checks",
        ));
    }
    let namespace = workload.metadata.namespace.as_deref().unwrap_or_default();
    if !queue
        .spec
        .namespace_selector
        .as_ref()
        .is_some_and(|selector| namespaces::selects(selector, namespace, inputs.stores))
    {
        return Err(InadmissibleReason::new(
            reason::PENDING,
            "Workload namespace doesn't match ClusterQueue selector",
        ));
    }
    let requests = requests::of(workload, inputs)?;
    Ok(Waiting {
        queue: name.as_str().into(),
        rank,
        requests: Arc::new(requests),
    })
}

/// The time by which a Workload is ordered: its creation, unless its last eviction sent it to the
/// back of the queue.
pub fn queued_at(workload: &Workload, config: &Configuration) -> i64 {
    let by_eviction = config
        .wait_for_pods_ready
        .as_ref()
        .is_none_or(|wait| wait.requeuing_strategy.timestamp == RequeuingTimestamp::Eviction);
    let eviction = workload.status().conditions.if_true(conditions::EVICTED);
    let requeuing = eviction.filter(|eviction| {
        eviction.reason == reason::ADMISSION_CHECK
            || (by_eviction && eviction.reason == reason::PODS_READY_TIMEOUT)
    });
    let time = requeuing
        .map(|eviction| &eviction.last_transition_time)
        .or(workload.metadata.creation_timestamp.as_ref());
    time.map_or(0, |time| time.0.as_second())
}
