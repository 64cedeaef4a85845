//! What a pod's resource claims are charged.

use serde_json::Value;

use super::requests::{self, Requests};
use crate::{Kind, Object, history::State, items, quantity::Quantity};

// Scenarios give these by `apiVersion`, so they are discovered kinds, which have no plural.
pub const CLASS: Kind = Kind::namespaced("DeviceClass", "resource.k8s.io", "v1", "");
pub const TEMPLATE: Kind = Kind::namespaced("ResourceClaimTemplate", "resource.k8s.io", "v1", "");

/// It is `None` unless each request is for a plain count of a mapped class, in a recorded template.
pub fn charge(
    state: &State,
    neighbour: &Value,
    spec: &Value,
    configuration: &Value,
) -> Option<Requests> {
    let (mut total, mappings) = (
        Requests::new(),
        items(&configuration["resources"]["deviceClassMappings"]),
    );
    for claim in items(&spec["resourceClaims"]) {
        let template = state.get(
            TEMPLATE,
            &neighbour.sibling(claim["resourceClaimTemplateName"].as_str()?),
        )?;
        for request in items(&template["spec"]["spec"]["devices"]["requests"]) {
            let asked = &request["exactly"];
            let mapping = mappings
                .iter()
                .find(|it| items(&it["deviceClassNames"]).contains(&asked["deviceClassName"]))?;
            let is_plain = asked["allocationMode"] == "ExactCount"
                && asked["adminAccess"] != true
                && asked["selectors"].is_null()
                && mapping["sources"].is_null()
                && configuration["featureGates"]["KueueDRAIntegration"] != false;
            let count = Quantity::ONE.share(asked["count"].as_i64().filter(|_| is_plain)?, 1);
            requests::add(&mut total, [(mapping["name"].text().to_owned(), count)]);
        }
    }
    Some(total)
}

/// Moves each extended resource that a DeviceClass provides to the name of the class's mapping.
pub fn map_extended(state: &State, requests: Requests, configuration: &Value) -> Option<Requests> {
    let (mut mapped, mappings) = (
        Requests::new(),
        items(&configuration["resources"]["deviceClassMappings"]),
    );
    for (resource, amount) in requests {
        let classes = Vec::from_iter(
            state
                .all(CLASS)
                .filter(|it| it["spec"]["extendedResourceName"] == resource),
        );
        let mapping = match classes[..] {
            [] => None,
            [class] => mappings.iter().find(|it| {
                items(&it["deviceClassNames"])
                    .iter()
                    .any(|it| it == class.name())
            }),
            _ => return None,
        };
        let name = mapping.map_or(resource, |it| it["name"].text().to_owned());
        requests::add(&mut mapped, [(name, amount)]);
    }
    Some(mapped)
}
