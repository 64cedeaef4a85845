//! API discovery: which kinds a server has.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Api, ApiError, api::escape};
use kueue_conformance_checks::{Kind, Object, items, kind};

impl Api {
    /// Those of `kinds` that the server has, in the versions that this client uses.
    pub async fn served(&self, kinds: &[Kind]) -> Result<BTreeSet<Kind>, ApiError> {
        let mut by_version = BTreeMap::<_, Vec<_>>::new();
        for &kind in kinds {
            let version = kind::api_version(kind.group, self.api_versions().version(kind));
            by_version.entry(version).or_default().push(kind);
        }
        let mut served = BTreeSet::new();
        for (version, kinds) in by_version {
            let resources = self.resources(&version).await?;
            let is_listed =
                |kind: &Kind| resources.iter().any(|listed| listed["name"] == kind.plural);
            served.extend(kinds.into_iter().filter(is_listed));
        }
        Ok(served)
    }

    /// Creates or overwrites an object of any kind that the server has.
    pub async fn apply_any(&self, object: Value) -> Result<Value, ApiError> {
        let (version, name) = (object["apiVersion"].text(), object["kind"].text());
        let resources = self.resources(version).await?;
        let is_match =
            |listed: &&Value| listed["kind"] == name && !listed["name"].text().contains('/');
        let resource = resources
            .iter()
            .find(is_match)
            .ok_or_else(|| ApiError::Refused {
                code: 404,
                reason: "NotFound".to_owned(),
                message: format!("it does not serve {name} in {version}"),
            })?;
        let mut all = kind::root(version);
        if resource["namespaced"] == true {
            let namespace = object["metadata"]["namespace"]
                .as_str()
                .unwrap_or("default");
            all += &format!("/namespaces/{}", escape(namespace));
        }
        all += &format!("/{}", resource["name"].text());
        let one = format!("{all}/{}", escape(object.name()));
        self.overwrite(&all, &one, object).await
    }

    async fn resources(&self, api_version: &str) -> Result<Vec<Value>, ApiError> {
        match self.text(&kind::root(api_version)).await {
            Err(error) if error.code() == Some(404) => Ok(Vec::new()),
            listed => {
                let listed: Value =
                    serde_json::from_str(&listed?).map_err(ApiError::unreachable)?;
                Ok(items(&listed["resources"]).to_vec())
            }
        }
    }
}
