//! The role of a pod: a hash of the fields that bear on its admission. Pods of one role share a pod
//! set.
//!
//! It must be the hash that Kueue computes, or after a take-over a replacement pod would not fit
//! its group's Workload. So the fields keep the API server's exact JSON, and are sorted by name.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::api::PodSpec;
use crate::api::PodTemplate;

type Field = Option<Box<RawValue>>;

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Shape {
    affinity: Field,
    containers: Option<Vec<Container>>,
    init_containers: Option<Vec<Container>>,
    node_selector: Field,
    overhead: Field,
    priority: Field,
    resource_claims: Field,
    #[serde(
        skip_serializing_if = "Option::is_none",
        serialize_with = "only_requests"
    )]
    resources: Option<Resources>,
    runtime_class_name: Field,
    tolerations: Field,
    topology_spread_constraints: Field,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Container {
    ports: Field,
    resources: Resources,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Resources {
    requests: Field,
}

fn only_requests<S: serde::Serializer>(
    resources: &Option<Resources>,
    to: S,
) -> Result<S::Ok, S::Error> {
    let requests = resources.as_ref().map(|resources| &resources.requests);
    requests.serialize(to)
}

pub fn role_of(spec: &PodSpec) -> serde_json::Result<String> {
    let shape = serde_json::to_string(&serde_json::from_str::<Shape>(spec.text.get())?)?;
    let digest = Sha256::digest(format!(r#"{{"spec":{shape}}}"#));
    Ok(digest[..4]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect())
}

/// The fields that make a pod's role in which two templates differ, as paths below the template.
pub fn differences(old: &PodTemplate, new: &PodTemplate) -> Vec<String> {
    #[derive(Default, Deserialize, Serialize)]
    #[serde(default)]
    struct Template {
        spec: Shape,
    }
    let [old, new] = [old, new].map(|template| {
        serde_json::to_value(template.decode::<Template>().unwrap_or_default()).unwrap_or_default()
    });
    let field_path = |operation: &json_patch::PatchOperation| {
        let steps = operation
            .path()
            .tokens()
            .map(|token| match token.decoded() {
                step if step.parse::<usize>().is_ok() => format!("[{step}]"),
                step => format!(".{step}"),
            });
        steps.collect::<String>().trim_start_matches('.').to_owned()
    };
    json_patch::diff(&old, &new)
        .iter()
        .map(field_path)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_kueue() {
        // The API server's JSON for a pod to which Kueue v0.19.2 gave this role.
        let spec = concat!(
            r#"{"containers":[{"name":"main","image":"none","resources":{"requests":{"cpu":"2"}}}],"#,
            r#""restartPolicy":"Never","tolerations":["#,
            r#"{"key":"node.kubernetes.io/not-ready","operator":"Exists","effect":"NoExecute","tolerationSeconds":1},"#,
            r#"{"key":"node.kubernetes.io/unreachable","operator":"Exists","effect":"NoExecute","tolerationSeconds":1}"#,
            r#"],"priority":0}"#,
        );
        let role = role_of(&serde_json::from_str(spec).unwrap());
        assert_eq!(role.unwrap(), "23b097fe");
    }
}
