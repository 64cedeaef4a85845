//! Whether a pod can run on the nodes that a ResourceFlavor describes.

use serde_json::Value;

use crate::{Object, items};

/// How to treat a rule about a node label that the flavor does not define.
#[derive(Clone, Copy, PartialEq)]
pub enum UnknownLabel {
    /// The flavor's nodes may have any value, so the rule can hold.
    Holds,
    /// Only rules that surely hold are accepted.
    Fails,
}

/// Whether the pod's node selector and required affinity accept the flavor's labels.
pub fn accepts_labels(pod: &Value, flavor: &Value, unknown: UnknownLabel) -> bool {
    let check = |key: &str, holds: &dyn Fn(&str) -> bool| {
        let label = flavor["spec"]["nodeLabels"][key].as_str();
        label.map_or(unknown == UnknownLabel::Holds, holds)
    };
    let mut selector = pod["nodeSelector"].as_object().into_iter().flatten();
    let required =
        &pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let terms = items(&required["nodeSelectorTerms"]);
    let term_holds = |term: &Value| {
        let rules = items(&term["matchExpressions"]);
        let only_labels = !rules.is_empty() && items(&term["matchFields"]).is_empty();
        (only_labels || unknown == UnknownLabel::Holds)
            && rules
                .iter()
                .all(|rule| check(rule["key"].text(), &|label| matches(rule, label)))
    };
    selector.all(|(key, wanted)| check(key, &|label| wanted == label))
        && (terms.is_empty() || terms.iter().any(term_holds))
}

fn matches(rule: &Value, label: &str) -> bool {
    let is_listed = items(&rule["values"]).iter().any(|value| value == label);
    let numbers = label
        .parse::<i64>()
        .ok()
        .zip(rule["values"][0].text().parse::<i64>().ok());
    match rule["operator"].text() {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => true,
        "Gt" => numbers.is_some_and(|(label, bound)| label > bound),
        "Lt" => numbers.is_some_and(|(label, bound)| label < bound),
        _ => false,
    }
}

/// The first of the flavor's taints that keeps pods away and that none of `tolerations` covers.
pub fn untolerated<'a>(flavor: &'a Value, tolerations: &[&Value]) -> Option<&'a Value> {
    first_untolerated(items(&flavor["spec"]["nodeTaints"]), tolerations)
}

/// The same, for any list of taints.
pub fn first_untolerated<'a>(taints: &'a [Value], tolerations: &[&Value]) -> Option<&'a Value> {
    let tolerates = |toleration: &Value, taint: &Value| {
        let covers = |field: &str| ["", taint[field].text()].contains(&toleration[field].text());
        covers("key")
            && covers("effect")
            && (toleration["operator"] == "Exists"
                || toleration["value"].text() == taint["value"].text())
    };
    taints.iter().find(|taint| {
        taint["effect"] != "PreferNoSchedule" && !tolerations.iter().any(|it| tolerates(it, taint))
    })
}
