//! The fields that are known without a cluster: those of the newest Kubernetes and Kueue.

use std::{borrow::Cow, collections::BTreeMap, sync::LazyLock};

use k8s_openapi::{
    Resource,
    api::{
        admissionregistration::v1 as admission, apps::v1 as apps, batch::v1 as batch,
        coordination::v1::Lease, core::v1 as core, node::v1::RuntimeClass,
        policy::v1::PodDisruptionBudget, rbac::v1 as rbac, scheduling::v1::PriorityClass,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1 as meta,
};
use schemars::SchemaGenerator;
use serde_json::{Map, Value, json};

use super::Schema;
use crate::util::yaml;
use kueue_conformance_checks::Kind;

static DOCUMENT: LazyLock<Value> = LazyLock::new(document);

/// The schema of a kind, as built into the harness. If there is none, only `metadata` is described.
pub fn known(kind: Kind) -> Schema<'static> {
    Schema {
        document: Cow::Borrowed(&DOCUMENT),
        root: match is_described(kind) {
            true => format!("/kinds/{}", kind.name),
            false => "/otherKinds".to_owned(),
        },
    }
}

/// Whether the harness has the kind's whole schema, which it lacks for most job kinds' CRDs and
/// for registered kinds.
pub(super) fn is_described(kind: Kind) -> bool {
    DOCUMENT["kinds"].get(kind.name).is_some()
}

fn document() -> Value {
    let (mut generator, mut kinds) = (SchemaGenerator::default(), Map::new());
    macro_rules! built_in {
        ($($kind:ty),*) => {
            $(kinds.insert(<$kind>::KIND.to_owned(), generator.subschema_for::<$kind>().to_value());)*
        };
    }
    built_in!(
        admission::MutatingWebhookConfiguration,
        admission::ValidatingAdmissionPolicy,
        admission::ValidatingAdmissionPolicyBinding,
        admission::ValidatingWebhookConfiguration,
        apps::Deployment,
        apps::ReplicaSet,
        apps::StatefulSet,
        batch::CronJob,
        batch::Job,
        core::ConfigMap,
        core::Event,
        core::LimitRange,
        core::Namespace,
        core::Node,
        core::Pod,
        core::PodTemplate,
        core::ResourceQuota,
        core::Secret,
        core::ServiceAccount,
        rbac::ClusterRole,
        rbac::ClusterRoleBinding,
        rbac::Role,
        rbac::RoleBinding,
        CustomResourceDefinition,
        Lease,
        PodDisruptionBudget,
        PriorityClass,
        RuntimeClass
    );
    let shared = [
        ("Condition", generator.subschema_for::<meta::Condition>()),
        (
            "LabelSelector",
            generator.subschema_for::<meta::LabelSelector>(),
        ),
        ("ObjectMeta", generator.subschema_for::<meta::ObjectMeta>()),
        (
            "PodTemplateSpec",
            generator.subschema_for::<core::PodTemplateSpec>(),
        ),
        ("Taint", generator.subschema_for::<core::Taint>()),
        ("Toleration", generator.subschema_for::<core::Toleration>()),
    ];
    let mut types = Types::from(shared.map(|(name, schema)| (name, schema.to_value())));
    // A test reads every kind, so it would catch a mistake in this file.
    let outline = yaml::value(include_str!("kueue.yaml")).unwrap_or_default();
    for (name, shape) in outline["types"].as_object().into_iter().flatten() {
        types.insert(name, schema_of(shape, &types));
    }
    for (name, shape) in outline["kinds"].as_object().into_iter().flatten() {
        let mut shape = shape.clone();
        shape["metadata"] = json!("$ObjectMeta");
        kinds.insert(name.clone(), schema_of(&shape, &types));
    }
    let mut other = schema_of(&json!({"metadata": "$ObjectMeta"}), &types);
    other["x-kubernetes-preserve-unknown-fields"] = json!(true);
    json!({"$defs": generator.take_definitions(false), "kinds": kinds, "otherKinds": other})
}

type Types<'a> = BTreeMap<&'a str, Value>;

fn schema_of(shape: &Value, types: &Types) -> Value {
    match shape {
        Value::Array(_) => json!({"type": "array", "items": schema_of(&shape[0], types)}),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(name, it)| (name.clone(), schema_of(it, types)));
            json!({"type": "object", "properties": Map::from_iter(fields)})
        }
        Value::String(word) => match word.as_str() {
            "any" => json!({}),
            "text" => json!({"type": "string"}),
            "map" => json!({"type": "object", "additionalProperties": {"type": "string"}}),
            "integer" | "boolean" => json!({ "type": word }),
            _ => match word.strip_prefix('$') {
                Some(name) => types.get(name).cloned().unwrap_or_default(),
                None => json!({"type": "string", "enum": Vec::from_iter(word.split('|'))}),
            },
        },
        _ => Value::Null,
    }
}
