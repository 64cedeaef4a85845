//! What goes into the scheduler and what comes out.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use crate::{FlavorFungibility, Key, Placement, Preemption, PreemptionStrategy, QueueingStrategy};

pub type Name = Arc<str>;

/// Millicores or whole units. The largest quantity times the largest pod count takes 105 bits,
/// which leaves room for every sum.
pub type Amount = i128;

/// One resource of one flavor: the unit in which quota is kept.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FlavorResource {
    pub flavor: Name,
    pub resource: Name,
}

/// Amounts by slot, none of them zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usage(Vec<(FlavorResource, Amount)>);

impl Usage {
    pub fn get(&self, slot: &FlavorResource) -> Amount {
        self.iter()
            .find(|(known, _)| *known == slot)
            .map_or(0, |(_, amount)| amount)
    }

    pub fn add(&mut self, slot: &FlavorResource, amount: Amount) {
        match self.0.binary_search_by(|(known, _)| known.cmp(slot)) {
            Ok(index) if self.0[index].1 + amount == 0 => _ = self.0.remove(index),
            Ok(index) => self.0[index].1 += amount,
            Err(_) if amount == 0 => {}
            Err(index) => {
                // Every Workload has several, mostly of one or two slots.
                self.0.reserve_exact(1);
                self.0.insert(index, (slot.clone(), amount));
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&FlavorResource, Amount)> {
        self.0.iter().map(|(slot, amount)| (slot, *amount))
    }
}

impl<'a> FromIterator<(&'a FlavorResource, Amount)> for Usage {
    fn from_iter<T: IntoIterator<Item = (&'a FlavorResource, Amount)>>(amounts: T) -> Self {
        let mut usage = Self::default();
        amounts
            .into_iter()
            .for_each(|(slot, amount)| usage.add(slot, amount));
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

/// What a ClusterQueue or a cohort brings to the quota tree.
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
}

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub resources: Vec<Name>,
    pub flavors: Vec<Name>,
}

/// A Workload's place in line: the least goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub priority: Reverse<i32>,
    pub queued_at: i64,
    /// Unique, and orders Workloads that queued within the same second.
    pub arrival: u64,
}

/// Everything but age that decides whether a Workload fits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WorkloadRequests {
    pub priority: i32,
    pub pod_sets: Vec<PodSetRequests>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodSetRequests {
    pub name: String,
    pub count: i32,
    pub min_count: Option<i32>,
    pub per_pod: Vec<(Name, Amount)>,
    pub placement: Placement,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Waiting(Waiting),
    Holding(Holding),
}

impl Standing {
    pub fn queue(&self) -> &Name {
        match self {
            Self::Waiting(waiting) => &waiting.queue,
            Self::Holding(holding) => &holding.queue,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Waiting {
    pub queue: Name,
    pub rank: Rank,
    pub demand: Arc<WorkloadRequests>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Holding {
    pub queue: Name,
    pub rank: Rank,
    pub usage: Usage,
    pub reserved_at: i64,
    /// It is on its way out, so preempting it costs nothing.
    pub evicted: bool,
    /// It is admitted and its pods are not ready.
    pub starting: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The quota is set aside until the Workload is reported as holding it or as changed.
    Reserve(Arc<Reservation>),
    Wait(Arc<InadmissibleReason>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reservation {
    pub queue: Name,
    pub pod_sets: Vec<PodSetGrant>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodSetGrant {
    pub name: String,
    pub count: i32,
    pub amounts: Vec<(FlavorResource, Amount)>,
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

/// An order to evict a Workload in favour of another.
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

/// The reasons for which a Workload waits, as its `QuotaReserved` condition gives them.
pub mod reason {
    pub const PENDING: &str = "Pending";
    pub const INADMISSIBLE: &str = "Inadmissible";
}
