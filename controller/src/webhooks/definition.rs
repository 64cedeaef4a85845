//! One admission webhook: what the manifests say about it, and the handler that serves it.

use std::sync::Arc;

use axum::{
    body::Bytes,
    extract::State,
    routing::{MethodRouter, post},
};
use kube::{ResourceExt, api::ApiResource};

use super::{
    FieldErrors,
    review::{self, AdmissionRequest, Parsed, Refusal, WebhookResult},
};
use crate::{
    context::Context,
    runtime::{Key, Object},
};

pub(super) type Route = MethodRouter<Arc<Context>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Mutate,
    Validate,
}

impl Action {
    fn verb(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }
}

#[derive(Clone)]
pub struct Webhook {
    pub name: String,
    pub action: Action,
    pub kind: ApiResource,
    pub resources: Vec<String>,
    pub operations: &'static [&'static str],
    /// Objects without this label are not sent, so they do not depend on the manager being up.
    pub required_label: Option<&'static str>,
    pub(super) route: Route,
    /// Serves the webhook while its integration is off.
    pub(super) disabled_route: Route,
}

impl Webhook {
    pub(super) fn new<K: Object>(action: Action, route: Route) -> Self {
        let kind = ApiResource::erase::<K>(&());
        Self {
            name: format!("{}{}.kb.io", &action.verb()[..1], kind.kind.to_lowercase()),
            action,
            resources: vec![kind.plural.clone()],
            kind,
            operations: match action {
                Action::Mutate => &["CREATE"],
                Action::Validate => &["CREATE", "UPDATE"],
            },
            required_label: None,
            route,
            disabled_route: post(review::allow),
        }
    }

    /// Mutates new jobs. The handler is called once the stores know the job's namespace.
    pub fn mutating<K: Object, F>(handler: fn(Arc<Context>, AdmissionRequest<K>) -> F) -> Self
    where
        F: Future<Output = WebhookResult> + Send + 'static,
    {
        let route = route(move |context, request: Parsed<K>| async move {
            let request = request?;
            load_namespace(&context, &request.new.namespace().unwrap_or_default()).await?;
            handler(context, request).await
        });
        Self::new::<K>(Action::Mutate, route)
    }

    /// Validates new and changed jobs. The handler is called once the stores have synced.
    pub fn validating<K: Object, F>(handler: fn(Arc<Context>, AdmissionRequest<K>) -> F) -> Self
    where
        F: Future<Output = WebhookResult> + Send + 'static,
    {
        let route = route(move |context, request: Parsed<K>| async move {
            let request = request?;
            context.stores.synced().await;
            handler(context, request).await
        });
        Self::new::<K>(Action::Validate, route)
    }

    /// Validates an object by itself, whatever the stores and the configuration say.
    pub(super) fn checking_fields<K: Object>(
        validate: fn(&mut FieldErrors, &K, Option<&K>),
    ) -> Self {
        let route: Route = post(move |body| {
            review::respond(body, move |request: Parsed<K>| async move {
                let request = request.map_err(Refusal::Invalid)?;
                let mut errors = FieldErrors::default();
                validate(&mut errors, &request.new, request.old.as_ref());
                if errors.is_empty() {
                    Ok(Vec::new())
                } else {
                    Err(Refusal::from(errors))
                }
            })
        });
        Self::new::<K>(Action::Validate, route)
    }

    /// Without this, a webhook allows everything while its integration is off.
    pub fn when_disabled<K: Object, F>(
        mut self,
        handler: fn(Arc<Context>, AdmissionRequest<K>) -> F,
    ) -> Self
    where
        F: Future<Output = WebhookResult> + Send + 'static,
    {
        self.disabled_route = route(move |context, request: Parsed<K>| async move {
            let Ok(request) = request else {
                return Ok(Vec::new());
            };
            context.stores.synced().await;
            handler(context, request).await
        });
        self
    }

    pub fn also_on_update(mut self) -> Self {
        self.operations = &["CREATE", "UPDATE"];
        self
    }

    pub fn only_with_label(mut self, label: &'static str) -> Self {
        self.required_label = Some(label);
        self
    }

    pub fn also_for_status(mut self) -> Self {
        self.resources.push(format!("{}/status", self.kind.plural));
        self
    }

    /// Gets the updates of a subresource instead of the object's own. The path stays the same.
    pub fn for_subresource(mut self, subresource: &str) -> Self {
        self.name = self.name.replacen('.', &format!("{subresource}."), 1);
        self.resources = vec![format!("{}/{subresource}", self.kind.plural)];
        self.operations = &["UPDATE"];
        self
    }

    /// The path that Kueue uses for the same webhook.
    pub fn path(&self) -> String {
        let (action, kind) = (self.action.verb(), &self.kind);
        let group = kind.group.replace('.', "-");
        format!(
            "/{action}-{group}-{}-{}",
            kind.version,
            kind.kind.to_lowercase()
        )
    }
}

fn route<K: Object, F>(
    handler: impl Fn(Arc<Context>, Parsed<K>) -> F + Copy + Send + Sync + 'static,
) -> Route
where
    F: Future<Output = WebhookResult> + Send + 'static,
{
    post(move |State(context): State<Arc<Context>>, body: Bytes| {
        review::respond(body, move |request| handler(context, request))
    })
}

/// Reads a namespace that is too new for its store. Otherwise its jobs would count as unmanaged,
/// and start without quota.
async fn load_namespace(context: &Context, name: &str) -> Result<(), String> {
    let stores = &context.stores;
    stores.synced().await;
    let namespace = Key::cluster(name);
    if context.config.managed_jobs_namespace_selector.is_some()
        && stores.namespaces.get(&namespace).is_none()
    {
        let refreshed = context.writer.refresh(&stores.namespaces, &namespace).await;
        refreshed.map_err(|error| format!("cannot read namespace {namespace}: {error}"))?;
    }
    Ok(())
}
