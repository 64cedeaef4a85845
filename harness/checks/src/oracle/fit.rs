//! What a pending Workload needs, and whether a ClusterQueue has flavors for that.

use serde_json::Value;

use super::Key;
use crate::{
    Object,
    history::State,
    invariants::usage::{self, Reclaim, Usage},
    items, kind,
    liveness::Snapshot,
    pod::{
        defaults,
        placement::{self, UnknownLabel},
        requests::{self, Requests},
    },
    quantity::Quantity,
    slices,
    topology::{
        Request, placed_sets,
        room::{Room, Wanted},
    },
};

/// The total requests of a Workload's pod sets, and what each needs of a node.
pub struct Demand<'a> {
    pub requests: Requests,
    sets: Vec<Wanted<'a>>,
    /// What the slice to be replaced holds. It fixes the flavors, and is not in `requests`.
    held: Usage,
    /// Whether some pod set requests nothing, and so may get no flavor.
    has_empty_set: bool,
}

impl<'a> Demand<'a> {
    /// With as few pods as the Workload may start with. It is `None` if the charge is not known.
    pub fn least(snapshot: &Snapshot, state: &State, workload: &'a Value) -> Option<Self> {
        let may_shrink = snapshot.configuration["featureGates"]["PartialAdmission"] != false;
        Self::new(snapshot, state, workload, may_shrink)
    }

    /// With all the pods that the Workload asks for.
    pub fn greatest(snapshot: &Snapshot, state: &State, workload: &'a Value) -> Option<Self> {
        Self::new(snapshot, state, workload, false)
    }

    fn new(
        snapshot: &Snapshot,
        state: &State,
        workload: &'a Value,
        may_shrink: bool,
    ) -> Option<Self> {
        let mut demand = Self {
            requests: Requests::new(),
            sets: Vec::new(),
            held: Usage::new(),
            has_empty_set: false,
        };
        for set in items(&workload["spec"]["podSets"]) {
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
            let each = requests::charge(state, workload, &pod, snapshot.configuration)?.most;
            demand.has_empty_set |= each.values().all(|it| *it == Quantity::ZERO);
            let each = each.into_iter().chain([("pods".to_owned(), Quantity::ONE)]);
            requests::add(
                &mut demand.requests,
                each.map(|(name, amount)| (name, amount.share(count, 1))),
            );
            demand.sets.push(Wanted {
                pod,
                request: Request::of(set),
                count,
            });
        }
        if let Some(replaced) = slices::to_replace(state, workload) {
            // Only for one pod set that grows, outside any topology, is the difference a promise.
            let is_simple = demand.sets.len() == 1
                && placed_sets(replaced).next().is_none()
                && !replaced.is("Evicted");
            demand.held = is_simple.then(|| usage::total([replaced], Reclaim::FromRequested))?;
            for ((_, resource), held) in &demand.held {
                demand
                    .requests
                    .entry(resource.clone())
                    .and_modify(|it| *it = it.above(*held));
            }
        }
        Some(demand)
    }

    /// The same, with this level required of every pod set.
    pub fn requiring(mut self, level: &'a str) -> Self {
        self.sets
            .iter_mut()
            .for_each(|it| it.request.required = Some(level));
        self
    }

    /// Whether the nodes of a flavor with a topology surely have room for all the pods.
    pub fn has_room(&self, room: &Room, flavor: &Value) -> bool {
        room.holds(flavor, &self.sets) == Some(true)
    }

    /// Whether a flavor suits all the pods, and `is_free` holds for each of its group's resources.
    /// One with a topology is taken only if the `room` is known.
    pub fn fits(
        &self,
        state: &State,
        (group, flavor): (&Value, &str),
        room: Option<&Room>,
        is_free: impl Fn(&Key, Quantity) -> bool,
    ) -> bool {
        let mut needed = self.requests.iter().filter(|(it, _)| covers(group, it));
        let mut asks = self.sets.iter().map(|it| it.request.needs_topology());
        let has_topology = |name: &str| {
            state
                .get(kind::FLAVOR, name)
                .is_some_and(|it| it["spec"]["topologyName"].is_string())
        };
        let mut others = items(&group["flavors"]).iter().map(|it| it["name"].text());
        state.get(kind::FLAVOR, flavor).is_some_and(|flavor| {
            let can_place = match has_topology(flavor.name()) {
                // A pod set that asks for no topology is sure to get one only if there is no other flavor.
                true => {
                    (asks.all(|it| it) || others.all(has_topology))
                        && room.is_some_and(|it| self.has_room(it, flavor))
                }
                false => self
                    .sets
                    .iter()
                    .all(|it| !it.request.needs_topology() && it.request.unconstrained.is_none()),
            };
            let moves = self
                .held
                .keys()
                .any(|(held, resource)| covers(group, resource) && held != flavor.name());
            can_place && !moves && self.sets.iter().all(|it| suits(flavor, &it.pod))
        }) && needed.all(|(name, amount)| is_free(&(flavor.to_owned(), name.clone()), *amount))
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
    room: Option<&Room>,
    is_free: impl Fn(&Key, Quantity) -> bool,
) -> bool {
    let groups = items(&queue["spec"]["resourceGroups"]);
    // Without a flavor there are no nodes to place it on.
    let mut listed = groups
        .iter()
        .flat_map(|it| items(&it["flavors"]))
        .filter_map(|it| state.get(kind::FLAVOR, it["name"].text()));
    let asks = |it: &Wanted| it.request.needs_topology() || it.request.unconstrained.is_some();
    if demand.has_empty_set
        && (demand.sets.iter().any(asks) || listed.any(|it| it["spec"]["topologyName"].is_string()))
    {
        return false;
    }
    // A pod set cannot have a topology from each of two groups.
    let room = room.filter(|_| groups.len() == 1);
    demand.requests.keys().all(|resource| {
        let Some(group) = groups.iter().find(|group| covers(group, resource)) else {
            // Pods are counted only by a queue that covers them.
            return resource == "pods";
        };
        let mut flavors = items(&group["flavors"]).iter();
        flavors.any(|flavor| demand.fits(state, (group, flavor["name"].text()), room, &is_free))
    })
}

fn suits(flavor: &Value, pod: &Value) -> bool {
    let tolerations = items(&pod["tolerations"])
        .iter()
        .chain(items(&flavor["spec"]["tolerations"]));
    placement::accepts_labels(pod, flavor, UnknownLabel::Fails)
        && placement::untolerated(flavor, &Vec::from_iter(tolerations)).is_none()
}
