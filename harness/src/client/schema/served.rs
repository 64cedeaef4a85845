//! The fields that one cluster serves.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::{NoField, Schema, known, known::is_described};
use crate::client::{Api, ApiError};
use kueue_conformance_checks::{FieldPath, Kind, Object, Scope, items, kind, take};

/// Returns the first path that is not a field of this kind in the cluster. Each path comes with a
/// flag that says whether its step accepts an absent value.
///
/// A step that needs a value in a known field of Kueue's API is left to fail by itself if the field
/// is missing. A step may assert that a field of a newer Kubernetes is absent on an older one.
pub async fn missing_in_cluster<'a>(
    api: &Api,
    kind: Kind,
    paths: impl IntoIterator<Item = (&'a FieldPath, bool)>,
) -> Result<Option<(&'a FieldPath, NoField)>, ApiError> {
    let is_custom = kind.group.contains('.') && !kind.group.ends_with(".k8s.io");
    // A CRD does not describe the metadata.
    let is_in_crd = |path: &FieldPath| is_custom && path.root() != "metadata";
    let needs_lookup = |(path, may_be_absent): &(&FieldPath, bool)| {
        !is_described(kind)
            || known(kind).field(path).is_err()
            || (*may_be_absent && is_in_crd(path))
    };
    let to_look_up: Vec<_> = paths.into_iter().filter(needs_lookup).collect();
    if to_look_up.is_empty() {
        return Ok(None);
    }
    let schema = match is_custom {
        true => in_crd(api, kind).await?,
        false => in_open_api(api, kind).await?,
    };
    Ok(to_look_up.into_iter().find_map(|(path, _)| {
        let found = match is_translated(api, kind, path) || path.root() == "metadata" {
            true => known(kind).field(path),
            false => schema.field(path),
        };
        Some((path, found.err()?))
    }))
}

/// Whether the harness moves this field for a target that stores an older version.
fn is_translated(api: &Api, kind: Kind, path: &FieldPath) -> bool {
    let mut object = json!({});
    let _ = path.set(&mut object, json!("value"), &Scope::named("unscoped"));
    let mut sent = object.clone();
    api.api_versions().encode(kind, &mut sent);
    for field in ["apiVersion", "kind"] {
        take(&mut sent, &[field]);
    }
    sent != object
}

async fn in_crd(api: &Api, kind: Kind) -> Result<Schema<'static>, ApiError> {
    let name = format!("{}.{}", api.resource(kind).plural, kind.group);
    let crd = api.get(kind::CRD, "", &name).await?.unwrap_or_default();
    let version = api.api_versions().version(kind);
    let mut versions = items(&crd["spec"]["versions"]).iter();
    let at = versions.position(|it| it["name"] == version).unwrap_or(0);
    Ok(Schema {
        document: Cow::Owned(crd),
        root: format!("/spec/versions/{at}/schema/openAPIV3Schema"),
    })
}

async fn in_open_api(api: &Api, kind: Kind) -> Result<Schema<'static>, ApiError> {
    let root = kind::root(&kind::api_version(kind.group, kind.version));
    let text = api.text(&format!("/openapi/v3{root}")).await?;
    let document: Value =
        serde_json::from_str(&text).map_err(|error| ApiError::Unreachable(error.to_string()))?;
    let mut schemas = document["components"]["schemas"]
        .as_object()
        .into_iter()
        .flatten();
    let is_match =
        |schema: &Value| schema["x-kubernetes-group-version-kind"][0]["kind"].text() == kind.name;
    let name = schemas
        .find(|(_, schema)| is_match(schema))
        .map(|(name, _)| name);
    Ok(Schema {
        root: format!("/components/schemas/{}", name.map_or("", String::as_str)),
        document: Cow::Owned(document),
    })
}
