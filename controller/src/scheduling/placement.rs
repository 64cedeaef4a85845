//! Whether pods may run on the nodes that a flavor stands for.

use k8s_openapi::api::core::v1 as core;

use crate::api::{ResourceFlavorSpec, StringMap};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Placement {
    pub node_selector: StringMap,
    /// Required node affinity: any one term must hold in full.
    pub affinity_terms: Vec<Vec<Requirement>>,
    pub tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub key: String,
    pub operator: String,
    pub values: Vec<String>,
}

/// An empty key or effect matches any, and so does a value of `None`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Toleration {
    key: String,
    value: Option<String>,
    effect: String,
}

impl From<&core::Toleration> for Toleration {
    fn from(toleration: &core::Toleration) -> Self {
        let any_value = toleration.operator.as_deref() == Some("Exists");
        Self {
            key: toleration.key.clone().unwrap_or_default(),
            value: (!any_value).then(|| toleration.value.clone().unwrap_or_default()),
            effect: toleration.effect.clone().unwrap_or_default(),
        }
    }
}

impl Toleration {
    fn covers(&self, taint: &core::Taint) -> bool {
        (self.key.is_empty() || self.key == taint.key)
            && (self.effect.is_empty() || self.effect == taint.effect)
            && self
                .value
                .as_deref()
                .is_none_or(|value| value == taint.value.as_deref().unwrap_or_default())
    }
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
    labels: StringMap,
    /// The taints that keep pods away and that the flavor's own tolerations do not cover.
    barriers: Vec<core::Taint>,
}

impl From<&ResourceFlavorSpec> for Flavor {
    fn from(spec: &ResourceFlavorSpec) -> Self {
        let is_barrier = |taint: &&core::Taint| {
            taint.effect != "PreferNoSchedule"
                && !spec
                    .tolerations
                    .iter()
                    .any(|own| Toleration::from(own).covers(taint))
        };
        Self {
            labels: spec.node_labels.clone(),
            barriers: spec
                .node_taints
                .iter()
                .filter(is_barrier)
                .cloned()
                .collect(),
        }
    }
}

impl Flavor {
    /// Why the pods cannot have this flavor. Labels that it does not define rule nothing out,
    /// since its nodes may well have them.
    pub(super) fn objection(&self, name: &str, pods: &Placement) -> Option<String> {
        let untolerated = |taint: &&core::Taint| {
            !pods
                .tolerations
                .iter()
                .any(|toleration| toleration.covers(taint))
        };
        if let Some(taint) = self.barriers.iter().find(untolerated) {
            let value = taint.value.as_deref().unwrap_or_default();
            return Some(format!(
                "untolerated taint {}={value}:{} in flavor {name}",
                taint.key, taint.effect
            ));
        }
        let selected = pods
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
        let attracted = pods.affinity_terms.is_empty() || pods.affinity_terms.iter().any(holds);
        (!selected || !attracted).then(|| format!("flavor {name} doesn't match node affinity"))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, from_value, json};

    use super::*;

    fn accepts(flavor: Value, pods: Placement) -> bool {
        Flavor::from(&from_value::<ResourceFlavorSpec>(flavor).unwrap())
            .objection("f", &pods)
            .is_none()
    }

    #[rstest]
    #[case("NoSchedule", json!({"key": "other", "operator": "Exists"}), false)]
    #[case("PreferNoSchedule", json!({"key": "other"}), true)]
    #[case("NoExecute", json!({"operator": "Exists"}), true)]
    #[case("NoSchedule", json!({"key": "spot", "value": "true"}), true)]
    #[case("NoSchedule", json!({"key": "spot"}), false)]
    #[case("NoExecute", json!({"key": "spot", "value": "true", "effect": "NoSchedule"}), false)]
    fn tolerations_count_on_the_pod_and_on_the_flavor(
        #[case] effect: &str,
        #[case] toleration: Value,
        #[case] accepted: bool,
    ) {
        let taints = json!([{"key": "spot", "value": "true", "effect": effect}]);
        let on_pod = vec![Toleration::from(&from_value(toleration.clone()).unwrap())];
        assert_eq!(
            accepts(
                json!({"nodeTaints": taints}),
                Placement {
                    tolerations: on_pod,
                    ..Placement::default()
                }
            ),
            accepted
        );
        assert_eq!(
            accepts(
                json!({"nodeTaints": taints, "tolerations": [toleration]}),
                Placement::default()
            ),
            accepted
        );
    }

    #[rstest]
    #[case("size", "In", "8", true)]
    #[case("size", "In", "4", false)]
    #[case("size", "NotIn", "8", false)]
    #[case("size", "DoesNotExist", "", false)]
    #[case("size", "Gt", "4", true)]
    #[case("size", "Lt", "8", false)]
    #[case("zone", "In", "a", true)]
    fn affinity_is_judged_on_the_labels_that_the_flavor_defines(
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
        assert_eq!(
            accepts(json!({"nodeLabels": {"size": "8"}}), pods),
            accepted
        );
    }
}
