//! API discovery: which kinds a server has.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    sync::PoisonError,
};

use http::Method;
use serde_json::{Value, json};

use super::{
    Api, ApiError,
    api::{APPLY, JSON, STRICT, escape},
};
use kueue_conformance_checks::{
    Kind, Object, items,
    key::DEFAULT_NAMESPACE,
    kind::{self, Isolation},
};

/// How a kind is addressed.
#[derive(Clone)]
pub(super) struct Resource {
    pub plural: Cow<'static, str>,
    is_namespaced: bool,
}

impl Resource {
    pub fn collection(&self, root: &str, namespace: Option<&str>) -> String {
        match namespace.filter(|_| self.is_namespaced) {
            Some(namespace) => format!("{root}/namespaces/{}/{}", escape(namespace), self.plural),
            None => format!("{root}/{}", self.plural),
        }
    }
}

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

    /// Looks up a [discovered kind](Kind::discovered), which other requests can use from then on.
    pub async fn discover(&self, kind: Kind) -> Result<(), ApiError> {
        let version = kind::api_version(kind.group, kind.version);
        let resource = self.find(&version, kind.name).await?;
        let known = self.discovered.write();
        (known.unwrap_or_else(PoisonError::into_inner)).insert(kind, resource);
        Ok(())
    }

    pub(super) fn resource(&self, kind: Kind) -> Resource {
        let known = self.discovered.read();
        let known = known.unwrap_or_else(PoisonError::into_inner);
        known.get(&kind).cloned().unwrap_or(Resource {
            plural: kind.plural.into(),
            is_namespaced: kind.isolation == Isolation::Namespaced,
        })
    }

    /// Creates or overwrites an object of any kind that the server has.
    pub async fn apply_any(&self, object: Value) -> Result<Value, ApiError> {
        let all = self.collection_of(&object).await?;
        let one = format!("{all}/{}", escape(object.name()));
        self.overwrite(&all, &one, object).await
    }

    /// Applies an object in the API version that it is written in, as `kubectl apply --server-side`
    /// does. One that has only a `generateName` is created.
    pub async fn apply_as_written(&self, object: &Value) -> Result<Value, ApiError> {
        let all = self.collection_of(object).await?;
        if object.name().is_empty() {
            let url = format!("{all}?{STRICT}");
            return self.send(Method::POST, &url, JSON, object).await;
        }
        let url = format!("{all}/{}?{STRICT}&force=true", escape(object.name()));
        self.send(Method::PATCH, &url, APPLY, object).await
    }

    /// Whether this client's user may use a verb on a kind.
    pub async fn may(&self, verb: &str, kind: Kind, namespace: &str) -> Result<bool, ApiError> {
        let Resource {
            plural,
            is_namespaced,
        } = self.resource(kind);
        let review = json!({"spec": {"resourceAttributes": {
            "verb": verb, "group": kind.group, "resource": plural,
            "namespace": is_namespaced.then_some(namespace),
        }}});
        let url = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let answer = self.send(Method::POST, url, JSON, &review).await?;
        Ok(answer["status"]["allowed"] == true)
    }

    async fn collection_of(&self, object: &Value) -> Result<String, ApiError> {
        let version = object["apiVersion"].text();
        let resource = self.find(version, object["kind"].text()).await?;
        let namespace = Some(object.namespace()).filter(|it| !it.is_empty());
        Ok(resource.collection(&kind::root(version), namespace.or(Some(DEFAULT_NAMESPACE))))
    }

    async fn find(&self, api_version: &str, kind: &str) -> Result<Resource, ApiError> {
        let resources = self.resources(api_version).await?;
        let is_match = |it: &&Value| it["kind"] == kind && !it["name"].text().contains('/');
        let found = resources.iter().find(is_match);
        let found = found.ok_or_else(|| ApiError::Refused {
            code: 404,
            reason: "NotFound".to_owned(),
            message: format!("it does not serve {kind} in {api_version}"),
        })?;
        Ok(Resource {
            plural: found["name"].text().to_owned().into(),
            is_namespaced: found["namespaced"] == true,
        })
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
