//! The scheduler's input and output types.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use crate::{
    Amounts, FlavorFungibility, Key, Placed, Placement, Preemption, PreemptionStrategy,
    QueueingStrategy, TopologyAssignment, TopologyDecision, TopologyRequest,
};

pub type Name = Arc<str>;

/// An amount in millicores or whole units. The largest quantity times the largest pod count takes
/// 105 bits, so sums cannot overflow.
pub type Amount = i128;

/// One resource of one flavor. Quota and usage are tracked for each of these.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FlavorResource {
    pub flavor: Name,
    pub resource: Name,
}

/// Amounts by flavor resource, sorted and without zeros.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usage(Vec<(FlavorResource, Amount)>);

impl Usage {
    pub fn get(&self, flavor_resource: &FlavorResource) -> Amount {
        self.iter()
            .find(|(known, _)| *known == flavor_resource)
            .map_or(0, |(_, amount)| amount)
    }

    pub fn add(&mut self, flavor_resource: &FlavorResource, amount: Amount) {
        match self
            .0
            .binary_search_by(|(known, _)| known.cmp(flavor_resource))
        {
            Ok(index) if self.0[index].1 + amount == 0 => _ = self.0.remove(index),
            Ok(index) => self.0[index].1 += amount,
            Err(_) if amount == 0 => {}
            Err(index) => {
                // Each Workload has several of these, mostly with one or two entries, so spare
                // capacity would add up.
                self.0.reserve_exact(1);
                self.0.insert(index, (flavor_resource.clone(), amount));
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&FlavorResource, Amount)> {
        self.0
            .iter()
            .map(|(flavor_resource, amount)| (flavor_resource, *amount))
    }
}

impl<'a> FromIterator<(&'a FlavorResource, Amount)> for Usage {
    fn from_iter<T: IntoIterator<Item = (&'a FlavorResource, Amount)>>(amounts: T) -> Self {
        let mut usage = Self::default();
        amounts
            .into_iter()
            .for_each(|(flavor_resource, amount)| usage.add(flavor_resource, amount));
        usage
    }
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Turns fair sharing on, with these preemption strategies.
    pub fair_sharing: Option<Vec<PreemptionStrategy>>,
    /// Reserves nothing while some Workload is [`Holding::starting`].
    pub one_start_at_a_time: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quota {
    pub nominal: Amount,
    pub borrowing_limit: Option<Amount>,
    pub lending_limit: Option<Amount>,
}

/// The settings that a ClusterQueue and a cohort have in common as nodes of the quota tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub parent: Option<Name>,
    pub quotas: BTreeMap<FlavorResource, Quota>,
    pub weight: f64,
}

impl Default for Member {
    fn default() -> Self {
        Self {
            parent: None,
            quotas: BTreeMap::new(),
            weight: 1.0,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct QueueSpec {
    pub member: Member,
    pub groups: Vec<Group>,
    /// An inactive queue still lends, but reserves nothing and its Workloads are not preempted.
    pub active: bool,
    pub strategy: QueueingStrategy,
    pub fungibility: FlavorFungibility,
    pub preemption: Preemption,
    /// The flavors in which pods are placed only after their admission checks, or on another cluster.
    pub delayed_flavors: Vec<Name>,
}

/// A resource group: resources that a pod set gets from a single one of these flavors.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub resources: Vec<Name>,
    pub flavors: Vec<Name>,
}

/// A Workload's position in its queue. The smallest rank goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub priority: Reverse<i32>,
    pub queued_at: i64,
    /// A unique number that orders Workloads that were queued within the same second.
    pub arrival: u64,
}

/// Everything that decides whether a Workload fits, apart from its age.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct WorkloadRequests {
    pub priority: i32,
    pub pod_sets: Vec<PodSetRequests>,
    /// Its LocalQueue, if its ClusterQueue orders Workloads by the usage of those.
    pub local_queue: Option<Key>,
    /// The slice of an elastic job that this one is to replace.
    pub replaces: Option<Key>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodSetRequests {
    pub name: String,
    pub count: i32,
    pub min_count: Option<i32>,
    /// What quota counts for each pod.
    pub per_pod: Amounts,
    /// What each pod takes from its node.
    pub on_node: Amounts,
    pub placement: Placement,
    pub topology: Option<TopologyRequest>,
    /// What the slice to be replaced holds for this pod set. These flavors must be kept, and only
    /// the difference needs quota.
    pub held: Vec<(FlavorResource, Amount)>,
}

/// A Workload as the caller reports it.
#[derive(Clone, Debug, PartialEq)]
pub enum WorkloadState {
    Waiting(Waiting),
    Holding(Holding),
}

impl WorkloadState {
    pub fn queue(&self) -> &Name {
        match self {
            Self::Waiting(waiting) => &waiting.queue,
            Self::Holding(holding) => &holding.queue,
        }
    }
}

/// A pending Workload.
#[derive(Clone, Debug, PartialEq)]
pub struct Waiting {
    pub queue: Name,
    pub rank: Rank,
    pub requests: Arc<WorkloadRequests>,
}

/// A Workload that has a quota reservation.
#[derive(Clone, Debug, PartialEq)]
pub struct Holding {
    pub queue: Name,
    pub rank: Rank,
    pub usage: Usage,
    pub reserved_at: i64,
    /// The Workload is being evicted, so its quota is about to be freed.
    pub evicted: bool,
    /// The Workload is admitted, but its pods are not ready yet.
    pub starting: bool,
    pub placed: Option<Arc<Placed>>,
    /// See [`WorkloadRequests::local_queue`].
    pub local_queue: Option<Key>,
    /// Until it is admitted, it adds an entry penalty to the usage of that LocalQueue.
    pub admitted: bool,
}

/// What the scheduler has decided for a Workload that is pending, or needs a second pass.
#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// The reservation is assumed until the Workload is reported as holding it or as changed.
    Reserve(Arc<Reservation>),
    /// New assignments by the name of the pod set. They are assumed as a reservation is.
    Place(Arc<[(String, Arc<TopologyAssignment>)]>),
    Wait(Arc<InadmissibleReason>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reservation {
    pub queue: Name,
    pub pod_sets: Vec<PodSetReservation>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodSetReservation {
    pub name: String,
    pub count: i32,
    pub amounts: Vec<(FlavorResource, Amount)>,
    pub topology: TopologyDecision,
}

/// Why a Workload waits, as the reason and message of its `QuotaReserved` condition.
#[derive(Clone, Debug, PartialEq)]
pub struct InadmissibleReason {
    pub reason: &'static str,
    pub message: String,
}

impl InadmissibleReason {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Arc<Self> {
        Arc::new(Self {
            reason,
            message: message.into(),
        })
    }
}

/// The decision to evict a Workload in favour of another.
#[derive(Clone, Debug, PartialEq)]
pub struct Preempted {
    pub by: Key,
    pub by_queue: Name,
    pub reason: PreemptionReason,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PreemptionReason {
    WithinQueue,
    Reclamation,
    ReclaimWhileBorrowing,
    FairSharing,
}

impl PreemptionReason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::WithinQueue => "InClusterQueue",
            Self::Reclamation => "InCohortReclamation",
            Self::ReclaimWhileBorrowing => "InCohortReclaimWhileBorrowing",
            Self::FairSharing => "InCohortFairSharing",
        }
    }
}

/// The reasons in the `QuotaReserved` condition of a pending Workload.
pub mod reason {
    pub const PENDING: &str = "Pending";
    pub const INADMISSIBLE: &str = "Inadmissible";
}
