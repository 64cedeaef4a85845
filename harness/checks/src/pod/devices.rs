//! What a pod's resource claims are charged.

use serde_json::Value;

use super::requests::{self, Requests};
use crate::{Kind, Object, history::State, items, quantity::Quantity};

/// Scenarios give it by `apiVersion`, so it is a [discovered](Kind::discovered) kind.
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
