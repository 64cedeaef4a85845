//! Keeps scenarios on one cluster apart: each has a namespace, and a prefix for cluster-scoped
//! names. A scenario that has a whole cluster needs neither, so its names stay as they are written.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    JobKind, Kind, Object, job_kind, key,
    kind::{self, Isolation},
    label, put,
    topology::HOSTNAME,
};

/// The namespace and name prefix of one scenario.
#[derive(Clone, Debug)]
pub struct Scope {
    namespace: String,
    prefix: String,
    /// The other namespaces of a scenario that has a whole cluster.
    others: BTreeSet<String>,
    /// Whether the scenario has nodes of its own, and speaks of no others.
    has_fleet: bool,
}

/// The fields that name cluster-scoped objects, in either API version. `*` stands for each element
/// of a list or map. The fields of job kinds follow from their [`JobKind`].
const REFERENCES: &[(Kind, &[&str])] = &[
    (kind::LOCAL_QUEUE, &["spec clusterQueue"]),
    (
        kind::CLUSTER_QUEUE,
        &[
            "spec cohortName",
            "spec cohort",
            "spec admissionChecks *",
            "spec resourceGroups * flavors * name",
            "spec admissionChecksStrategy admissionChecks * name",
            "spec admissionChecksStrategy admissionChecks * onFlavors *",
        ],
    ),
    (
        kind::COHORT,
        &["spec parentName", "spec resourceGroups * flavors * name"],
    ),
    (
        kind::FLAVOR,
        &[
            "spec topologyName",
            "spec nodeLabels kueue-conformance/fleet",
        ],
    ),
    (kind::ADMISSION_CHECK, &["spec parameters name"]),
    (kind::MULTIKUEUE_CONFIG, &["spec clusters *"]),
    (kind::POLICY_BINDING, &["spec policyName"]),
    (
        kind::WORKLOAD,
        &[
            "spec priorityClassRef name",
            "spec priorityClassName",
            "spec podSets * template spec runtimeClassName",
            "status admission clusterQueue",
            "status admission podSetAssignments * flavors *",
            "status admissionChecks * name",
            "status unhealthyNodes * name",
            "status nominatedClusterNames *",
        ],
    ),
];

const POD_REFERENCES: [&str; 2] = ["priorityClassName", "runtimeClassName"];

impl Scope {
    /// A scope with a random namespace.
    pub fn fresh() -> Self {
        Self::named(&format!("kc{:08x}", rand::random::<u32>()))
    }

    /// The scope with this namespace.
    pub fn named(namespace: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            prefix: format!("{namespace}-"),
            others: BTreeSet::new(),
            has_fleet: false,
        }
    }

    /// The scope of a scenario that has a whole cluster, and uses these namespaces beside `default`.
    pub fn whole_cluster(others: BTreeSet<String>) -> Self {
        Self {
            namespace: key::DEFAULT_NAMESPACE.to_owned(),
            prefix: String::new(),
            others,
            has_fleet: false,
        }
    }

    /// The same scope, for a scenario that does or does not have nodes of its own.
    pub fn with_fleet(self, has_fleet: bool) -> Self {
        Self { has_fleet, ..self }
    }

    /// How the scenario's objects of a kind are kept apart from others.
    pub fn isolation(&self, kind: Kind) -> Isolation {
        match kind {
            kind::NODE if self.has_fleet => Isolation::Prefixed,
            _ => kind.isolation,
        }
    }

    /// Whether the scenario has a whole cluster.
    pub fn is_whole_cluster(&self) -> bool {
        self.prefix.is_empty()
    }

    /// What the URLs of the scenario's objects have in common. It is empty for a whole cluster.
    pub fn path_part(&self) -> &str {
        self.prefix.trim_end_matches('-')
    }

    /// Every namespace of the scenario.
    pub fn namespaces(&self) -> impl Iterator<Item = &String> {
        self.others.iter().chain([&self.namespace])
    }

    /// The namespace and name of the object with this key.
    pub fn locate<'a>(&'a self, key: &'a str) -> (&'a str, &'a str) {
        match key::split(key) {
            _ if !self.is_whole_cluster() => (&self.namespace, key),
            ("", name) => (&self.namespace, name),
            elsewhere => elsewhere,
        }
    }

    /// Whether [`Scope::fresh`] made this namespace's name.
    pub(crate) fn is_generated(namespace: &str) -> bool {
        let number = namespace.strip_prefix("kc").filter(|it| it.len() == 8);
        number.is_some_and(|it| it.bytes().all(|digit| digit.is_ascii_hexdigit()))
    }

    /// The scenario's namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The name in the cluster of what a scenario calls `name`.
    pub fn name(&self, kind: Kind, name: &str) -> String {
        match self.isolation(kind) {
            Isolation::Prefixed => self.prefixed(name),
            Isolation::Namespaced | Isolation::Shared => name.to_owned(),
        }
    }

    fn prefixed(&self, name: &str) -> String {
        if name.is_empty() || name.starts_with(&self.prefix) {
            name.to_owned()
        } else {
            format!("{}{name}", self.prefix)
        }
    }

    /// Removes the prefix from every name in a text.
    pub fn shorten(&self, text: &str) -> String {
        text.replace(&self.prefix, "")
    }

    /// A cluster-scoped name without the prefix that [`Scope::fresh`] gave it.
    pub fn unprefixed(name: &str) -> &str {
        name.split_once('-')
            .filter(|(head, _)| Self::is_generated(head))
            .map_or(name, |(_, rest)| rest)
    }

    /// Puts a new object into its namespace, or gives it the prefix and label.
    pub fn adopt(&self, kind: Kind, object: &mut Value) {
        if kind.isolation == Isolation::Namespaced {
            let key = object.key().into_owned();
            let (namespace, name) = self.locate(&key);
            put(object, &["metadata", "namespace"], json!(namespace));
            if self.is_whole_cluster() && !object.name().is_empty() {
                put(object, &["metadata", "name"], json!(name));
            }
        } else {
            put(
                object,
                &["metadata", "labels", label::SCENARIO],
                json!(self.namespace),
            );
        }
        if self.isolation(kind) == Isolation::Prefixed {
            self.prefix_at(object, &["metadata", "name"]);
        }
        if kind == kind::POD && self.has_fleet {
            self.prefix_at(object, &["spec", "nodeName"]);
        }
        self.qualify(kind, object);
    }

    /// Prefixes the cluster-scoped names that an object refers to.
    pub fn qualify(&self, kind: Kind, object: &mut Value) {
        let paths = REFERENCES
            .iter()
            .filter(|(owner, _)| owner.name == kind.name)
            .flat_map(|(_, paths)| *paths);
        for path in paths {
            self.prefix_at(object, &path.split(' ').collect::<Vec<_>>());
        }
        if kind == kind::NODE && self.has_fleet {
            for key in [label::FLEET, HOSTNAME] {
                self.prefix_at(object, &["metadata", "labels", key]);
            }
        }
        if let Some(job_kind) = JobKind::of(kind) {
            self.prefix_at(object, &["metadata", "labels", label::PRIORITY_CLASS]);
            self.prefix_at(
                object,
                &["spec", "runPolicy", "schedulingPolicy", "priorityClass"],
            );
            if object["spec"]["runtimeRef"]["kind"] != "TrainingRuntime" {
                self.prefix_at(object, &["spec", "runtimeRef", "name"]);
            }
            for field in POD_REFERENCES {
                for path in job_kind.pod_spec_paths(field) {
                    self.prefix_at(object, &path);
                }
            }
        }
        let is_custom = job_kind::operated()
            .any(|(it, operator)| it.kind == kind || operator.related.contains(&kind));
        if is_custom {
            self.prefix_in_pod_specs(object);
        }
    }

    /// An AppWrapper or a training runtime has pod specs at places that no path describes.
    fn prefix_in_pod_specs(&self, value: &mut Value) {
        if value["containers"].is_array() {
            POD_REFERENCES
                .iter()
                .for_each(|field| self.prefix_at(value, &[field]));
        }
        match value {
            Value::Array(list) => list.iter_mut().for_each(|it| self.prefix_in_pod_specs(it)),
            Value::Object(map) => map.values_mut().for_each(|it| self.prefix_in_pod_specs(it)),
            _ => {}
        }
    }

    fn prefix_at(&self, value: &mut Value, path: &[&str]) {
        match (path, value) {
            ([], Value::String(name)) => *name = self.prefixed(name),
            (["*", rest @ ..], Value::Array(list)) => {
                list.iter_mut().for_each(|item| self.prefix_at(item, rest))
            }
            (["*", rest @ ..], Value::Object(map)) => {
                map.values_mut().for_each(|item| self.prefix_at(item, rest))
            }
            ([field, rest @ ..], Value::Object(map)) => {
                if let Some(inner) = map.get_mut(*field) {
                    self.prefix_at(inner, rest);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    fn prefixes_the_classes_of_a_pod_wherever_a_custom_kind_has_it(
        #[values("AppWrapper", "TrainingRuntime")] kind: &str,
    ) {
        let object = |class: &str| json!({"spec": {"parts": [{"containers": [], "runtimeClassName": class, "priorityClassName": class}]}});
        let mut written = object("fast");
        Scope::named("kc1").qualify(Kind::named(kind).unwrap(), &mut written);
        assert_eq!(written, object("kc1-fast"));
    }

    #[test]
    fn prefixes_a_name_and_its_references_once() {
        let scope = Scope::named("kc1");
        let mut queue = json!({
            "metadata": {"name": "team"},
            "spec": {"cohortName": "all", "resourceGroups": [{"flavors": [{"name": "spot", "resources": [{"name": "cpu"}]}]}]},
        });
        scope.adopt(kind::CLUSTER_QUEUE, &mut queue);
        scope.qualify(kind::CLUSTER_QUEUE, &mut queue);
        assert_eq!(
            queue,
            json!({
                "metadata": {"name": "kc1-team", "labels": {label::SCENARIO: "kc1"}},
                "spec": {"cohortName": "kc1-all", "resourceGroups": [{"flavors": [{"name": "kc1-spot", "resources": [{"name": "cpu"}]}]}]},
            })
        );
    }
}
