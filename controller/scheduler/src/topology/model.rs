//! The input and output types of topology-aware scheduling.

use std::sync::Arc;

use crate::{Amount, Key, Name, PodSetRequests, Taint, placement::Labels};

/// The label that makes each node a domain of its own.
pub const HOSTNAME: &str = "kubernetes.io/hostname";

pub type Amounts = Vec<(Name, Amount)>;

#[derive(Clone, Debug, PartialEq)]
pub struct Topology {
    pub name: Name,
    /// The node labels, widest first.
    pub levels: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub allocatable: Amounts,
    /// Whether it is ready and not cordoned.
    pub is_schedulable: bool,
}

/// A pod that is bound to a node and has not ended.
#[derive(Clone, Debug, PartialEq)]
pub struct BoundPod {
    pub node: Name,
    pub requests: Amounts,
    pub is_terminating: bool,
    /// The Workload and pod set whose assignment sent it there. It is `None` for a foreign pod.
    pub pod_set: Option<(Key, Name)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TopologyRequest {
    pub constraint: Constraint,
    /// The layers of slices, widest first.
    pub slices: Vec<Slices>,
    /// Pod sets of one group get the same flavor and the same domain.
    pub group: Option<String>,
}

/// Whether all pods must, or should, be in one domain of a level.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Constraint {
    #[default]
    Unconstrained,
    Preferred(String),
    Required(String),
}

/// Every domain of the level holds a multiple of `size` pods.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slices {
    pub level: String,
    pub size: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TopologyAssignment {
    /// Only [`HOSTNAME`] if that is the last level, and otherwise every level.
    pub levels: Vec<String>,
    /// The label values of each domain of the last level, and its number of pods.
    pub domains: Vec<(Vec<Name>, i32)>,
}

/// What a reservation says about the nodes of one pod set.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum TopologyDecision {
    /// Its flavors have no topology.
    #[default]
    None,
    /// It is placed once its admission checks are ready.
    Delayed,
    Assigned(Arc<TopologyAssignment>),
}

/// The pod sets of a Workload that hold quota in a flavor with a topology.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placed {
    pub pod_sets: Vec<PlacedPodSet>,
    pub second_pass: Option<SecondPass>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PlacedPodSet {
    pub flavor: Name,
    /// Its count is the admitted one.
    pub pods: PodSetRequests,
    /// It is `None` while the placement is delayed.
    pub assignment: Option<Arc<TopologyAssignment>>,
}

/// Placement that a Workload needs although it holds quota.
#[derive(Clone, Debug, PartialEq)]
pub enum SecondPass {
    /// Of the pod sets that have no assignment.
    Delayed,
    /// Of the pods that are assigned to the node with this host name.
    Replace(Name),
}

impl Constraint {
    pub(crate) fn level(&self) -> Option<&str> {
        match self {
            Self::Unconstrained => None,
            Self::Preferred(level) | Self::Required(level) => Some(level),
        }
    }
}

impl TopologyAssignment {
    pub fn names_hosts(&self) -> bool {
        self.levels == [HOSTNAME]
    }
}

impl Topology {
    /// The depth of a level's domains. The root, which holds all nodes, has the depth 0.
    pub(crate) fn depth_of(&self, level: &str) -> Option<usize> {
        Some(self.levels.iter().position(|it| it == level)? + 1)
    }

    /// Why no nodes could meet the request, if that is so.
    pub(crate) fn mismatch(&self, request: &TopologyRequest) -> Option<String> {
        let slices = request.slices.iter().map(|it| &*it.level);
        let mut levels = request.constraint.level().into_iter().chain(slices.clone());
        if let Some(level) = levels.find(|it| self.depth_of(it).is_none()) {
            return Some(format!("topology {} has no level {level}", self.name));
        }
        let own = request.constraint.level().and_then(|it| self.depth_of(it));
        let depths = Vec::from_iter(slices.map(|it| self.depth_of(it)));
        let is_nested = depths.is_sorted_by(|wider, narrower| wider < narrower)
            && depths.iter().all(|depth| *depth >= own);
        let divides = |pair: &[Slices]| pair[0].size.checked_rem(pair[1].size) == Some(0);
        if !is_nested {
            Some(format!(
                "the levels of its slices do not narrow in topology {}",
                self.name
            ))
        } else if request.slices.iter().any(|it| it.size < 1)
            || !request.slices.windows(2).all(divides)
        {
            Some("the sizes of its slices do not divide each other".to_owned())
        } else {
            None
        }
    }
}
