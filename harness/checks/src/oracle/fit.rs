//! What a pending Workload needs, and whether a ClusterQueue has flavors for that.

use serde_json::Value;

use super::Key;
use crate::{
    Object,
    history::State,
    items, kind,
    liveness::Snapshot,
    pod::{
        defaults,
        placement::{self, UnknownLabel},
        requests::{self, Requests},
    },
    quantity::Quantity,
};

/// The total requests of a Workload's pod sets, and the specs of their pods.
pub struct Demand {
    pub requests: Requests,
    pods: Vec<Value>,
}

impl Demand {
    /// With as few pods as the Workload may start with. It is `None` if the charge is not known.
    pub fn least(snapshot: &Snapshot, state: &State, workload: &Value) -> Option<Self> {
        let may_shrink = snapshot.configuration["featureGates"]["PartialAdmission"] != false;
        Self::new(snapshot, state, workload, may_shrink)
    }

    /// With all the pods that the Workload asks for.
    pub fn greatest(snapshot: &Snapshot, state: &State, workload: &Value) -> Option<Self> {
        Self::new(snapshot, state, workload, false)
    }

    fn new(snapshot: &Snapshot, state: &State, workload: &Value, may_shrink: bool) -> Option<Self> {
        let mut demand = Self {
            requests: Requests::new(),
            pods: Vec::new(),
        };
        for set in items(&workload["spec"]["podSets"]) {
            let topology = &set["topologyRequest"];
            let needs_topology = ["required", "preferred", "unconstrained"]
                .iter()
                .any(|field| !topology[field].is_null());
            if needs_topology {
                return None;
            }
            let pod = defaults::apply(state, workload, &set["template"]["spec"])?;
            let mut reclaimable = items(&workload["status"]["reclaimablePods"]).iter();
            let done = reclaimable
                .find(|it| it["name"] == set["name"])
                .filter(|_| snapshot.reclaims());
            let left = set["count"].number() - done.map_or(0, |it| it["count"].number());
            let count = set["minCount"]
                .as_i64()
                .filter(|_| may_shrink)
                .unwrap_or(left)
                .min(left);
            let each = requests::charge(&pod, snapshot.configuration)?.most;
            let each = each.into_iter().chain([("pods".to_owned(), Quantity::ONE)]);
            requests::add(
                &mut demand.requests,
                each.map(|(name, amount)| (name, amount.share(count, 1))),
            );
            demand.pods.push(pod);
        }
        Some(demand)
    }

    /// Whether a flavor suits all the pods, and `is_free` holds for each of its group's resources.
    pub fn fits(
        &self,
        state: &State,
        group: &Value,
        flavor: &str,
        is_free: impl Fn(&Key, Quantity) -> bool,
    ) -> bool {
        let mut needed = self.requests.iter().filter(|(it, _)| covers(group, it));
        state
            .get(kind::FLAVOR, flavor)
            .is_some_and(|flavor| self.pods.iter().all(|pod| suits(flavor, pod)))
            && needed.all(|(name, amount)| is_free(&(flavor.to_owned(), name.clone()), *amount))
    }
}

pub fn covers(group: &Value, resource: &str) -> bool {
    items(&group["coveredResources"])
        .iter()
        .any(|it| it == resource)
}

/// Whether each resource group that the demand touches has one flavor that suits all its pods, and in
/// which `is_free` holds for each of the group's resources.
pub fn has_flavors(
    state: &State,
    queue: &Value,
    demand: &Demand,
    is_free: impl Fn(&Key, Quantity) -> bool,
) -> bool {
    let groups = items(&queue["spec"]["resourceGroups"]);
    demand.requests.keys().all(|resource| {
        let Some(group) = groups.iter().find(|group| covers(group, resource)) else {
            // Pods are counted only by a queue that covers them.
            return resource == "pods";
        };
        let mut flavors = items(&group["flavors"]).iter();
        flavors.any(|flavor| demand.fits(state, group, flavor["name"].text(), &is_free))
    })
}

fn suits(flavor: &Value, pod: &Value) -> bool {
    let tolerations = items(&pod["tolerations"])
        .iter()
        .chain(items(&flavor["spec"]["tolerations"]));
    flavor["spec"]["topologyName"].is_null()
        && placement::accepts_labels(pod, flavor, UnknownLabel::Fails)
        && placement::untolerated(flavor, &Vec::from_iter(tolerations)).is_none()
}
