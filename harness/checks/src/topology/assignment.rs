//! Where the pods of a pod set are to run.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{HOSTNAME, Request, node};
use crate::{Object, history::State, items, kind, label, liveness::pods};

/// The API server gives every pod these.
static TOLERATED_BY_DEFAULT: std::sync::LazyLock<[Value; 2]> = std::sync::LazyLock::new(|| {
    ["not-ready", "unreachable"].map(|it| serde_json::json!({"key": format!("node.kubernetes.io/{it}"), "operator": "Exists", "effect": "NoExecute"}))
});

/// Bounds memory. The API allows no more leaves in one slice.
const MAX_LEAVES: usize = 100_000;

/// One value for each level of an assignment.
pub type Leaf = Vec<String>;

/// A `topologyAssignment`, whichever way it is encoded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assignment {
    /// The labels that its leaves have values for.
    pub levels: Vec<String>,
    /// The number of pods in each leaf.
    pub leaves: BTreeMap<Leaf, i64>,
}

impl Assignment {
    /// Decodes the slices of v1beta2, or the domains of v1beta1.
    pub fn decode(encoded: &Value) -> Option<Self> {
        let texts =
            |list: &Value| Vec::from_iter(items(list).iter().map(|it| it.text().to_owned()));
        let domains = items(&encoded["domains"]).iter();
        let listed = domains.map(|it| (texts(&it["values"]), it["count"].number()));
        let sliced = items(&encoded["slices"]).iter().flat_map(|slice| {
            let count = usize::try_from(slice["domainCount"].number()).unwrap_or_default();
            (0..count).map(move |at| leaf_of(slice, at))
        });
        let mut leaves = BTreeMap::<_, i64>::new();
        for (leaf, count) in listed.chain(sliced).take(MAX_LEAVES) {
            let sum = leaves.entry(leaf).or_default();
            *sum = sum.saturating_add(count);
        }
        let levels = texts(&encoded["levels"]);
        encoded.is_object().then_some(Self { levels, leaves })
    }

    /// Whether each leaf is one node.
    pub fn names_hosts(&self) -> bool {
        self.levels.last().is_some_and(|it| it == HOSTNAME)
    }

    /// The leaf that a node's labels or a pod's selector point to, whether or not it is assigned.
    pub fn leaf_at(&self, labels: &Value) -> Option<Leaf> {
        let value = |level: &String| labels[level].as_str().map(str::to_owned);
        self.levels.iter().map(value).collect()
    }

    /// The number of pods in a leaf.
    pub fn count(&self, leaf: &Leaf) -> i64 {
        self.leaves.get(leaf).copied().unwrap_or_default()
    }
}

fn leaf_of(slice: &Value, at: usize) -> (Leaf, i64) {
    let value = |level: &Value| {
        let (universal, each) = (level["universal"].as_str(), &level["individual"]);
        let joined = || {
            [&each["prefix"], &each["roots"][at], &each["suffix"]]
                .map(Object::text)
                .concat()
        };
        universal.map_or_else(joined, str::to_owned)
    };
    let counts = &slice["podCounts"];
    (
        items(&slice["valuesPerLevel"]).iter().map(value).collect(),
        counts["universal"]
            .as_i64()
            .unwrap_or(counts["individual"][at].number()),
    )
}

/// A pod set that has a topology assignment.
pub struct PlacedSet<'a> {
    /// Its Workload.
    pub workload: &'a Value,
    /// Its entry in `spec.podSets`.
    pub spec: &'a Value,
    /// Its entry in `status.admission.podSetAssignments`.
    pub granted: &'a Value,
    /// Where its pods are to run.
    pub assignment: Assignment,
}

/// The pod sets of a Workload that have a topology assignment.
pub fn placed_sets(workload: &Value) -> impl Iterator<Item = PlacedSet<'_>> {
    let all = items(&workload["status"]["admission"]["podSetAssignments"]).iter();
    all.filter_map(move |granted| {
        let assignment = Assignment::decode(&granted["topologyAssignment"])?;
        let mut specs = items(&workload["spec"]["podSets"]).iter();
        let spec = specs.find(|it| it["name"] == granted["name"])?;
        Some(PlacedSet {
            workload,
            spec,
            granted,
            assignment,
        })
    })
}

impl<'a> PlacedSet<'a> {
    /// The name of the pod set.
    pub fn name(&self) -> &'a str {
        self.spec["name"].text()
    }

    /// What it asks for.
    pub fn request(&self) -> Request<'a> {
        Request::of(self.spec)
    }

    /// The number of pods that it was granted.
    pub fn count(&self) -> i64 {
        self.granted["count"]
            .as_i64()
            .unwrap_or(self.spec["count"].number())
    }

    /// The one among its flavors that has a topology.
    pub fn flavor<'s>(&self, state: &'s State) -> Option<&'s Value> {
        let names = self.granted["flavors"].as_object()?.values();
        let mut flavors = names.filter_map(|it| state.get(kind::FLAVOR, it.text()));
        flavors.find(|it| it["spec"]["topologyName"].is_string())
    }

    /// The assigned leaf that a node is in. Nodes of another flavor may have the same racks.
    pub fn leaf_of(&self, state: &State, node: &Value) -> Option<Leaf> {
        let is_of_flavor = || {
            self.flavor(state)
                .is_some_and(|it| node::is_of_flavor(node, it))
        };
        let leaf = self.assignment.leaf_at(&node["metadata"]["labels"])?;
        (self.assignment.count(&leaf) > 0 && (self.assignment.names_hosts() || is_of_flavor()))
            .then_some(leaf)
    }

    /// Whether a pod is one of its own.
    pub fn has(&self, state: &State, pod: &Value) -> bool {
        let name = pod.label_or_annotation(label::POD_SET);
        let name = name.or_else(|| pods::assignment_of(self.workload, pod)?["name"].as_str());
        name == Some(self.name()) && pods::belongs_to(state, pod, self.workload)
    }

    /// Its pods that have not ended, also those that are being deleted.
    pub fn pods<'s>(&self, state: &'s State) -> Vec<&'s Value> {
        Vec::from_iter(
            state
                .all(kind::POD)
                .filter(|it| !it.has_ended() && self.has(state, it)),
        )
    }

    /// The tolerations of its template, its flavor and its admission checks.
    pub fn tolerations<'s>(&self, state: &'s State) -> Vec<&'s Value>
    where
        'a: 's,
    {
        let checks = items(&self.workload["status"]["admissionChecks"]).iter();
        let updates = checks
            .flat_map(|it| items(&it["podSetUpdates"]))
            .filter(|it| it["name"] == self.name());
        let specs = [&self.spec["template"]["spec"]]
            .into_iter()
            .chain(self.flavor(state).map(|it| &it["spec"]));
        specs
            .chain(updates)
            .flat_map(|it| items(&it["tolerations"]))
            .chain(&*TOLERATED_BY_DEFAULT)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::v1beta1("domains: [{values: [b1, r1.x], count: 2}, {values: [b1, r2.x], count: 1}]")]
    #[case::one_slice(
        "slices: [{domainCount: 2, valuesPerLevel: [{universal: b1}, {individual: {prefix: r, roots: ['1', '2'], suffix: .x}}], podCounts: {individual: [2, 1]}}]"
    )]
    #[case::two_slices(
        "slices: [{domainCount: 1, valuesPerLevel: [{universal: b1}, {universal: r2.x}], podCounts: {universal: 1}}, {domainCount: 1, valuesPerLevel: [{individual: {roots: [b1]}}, {universal: r1.x}], podCounts: {universal: 2}}]"
    )]
    fn every_encoding_gives_the_same_leaves(#[case] encoded: &str) {
        let decoded = Assignment::decode(&serde_yaml::from_str(encoded).unwrap()).unwrap();
        let leaves = Vec::from_iter(
            decoded
                .leaves
                .iter()
                .map(|(leaf, count)| (leaf.join("/"), *count)),
        );
        assert_eq!(
            leaves,
            [("b1/r1.x".to_owned(), 2), ("b1/r2.x".to_owned(), 1)]
        );
    }
}
