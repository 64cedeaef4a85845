//! Builds the ProvisioningRequest and PodTemplates that a Workload needs for one check.

use k8s_openapi::api::core::v1::{Container, PodSpec, PodTemplateSpec};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde_json::{Value, json};

use crate::{
    admission_checks::reservation,
    api::{
        ByResource, JsonText, PodTemplate, ResourceFlavorSpec, StringMap, Workload, names,
        provisioning::{
            PodSetMergePolicy, PodTemplateObject, ProvisioningRequest,
            ProvisioningRequestConfigSpec, ProvisioningRequestSpec, RequestedPods,
            TemplateReference,
        },
    },
};

const LONGEST_PLAIN_NAME: usize = 247;

/// Pod sets that share one entry of a request.
#[derive(Debug)]
pub struct PodSetGroup {
    /// The names of the pod sets. The entry is named after the first.
    pub pod_sets: Vec<String>,
    count: i32,
    /// The template's fields that k8s-openapi knows. `whole_template` has the unknown ones too.
    template: PodTemplateSpec,
    whole_template: PodTemplate,
    flavors: ByResource<String>,
}

/// Groups the pod sets that need provisioning, with their admitted counts and flavors.
pub fn groups(
    workload: &Workload,
    config: &ProvisioningRequestConfigSpec,
) -> serde_json::Result<Vec<PodSetGroup>> {
    let mut groups: Vec<PodSetGroup> = Vec::new();
    for pod_set in &workload.spec.pod_sets {
        let assignment = workload
            .reservation()
            .and_then(|admission| admission.assignment(&pod_set.name));
        let count = assignment
            .and_then(|assignment| assignment.count)
            .unwrap_or(pod_set.count);
        let template: PodTemplateSpec = pod_set.template.decode()?;
        if count <= 0 || !uses_any(&template, &config.managed_resources) {
            continue;
        }
        let flavors = assignment
            .map(|assignment| assignment.flavors.clone())
            .unwrap_or_default();
        let can_merge = |group: &&mut PodSetGroup| {
            group.flavors == flavors
                && match config.pod_set_merge_policy {
                    None => false,
                    Some(PodSetMergePolicy::IdenticalPodTemplates) => {
                        group.whole_template == pod_set.template
                    }
                    Some(PodSetMergePolicy::IdenticalWorkloadSchedulingRequirements) => {
                        scheduling_fields(&group.template) == scheduling_fields(&template)
                    }
                }
        };
        match groups.iter_mut().find(can_merge) {
            Some(group) => {
                group.count = group.count.saturating_add(count);
                group.pod_sets.push(pod_set.name.clone());
            }
            None => groups.push(PodSetGroup {
                pod_sets: vec![pod_set.name.clone()],
                count,
                template,
                whole_template: pod_set.template.clone(),
                flavors,
            }),
        }
    }
    Ok(groups)
}

fn uses_any(template: &PodTemplateSpec, managed: &[String]) -> bool {
    let mut used = (template.spec.iter())
        .flat_map(|spec| {
            spec.containers
                .iter()
                .chain(spec.init_containers.iter().flatten())
        })
        .filter_map(|container| container.resources.as_ref())
        .chain(template.spec.iter().flat_map(|spec| &spec.resources))
        .flat_map(|resources| resources.requests.iter().chain(&resources.limits).flatten());
    managed.is_empty() || used.any(|(resource, _)| managed.contains(resource))
}

/// The pod spec, reduced to the fields that affect scheduling.
fn scheduling_fields(template: &PodTemplateSpec) -> PodSpec {
    let spec = template.spec.clone().unwrap_or_default();
    let sizes = |containers: Vec<Container>| {
        let size = |container: Container| Container {
            resources: container.resources,
            ..Container::default()
        };
        containers.into_iter().map(size).collect()
    };
    PodSpec {
        containers: sizes(spec.containers),
        init_containers: spec.init_containers.map(sizes),
        resources: spec.resources,
        resource_claims: spec.resource_claims,
        runtime_class_name: spec.runtime_class_name,
        node_selector: spec.node_selector,
        tolerations: spec.tolerations,
        affinity: spec.affinity,
        ..PodSpec::default()
    }
}

fn shortened(name: String) -> String {
    if name.len() > LONGEST_PLAIN_NAME {
        names::with_hash_suffix(&name, &name)
    } else {
        name
    }
}

pub fn request_name(workload: &Workload, check: &str, attempt: i32) -> String {
    shortened(format!("{}-{check}-{attempt}", workload.name_any()))
}

fn metadata(name: String, workload: &Workload) -> ObjectMeta {
    let mut metadata = ObjectMeta {
        name: Some(name),
        namespace: workload.namespace(),
        labels: Some([(names::MANAGED_LABEL.to_owned(), "true".to_owned())].into()),
        owner_references: workload.controller_owner_ref(&()).map(|owner| vec![owner]),
        ..ObjectMeta::default()
    };
    reservation::stamp(&mut metadata, workload);
    metadata
}

/// The config's parameters, overridden by the Workload's annotations.
pub fn parameters(workload: &Workload, config: &ProvisioningRequestConfigSpec) -> StringMap {
    let overrides = workload.annotations().iter().filter_map(|(key, value)| {
        Some((
            key.strip_prefix(names::PROVISIONING_ANNOTATION_PREFIX)?
                .to_owned(),
            value.clone(),
        ))
    });
    config
        .parameters
        .clone()
        .into_iter()
        .chain(overrides)
        .collect()
}

pub fn request(
    name: &str,
    workload: &Workload,
    config: &ProvisioningRequestConfigSpec,
    groups: &[PodSetGroup],
) -> ProvisioningRequest {
    let entry = |group: &PodSetGroup| RequestedPods {
        pod_template_ref: TemplateReference {
            name: group.template_name(name),
        },
        count: group.count,
    };
    ProvisioningRequest {
        metadata: metadata(name.to_owned(), workload),
        spec: ProvisioningRequestSpec {
            provisioning_class_name: config.provisioning_class_name.clone(),
            parameters: parameters(workload, config),
            pod_sets: groups.iter().map(entry).collect(),
        },
        status: None,
    }
}

impl PodSetGroup {
    pub fn template_name(&self, request: &str) -> String {
        shortened(format!(
            "ppt-{request}-{}",
            self.pod_sets.first().map_or("", String::as_str)
        ))
    }

    /// The template of the pods as they will run, so that the autoscaler adds nodes that fit them.
    pub fn pod_template(
        &self,
        request: &str,
        workload: &Workload,
        flavor: impl Fn(&str) -> Option<ResourceFlavorSpec>,
    ) -> PodTemplateObject {
        let mut template = self.whole_template.to_value();
        for flavor in self.flavors.values().filter_map(|name| flavor(name)) {
            let own = template["spec"]["tolerations"].as_array();
            let mut tolerations = own.cloned().unwrap_or_default();
            for toleration in flavor.tolerations.iter().map(|added| json!(added)) {
                if !tolerations.contains(&toleration) {
                    tolerations.push(toleration);
                }
            }
            let placement = json!({"nodeSelector": flavor.node_labels, "tolerations": tolerations});
            json_patch::merge(&mut template, &json!({"spec": placement}));
        }
        for list in ["/spec/containers", "/spec/initContainers"] {
            let containers = template.pointer_mut(list).and_then(Value::as_array_mut);
            containers
                .into_iter()
                .flatten()
                .for_each(default_requests_to_limits);
        }
        PodTemplateObject {
            api_version: PodTemplateObject::api_version(&()).into_owned(),
            kind: PodTemplateObject::kind(&()).into_owned(),
            metadata: metadata(self.template_name(request), workload),
            template: JsonText::from_value(&template),
        }
    }
}

/// Defaults missing requests to the limits. The API server does so for pods, but not for templates.
fn default_requests_to_limits(container: &mut Value) {
    let resources = &container["resources"];
    let mut missing = resources["limits"].as_object().cloned().unwrap_or_default();
    missing.retain(|name, _| resources["requests"][name].is_null());
    if !missing.is_empty() {
        json_patch::merge(container, &json!({"resources": {"requests": missing}}));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;
    use crate::admission_checks::samples::{decode, merged, pod_set, workload};

    fn config(change: Value) -> ProvisioningRequestConfigSpec {
        decode(merged(json!({"provisioningClassName": "class"}), change))
    }

    #[rstest]
    #[case::every_set(json!({}), "a:1 b:2 gpu:4")]
    #[case::a_limit_counts(json!({"managedResources": ["gpu"]}), "gpu:4")]
    #[case::none(json!({"managedResources": ["tpu"]}), "")]
    #[case::names_differ(json!({"podSetMergePolicy": "IdenticalPodTemplates"}), "a:1 b:2 gpu:4")]
    #[case::needs_agree(json!({"podSetMergePolicy": "IdenticalWorkloadSchedulingRequirements"}), "a+b:3 gpu:4")]
    fn pod_sets_are_chosen_and_merged(#[case] change: Value, #[case] expected: &str) {
        let cpu = json!({"requests": {"cpu": "1"}});
        let workload = workload(json!({
            "spec": {"podSets": [
                pod_set("a", 1, cpu.clone()),
                pod_set("b", 2, cpu.clone()),
                pod_set("empty", 0, cpu),
                pod_set("gpu", 8, json!({"limits": {"gpu": "1"}})),
            ]},
            "status": {"admission": {"podSetAssignments": [{"name": "gpu", "count": 4}]}},
        }));
        let groups = groups(&workload, &config(change)).unwrap();
        let shown: Vec<String> = groups
            .iter()
            .map(|group| format!("{}:{}", group.pod_sets.join("+"), group.count))
            .collect();
        assert_eq!(shown.join(" "), expected);
    }

    #[test]
    fn templates_that_differ_in_a_null_are_identical() {
        let mut pod_sets = [1, 2].map(|count| pod_set("a", count, json!({})));
        pod_sets[1]["name"] = json!("b");
        pod_sets[1]["template"]["metadata"] = json!({"creationTimestamp": null});
        pod_sets[0]["template"]["metadata"] = json!({});
        let workload = workload(json!({"spec": {"podSets": pod_sets}}));
        let config = config(json!({"podSetMergePolicy": "IdenticalPodTemplates"}));
        assert_eq!(groups(&workload, &config).unwrap()[0].pod_sets, ["a", "b"]);
    }

    #[rstest]
    #[case(239, 247)]
    #[case(240, 253)]
    #[case(253, 253)]
    fn long_names_are_shortened_and_stay_apart(#[case] length: usize, #[case] expected: usize) {
        let workload = workload(json!({"metadata": {"name": "w".repeat(length)}}));
        assert_eq!(request_name(&workload, "check", 1).len(), expected);
        assert_ne!(
            request_name(&workload, "check", 1),
            request_name(&workload, "check", 2)
        );
    }

    #[test]
    fn annotations_override_parameters() {
        let annotations = json!({"provreq.kueue.x-k8s.io/zone": "b", "other": "c"});
        let workload = workload(json!({"metadata": {"annotations": annotations}}));
        let config = config(json!({"parameters": {"zone": "a", "size": "big"}}));
        assert_eq!(
            json!(parameters(&workload, &config)),
            json!({"zone": "b", "size": "big"})
        );
    }

    #[test]
    fn a_template_keeps_fields_of_newer_releases() {
        let mut pod_set = pod_set("main", 1, json!({"limits": {"cpu": "1"}}));
        pod_set["template"]["spec"]["futureField"] = json!({"name": "a"});
        pod_set["template"]["spec"]["containers"][0]["futureField"] = json!(true);
        let workload = workload(json!({"spec": {"podSets": [pod_set]}}));
        let groups = groups(&workload, &config(json!({}))).unwrap();
        let template = json!(groups[0].pod_template("request", &workload, |_| None));
        let spec = &template["template"]["spec"];
        assert_eq!(spec["futureField"], json!({"name": "a"}));
        assert_eq!(spec["containers"][0]["futureField"], true);
    }

    #[test]
    fn a_template_shows_the_pod_as_it_will_run() {
        let resources = json!({"requests": {"cpu": "1"}, "limits": {"cpu": "2", "gpu": "1"}});
        let workload = workload(json!({"spec": {"podSets": [pod_set("main", 1, resources)]}}));
        let flavor = |name: &str| {
            Some(decode(
                json!({"nodeLabels": {"pool": name}, "tolerations": [{"key": name}]}),
            ))
        };
        let groups = groups(&workload, &config(json!({}))).unwrap();
        let template = json!(groups[0].pod_template("request", &workload, flavor));
        assert_eq!(template["metadata"]["name"], "ppt-request-main");
        let spec = &template["template"]["spec"];
        assert_eq!(spec["nodeSelector"], json!({"pool": "spot"}));
        assert_eq!(spec["tolerations"], json!([{"key": "spot"}]));
        assert_eq!(
            spec["containers"][0]["resources"]["requests"],
            json!({"cpu": "1", "gpu": "1"})
        );
    }
}
