//! Converts between v1beta2, which scenarios use, and the older API versions that a target may
//! store or serve.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use kueue_conformance_checks::{Kind, Object, items, kind, put, take};

const SCENARIO_VERSION: &str = "v1beta2";
/// Newest first.
const VERSIONS: [&str; 3] = [SCENARIO_VERSION, "v1beta1", "v1alpha1"];

/// Fields that were only moved: the kind, the older version, the path in v1beta2 and the path in
/// the older version.
const MOVED: &[(Kind, &str, &[&str], &[&str])] = &[
    (
        kind::CLUSTER_QUEUE,
        "v1beta1",
        &["spec", "cohortName"],
        &["spec", "cohort"],
    ),
    (
        kind::LOCAL_QUEUE,
        "v1beta1",
        &["status", "flavorsUsage"],
        &["status", "flavorUsage"],
    ),
    (
        kind::COHORT,
        "v1alpha1",
        &["spec", "parentName"],
        &["spec", "parent"],
    ),
    (
        kind::MULTIKUEUE_CLUSTER,
        "v1beta1",
        &["spec", "clusterSource", "kubeConfig"],
        &["spec", "kubeConfig"],
    ),
    (
        kind::WORKLOAD,
        "v1beta1",
        &["status", "accumulatedPastExecutionTimeSeconds"],
        &["status", "accumulatedPastExexcutionTimeSeconds"],
    ),
];

/// The older names of `MayStopSearch`.
const STOP_SEARCH: [(&str, &str); 2] = [
    ("/spec/flavorFungibility/whenCanBorrow", "Borrow"),
    ("/spec/flavorFungibility/whenCanPreempt", "Preempt"),
];

/// Group, kind and v1beta1 source of the two kinds of priority class.
const PRIORITY_SOURCES: [(&str, &str, &str); 2] = [
    (
        kind::KUEUE,
        "WorkloadPriorityClass",
        "kueue.x-k8s.io/workloadpriorityclass",
    ),
    (
        "scheduling.k8s.io",
        "PriorityClass",
        "scheduling.k8s.io/priorityclass",
    ),
];

/// The version in which the harness addresses each of Kueue's kinds.
#[derive(Clone, Debug, Default)]
pub struct ApiVersions {
    versions: BTreeMap<String, &'static str>,
}

impl ApiVersions {
    /// Chooses a version for each of Kueue's CRDs. The storage version is preferred: any other
    /// needs the manager's conversion webhook, so it cannot be read while the manager is stopped.
    pub fn of<'a>(crds: impl IntoIterator<Item = &'a Value>) -> Self {
        let chosen = |crd: &Value| {
            let newest = |flag: &str| {
                VERSIONS.into_iter().find(|name| {
                    items(&crd["spec"]["versions"])
                        .iter()
                        .any(|v| v["name"] == *name && v["served"] == true && v[flag] == true)
                })
            };
            let version = newest("storage").or_else(|| newest("served"))?;
            Some((crd["spec"]["names"]["kind"].text().to_owned(), version))
        };
        let ours = crds
            .into_iter()
            .filter(|crd| crd["spec"]["group"] == kind::KUEUE);
        Self {
            versions: ours.filter_map(chosen).collect(),
        }
    }

    /// Addresses one kind in the version that a manifest uses. Returns `None` for an unknown
    /// version.
    pub fn of_version(kind: Kind, version: &str) -> Option<Self> {
        let known = VERSIONS.into_iter().find(|known| *known == version)?;
        let versions = [(kind.name.to_owned(), known)].into();
        Some(Self { versions })
    }

    /// Whether the kind has a CRD in a known version. This is true of every kind outside Kueue's
    /// group.
    pub fn serves(&self, kind: Kind) -> bool {
        kind.group != kind::KUEUE || self.versions.contains_key(kind.name)
    }

    /// The version in which to address a kind. A `Kind` whose own version is not v1beta2 keeps it.
    pub fn version(&self, kind: Kind) -> &'static str {
        self.versions
            .get(kind.name)
            .filter(|_| kind.version == SCENARIO_VERSION)
            .copied()
            .unwrap_or(kind.version)
    }

    /// Converts an object to the version that the target serves.
    pub fn encode(&self, kind: Kind, object: &mut Value) {
        let version = self.version(kind);
        put(
            object,
            &["apiVersion"],
            json!(kind::api_version(kind.group, version)),
        );
        put(object, &["kind"], json!(kind.name));
        if version == kind.version {
            return;
        }
        for (_, _, new, old) in MOVED
            .iter()
            .filter(|moved| (moved.0, moved.1) == (kind, version))
        {
            move_field(object, new, old);
        }
        take(object, &["spec", "clusterSource"]);
        for (field, old) in STOP_SEARCH {
            replace_value(object, field, "MayStopSearch", old);
        }
        if let Some(class) = take(object, &["spec", "priorityClassRef"]) {
            let source = PRIORITY_SOURCES
                .iter()
                .find(|(_, kind, _)| class["kind"] == *kind);
            put(
                object,
                &["spec", "priorityClassName"],
                class["name"].clone(),
            );
            put(
                object,
                &["spec", "priorityClassSource"],
                json!(source.map(|source| source.2)),
            );
        }
    }

    /// Converts an object from the target to the version that scenarios use.
    pub fn decode(&self, kind: Kind, object: &mut Value) {
        let version = self.version(kind);
        put(
            object,
            &["apiVersion"],
            json!(kind::api_version(kind.group, kind.version)),
        );
        put(object, &["kind"], json!(kind.name));
        if version == kind.version {
            return;
        }
        for (_, _, new, old) in MOVED
            .iter()
            .filter(|moved| (moved.0, moved.1) == (kind, version))
        {
            move_field(object, old, new);
        }
        for (field, old) in STOP_SEARCH {
            replace_value(object, field, old, "MayStopSearch");
        }
        let source = take(object, &["spec", "priorityClassSource"]).unwrap_or_default();
        if let Some((group, kind, _)) = PRIORITY_SOURCES.iter().find(|known| source == known.2) {
            let name = take(object, &["spec", "priorityClassName"]);
            put(
                object,
                &["spec", "priorityClassRef"],
                json!({"group": group, "kind": kind, "name": name}),
            );
        }
    }
}

fn move_field(object: &mut Value, from: &[&str], to: &[&str]) {
    if let Some(value) = take(object, from) {
        put(object, to, value);
    }
}

fn replace_value(object: &mut Value, pointer: &str, from: &str, to: &str) {
    if let Some(word) = object.pointer_mut(pointer).filter(|word| **word == from) {
        *word = json!(to);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case(kind::CLUSTER_QUEUE,
        json!({"cohortName": "c", "flavorFungibility": {"whenCanBorrow": "MayStopSearch", "whenCanPreempt": "TryNextFlavor"}}),
        json!({"cohort": "c", "flavorFungibility": {"whenCanBorrow": "Borrow", "whenCanPreempt": "TryNextFlavor"}}))]
    #[case(kind::MULTIKUEUE_CLUSTER, json!({"clusterSource": {"kubeConfig": {"location": "s"}}}), json!({"kubeConfig": {"location": "s"}}))]
    #[case(kind::WORKLOAD,
        json!({"priorityClassRef": {"group": "scheduling.k8s.io", "kind": "PriorityClass", "name": "p"}}),
        json!({"priorityClassName": "p", "priorityClassSource": "scheduling.k8s.io/priorityclass"}))]
    fn translates_to_v1beta1_and_back(
        #[case] kind: Kind,
        #[case] in_scenario: Value,
        #[case] served: Value,
    ) {
        let crd = json!({"spec": {"group": kind::KUEUE, "names": {"kind": kind.name}, "versions": [
            {"name": "v1beta1", "served": true}, {"name": "v1beta2", "served": false},
        ]}});
        let api_versions = ApiVersions::of([&crd]);
        let mut object = json!({ "spec": in_scenario });
        api_versions.encode(kind, &mut object);
        assert_eq!(
            (&object["apiVersion"], &object["spec"]),
            (&json!("kueue.x-k8s.io/v1beta1"), &served)
        );
        api_versions.decode(kind, &mut object);
        assert_eq!(object["spec"], in_scenario);
    }

    #[rstest]
    #[case("v1beta1", "v1beta1")]
    #[case("v1beta2", "v1beta2")]
    #[case("v1", "v1beta2")]
    fn prefers_the_storage_version(#[case] stored: &str, #[case] in_scenario: &str) {
        let versions = ["v1beta1", "v1beta2", "v1"]
            .map(|name| json!({"name": name, "served": true, "storage": name == stored}));
        let crd = json!({"spec": {"group": kind::KUEUE, "names": {"kind": "Workload"}, "versions": versions}});
        assert_eq!(ApiVersions::of([&crd]).version(kind::WORKLOAD), in_scenario);
    }
}
