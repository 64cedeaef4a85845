//! What a pending Workload needs, and whether a ClusterQueue has flavors for that.

use serde_json::Value;

use crate::{
    Object,
    history::State,
    items, kind,
    liveness::Snapshot,
    pod::{
        placement::{self, UnknownLabel},
        requests::{self, Requests},
    },
    quantity::Quantity,
};

/// The total requests of a Workload's pod sets, and the specs of their pods.
pub struct Demand<'a> {
    pub requests: Requests,
    pods: Vec<&'a Value>,
}

impl<'a> Demand<'a> {
    /// With as few pods as the Workload may start with. It is `None` if the charge is not known.
    pub fn least(snapshot: &Snapshot, workload: &'a Value) -> Option<Self> {
        let may_shrink = snapshot.configuration["featureGates"]["PartialAdmission"] != false;
        Self::new(snapshot, workload, may_shrink)
    }

    /// With all the pods that the Workload asks for.
    pub fn greatest(snapshot: &Snapshot, workload: &'a Value) -> Option<Self> {
        Self::new(snapshot, workload, false)
    }

    fn new(snapshot: &Snapshot, workload: &'a Value, may_shrink: bool) -> Option<Self> {
        let mut demand = Self {
            requests: Requests::new(),
            pods: Vec::new(),
        };
        for set in items(&workload["spec"]["podSets"]) {
            let pod = &set["template"]["spec"];
            // The API server would add to such a pod, or might refuse it.
            let gets_defaults = snapshot.state.all(kind::LIMIT_RANGE).next().is_some()
                || ["runtimeClassName", "resources"]
                    .iter()
                    .any(|field| !pod[field].is_null());
            let topology = &set["topologyRequest"];
            let needs_topology = ["required", "preferred", "unconstrained"]
                .iter()
                .any(|field| !topology[field].is_null());
            if gets_defaults || needs_topology || exceeds_limits(pod) {
                return None;
            }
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
            let each = requests::charge(pod, snapshot.configuration)?
                .most
                .into_iter();
            let each = each.chain([("pods".to_owned(), Quantity::ONE)]);
            requests::add(
                &mut demand.requests,
                each.map(|(name, amount)| (name, amount.share(count, 1))),
            );
            demand.pods.push(pod);
        }
        Some(demand)
    }
}

fn exceeds_limits(pod: &Value) -> bool {
    let containers = items(&pod["containers"])
        .iter()
        .chain(items(&pod["initContainers"]));
    containers
        .map(|container| &container["resources"])
        .any(|resources| {
            let mut limits = resources["limits"].as_object().into_iter().flatten();
            limits.any(|(name, limit)| {
                Quantity::of(&resources["requests"][name]) > Quantity::of(limit)
            })
        })
}

/// Whether each resource group that the demand touches has one flavor that suits all its pods, and in
/// which `is_free` holds for each of the group's resources.
pub fn has_flavors(
    state: &State,
    queue: &Value,
    demand: &Demand,
    is_free: impl Fn(&(String, String), Quantity) -> bool,
) -> bool {
    let groups = items(&queue["spec"]["resourceGroups"]);
    let covers = |group: &Value, resource: &str| {
        items(&group["coveredResources"])
            .iter()
            .any(|it| it == resource)
    };
    demand.requests.keys().all(|resource| {
        let Some(group) = groups.iter().find(|group| covers(group, resource)) else {
            // Pods are counted only by a queue that covers them.
            return resource == "pods";
        };
        items(&group["flavors"]).iter().any(|flavor| {
            let name = flavor["name"].text();
            let mut needed = demand
                .requests
                .iter()
                .filter(|(other, _)| covers(group, other));
            state
                .get(kind::FLAVOR, name)
                .is_some_and(|flavor| demand.pods.iter().all(|pod| suits(flavor, pod)))
                && needed.all(|(resource, amount)| {
                    is_free(&(name.to_owned(), resource.clone()), *amount)
                })
        })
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
