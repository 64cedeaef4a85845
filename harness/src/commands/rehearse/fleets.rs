//! Gives each flavor that has a Topology nodes on which to place pods.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{cohorts, jobs, setup::Setup};
use crate::suite::draft::DraftStep;
use kueue_conformance_checks::{Object, items, kind, quantity::Quantity, select};

/// The names of its nodes are label values, which start with the flavor's name.
pub const MAX_FLAVOR_NAME: usize = 54;
/// What a node has of a resource for which its flavor has no quota.
const PLENTY: &str = "1P";

impl Setup {
    pub(super) fn flavors_with_topology(&self) -> impl Iterator<Item = &Value> {
        self.all(kind::FLAVOR)
            .iter()
            .filter(|it| it["spec"]["topologyName"].is_string())
    }

    /// Whether a Job's queue has a flavor with a topology.
    pub(super) fn can_place(&self, job: &Value) -> bool {
        let local = self
            .all(kind::LOCAL_QUEUE)
            .iter()
            .find(|it| it.key() == jobs::queue_key(job));
        let queue =
            local.and_then(|it| self.get(kind::CLUSTER_QUEUE, it["spec"]["clusterQueue"].text()));
        let mut quotas = queue.into_iter().flat_map(cohorts::quotas);
        quotas.any(|((flavor, _), _)| self.flavors_with_topology().any(|it| it.name() == flavor))
    }

    /// Each node has all of its flavor's quota, because the manifests do not say how large real ones are.
    pub(super) fn fleet_steps(&self) -> Vec<DraftStep> {
        let holders = || {
            [kind::CLUSTER_QUEUE, kind::COHORT]
                .into_iter()
                .flat_map(|it| self.all(it))
        };
        let pods = self
            .all(kind::JOB)
            .iter()
            .map(|it| &it["spec"]["template"]["spec"]);
        let containers = pods.flat_map(|it| {
            items(&it["containers"])
                .iter()
                .chain(items(&it["initContainers"]))
        });
        let requested = containers
            .flat_map(|it| select(it, ["resources", "*"]))
            .filter_map(Value::as_object)
            .flat_map(|it| it.keys());
        let resources = BTreeSet::from_iter(requested.map(String::as_str).chain(["cpu", "memory"]));
        let step = |flavor: &Value| {
            let mut quota = BTreeMap::<_, Quantity>::new();
            for ((_, resource), amount) in holders()
                .flat_map(cohorts::nominal)
                .filter(|((it, _), _)| *it == flavor.name())
            {
                let sum = quota.entry(resource).or_insert(Quantity::ONE);
                *sum = sum.plus(amount.rounded_up(""));
            }
            let mut amounts =
                BTreeMap::from_iter(resources.iter().map(|it| (*it, PLENTY.to_owned())));
            amounts.extend(
                quota
                    .iter()
                    .map(|(resource, amount)| (*resource, amount.to_string())),
            );
            amounts.retain(|it, _| crate::steps::parse::table::is_resource(it));
            amounts.insert("pods", "10k".to_owned());
            let amounts = Vec::from_iter(
                amounts
                    .iter()
                    .map(|(resource, amount)| format!("{amount} {resource}")),
            );
            DraftStep::new(format!(
                "the flavor \"{}\" has 2 blocks of 2 racks of 2 nodes with {}",
                flavor.name(),
                amounts.join(" and ")
            ))
        };
        self.flavors_with_topology().map(step).collect()
    }
}
