//! Matches a pod's node selector, affinity and tolerations against the labels and taints of a flavor
//! or a node.

use std::collections::BTreeMap;

use crate::Topology;

pub(crate) type Labels = BTreeMap<String, String>;

/// The key of a [`Requirement`] about the node's name. No label can have it.
pub const NODE_NAME: &str = ".metadata.name";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Placement {
    pub node_selector: Labels,
    /// The required node affinity. All requirements of at least one term must hold.
    pub affinity_terms: Vec<Vec<Requirement>>,
    pub tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub key: String,
    pub operator: String,
    pub values: Vec<String>,
}

/// An empty key, an empty effect and a value of `None` each match anything.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Toleration {
    pub key: String,
    pub value: Option<String>,
    pub effect: String,
    /// Whether it lets a pod stay only for some seconds.
    pub is_temporary: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

impl Toleration {
    fn covers(&self, taint: &Taint) -> bool {
        (self.key.is_empty() || self.key == taint.key)
            && (self.effect.is_empty() || self.effect == taint.effect)
            && self
                .value
                .as_ref()
                .is_none_or(|value| *value == taint.value)
    }
}

impl Taint {
    fn keeps_pods_away(&self) -> bool {
        self.effect != "PreferNoSchedule"
    }
}

impl Placement {
    /// Whether the pod may start on a node with these taints, and will not be evicted for them.
    pub fn tolerates_for_good(&self, taints: &[Taint]) -> bool {
        taints
            .iter()
            .filter(|it| it.keeps_pods_away())
            .all(|taint| {
                // Kubernetes goes by the first toleration that matches.
                let first = self.tolerations.iter().find(|it| it.covers(taint));
                first.is_some_and(|it| !it.is_temporary || taint.effect != "NoExecute")
            })
    }

    pub(crate) fn selects_all_nodes(&self) -> bool {
        self.node_selector.is_empty() && self.affinity_terms.is_empty()
    }

    pub(crate) fn selects(&self, name: &str, labels: &Labels) -> bool {
        let holds = |rule: &Requirement| match labels.get(&rule.key) {
            Some(label) => rule.accepts(label),
            None if rule.key == NODE_NAME => rule.accepts(name),
            None => matches!(&*rule.operator, "NotIn" | "DoesNotExist"),
        };
        let mut terms = self.affinity_terms.iter();
        has_all(labels, &self.node_selector)
            && (terms.len() == 0 || terms.any(|term| !term.is_empty() && term.iter().all(holds)))
    }
}

fn has_all(labels: &Labels, wanted: &Labels) -> bool {
    wanted
        .iter()
        .all(|(key, value)| labels.get(key) == Some(value))
}

impl Requirement {
    fn accepts(&self, label: &str) -> bool {
        let numbers = || {
            Some((
                label.parse::<i64>().ok()?,
                self.values.first()?.parse::<i64>().ok()?,
            ))
        };
        match self.operator.as_str() {
            "In" => self.values.iter().any(|value| value == label),
            "NotIn" => self.values.iter().all(|value| value != label),
            "Exists" => true,
            "Gt" => numbers().is_some_and(|(label, bound)| label > bound),
            "Lt" => numbers().is_some_and(|(label, bound)| label < bound),
            _ => false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flavor {
    labels: Labels,
    /// The taints that keep pods away and that the flavor's own tolerations do not cover.
    blocking_taints: Vec<Taint>,
    tolerations: Vec<Toleration>,
    pub(crate) topology: Option<Topology>,
}

impl Flavor {
    pub fn new(labels: Labels, mut taints: Vec<Taint>, tolerations: &[Toleration]) -> Self {
        taints.retain(|taint| {
            taint.keeps_pods_away() && !tolerations.iter().any(|own| own.covers(taint))
        });
        Self {
            labels,
            blocking_taints: taints,
            tolerations: tolerations.to_vec(),
            topology: None,
        }
    }

    pub fn with_topology(self, topology: Option<Topology>) -> Self {
        Self { topology, ..self }
    }

    pub(crate) fn selects(&self, node_labels: &Labels) -> bool {
        has_all(node_labels, &self.labels)
    }

    /// What is left to check on each node of this flavor, for pods that have got its tolerations.
    pub(crate) fn on_its_nodes(&self, pods: &Placement) -> Placement {
        let mut pods = pods.clone();
        pods.node_selector
            .retain(|key, value| self.labels.get(key) != Some(value));
        pods.tolerations.extend_from_slice(&self.tolerations);
        pods
    }

    /// Why the pods cannot use this flavor, if they cannot. Labels that the flavor does not define
    /// are ignored, because its nodes may still have them.
    pub(super) fn mismatch(&self, name: &str, pods: &Placement) -> Option<String> {
        let untolerated = |taint: &&Taint| {
            !pods
                .tolerations
                .iter()
                .any(|toleration| toleration.covers(taint))
        };
        if let Some(taint) = self.blocking_taints.iter().find(untolerated) {
            return Some(format!(
                "untolerated taint {}={}:{} in flavor {name}",
                taint.key, taint.value, taint.effect
            ));
        }
        let selector_matches = pods
            .node_selector
            .iter()
            .all(|(key, wanted)| self.labels.get(key).is_none_or(|label| label == wanted));
        let holds = |term: &Vec<Requirement>| {
            term.iter().all(|rule| {
                self.labels
                    .get(&rule.key)
                    .is_none_or(|label| rule.accepts(label))
            })
        };
        let affinity_matches =
            pods.affinity_terms.is_empty() || pods.affinity_terms.iter().any(holds);
        (!selector_matches || !affinity_matches)
            .then(|| format!("flavor {name} doesn't match node affinity"))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("NoSchedule", "other", None, "", false)]
    #[case("PreferNoSchedule", "other", Some(""), "", true)]
    #[case("NoExecute", "", None, "", true)]
    #[case("NoSchedule", "spot", Some("true"), "", true)]
    #[case("NoSchedule", "spot", Some(""), "", false)]
    #[case("NoExecute", "spot", Some("true"), "NoSchedule", false)]
    fn tolerations_count_on_the_pod_and_on_the_flavor(
        #[case] taint_effect: &str,
        #[case] key: &str,
        #[case] value: Option<&str>,
        #[case] effect: &str,
        #[case] accepted: bool,
    ) {
        let taints = vec![Taint {
            key: "spot".into(),
            value: "true".into(),
            effect: taint_effect.into(),
        }];
        let tolerations = [Toleration {
            key: key.into(),
            value: value.map(str::to_owned),
            effect: effect.into(),
            is_temporary: false,
        }];
        for (on_flavor, on_pod) in [(&tolerations[..], &[][..]), (&[], &tolerations)] {
            let flavor = Flavor::new(Labels::new(), taints.clone(), on_flavor);
            let pods = Placement {
                tolerations: on_pod.to_vec(),
                ..Placement::default()
            };
            assert_eq!(flavor.mismatch("f", &pods).is_none(), accepted);
        }
    }

    #[rstest]
    #[case("size", "In", "8", true)]
    #[case("size", "In", "4", false)]
    #[case("size", "NotIn", "8", false)]
    #[case("size", "DoesNotExist", "", false)]
    #[case("size", "Gt", "4", true)]
    #[case("size", "Lt", "8", false)]
    #[case("zone", "In", "a", true)]
    fn affinity_is_matched_only_against_labels_that_the_flavor_defines(
        #[case] key: &str,
        #[case] operator: &str,
        #[case] value: &str,
        #[case] accepted: bool,
    ) {
        let term = vec![Requirement {
            key: key.into(),
            operator: operator.into(),
            values: vec![value.into()],
        }];
        let pods = Placement {
            affinity_terms: vec![term],
            ..Placement::default()
        };
        let flavor = Flavor::new([("size".into(), "8".into())].into(), Vec::new(), &[]);
        assert_eq!(flavor.mismatch("f", &pods).is_none(), accepted);
    }
}
