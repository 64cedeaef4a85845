//! What the rest of the controller needs to know about one kind of job.

use futures::future::BoxFuture;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ApiResource;

use super::{ALL, owners::ParentKind, pod::Pod};
use crate::{
    admission_checks::multikueue::Adapter,
    config::Configuration,
    context::{AnyStore, Context, Stores},
    controllers::workload::JobKind,
    runtime::{Object, Store},
    webhooks::Webhook,
};

/// Changes a new pod before the pod webhook gates it, or refuses it with a message.
pub type PreparePod = for<'a> fn(&'a Context, &'a mut Pod) -> BoxFuture<'a, Result<(), String>>;

type NewAdapter = fn(&Stores) -> Box<dyn Adapter>;

/// One entry of `integrations.frameworks`. Start from [`Integration::of`] and fill in what applies.
pub struct Integration {
    /// Its name in `integrations.frameworks`.
    pub framework: &'static str,
    pub kind: ApiResource,
    /// The frameworks that it needs, which are enabled along with it.
    pub implies: &'static [&'static str],
    /// Whether its CRD may be missing, and be installed while the manager runs.
    pub is_custom_resource: bool,
    /// Other custom resources that are watched while it is enabled.
    pub related: Vec<Related>,
    pub watched: Watched,
    /// Limits the watch to the objects on which this label is `true`.
    pub watched_label: Option<&'static str>,
    /// Makes the store that `Stores::of` returns for the kind.
    pub new_store: fn() -> Box<dyn AnyStore>,
    /// The ways in which its objects form jobs that get a Workload.
    pub jobs: Vec<JobKind>,
    /// Set if the jobs and pods that its objects own run on the owner's Workload.
    pub parent: Option<ParentKind>,
    /// Set if its pods are gated. It is called for each new pod that names this framework in the
    /// annotation `pod-suspending-parent`.
    pub prepare_pod: Option<PreparePod>,
    pub webhooks: Vec<Webhook>,
    /// What the manager must be allowed to do with the kind.
    pub rbac: &'static [Rule],
    /// Whether the manifests have editor and viewer ClusterRoles for the kind.
    pub has_user_roles: bool,
    /// Set if MultiKueue can run its jobs on a worker.
    pub multikueue: Option<NewAdapter>,
}

/// A kind that an integration only reads.
pub struct Related {
    pub kind: ApiResource,
    pub new_store: fn() -> Box<dyn AnyStore>,
}

impl Related {
    pub fn of<K: Object>() -> Self {
        Self {
            kind: ApiResource::erase::<K>(&()),
            new_store: || Box::new(Store::<K>::default()),
        }
    }
}

/// When the manager watches an integration's kind.
#[derive(Clone, Copy)]
pub enum Watched {
    Never,
    WhileEnabled,
    Always,
}

/// An RBAC rule for an integration's kind.
pub struct Rule {
    /// Empty for the resource itself.
    pub subresource: &'static str,
    pub verbs: &'static [&'static str],
}

impl Rule {
    pub const fn on(subresource: &'static str, verbs: &'static [&'static str]) -> Self {
        Self { subresource, verbs }
    }

    pub const fn on_resource(verbs: &'static [&'static str]) -> Self {
        Self::on("", verbs)
    }
}

impl Integration {
    /// An integration that watches `K` while it is enabled, and does nothing else.
    pub fn of<K: Object>(framework: &'static str) -> Self {
        Self {
            framework,
            kind: ApiResource::erase::<K>(&()),
            implies: &[],
            is_custom_resource: false,
            related: Vec::new(),
            watched: Watched::WhileEnabled,
            watched_label: None,
            new_store: || Box::new(Store::<K>::default()),
            jobs: Vec::new(),
            parent: None,
            prepare_pod: None,
            webhooks: Vec::new(),
            rbac: &[],
            has_user_roles: false,
            multikueue: None,
        }
    }

    pub fn named(framework: &str) -> Option<&'static Self> {
        ALL.iter().find(|it| it.framework == framework)
    }

    /// The integration for the kind that an owner reference names.
    pub fn of_owner(owner: &OwnerReference) -> Option<&'static Self> {
        ALL.iter()
            .find(|it| super::owners::is_of_kind(owner, &it.kind))
    }

    /// Whether the configuration lists it, or lists a framework that implies it.
    pub fn is_enabled(&self, config: &Configuration) -> bool {
        config.integrations.lists(self.framework)
            || (ALL.iter())
                .any(|other| other.implies.contains(&self.framework) && other.is_enabled(config))
    }

    pub fn is_watched(&self, config: &Configuration) -> bool {
        match self.watched {
            Watched::Never => false,
            Watched::WhileEnabled => self.is_enabled(config),
            Watched::Always => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("batch/job", &["batch/job"])]
    #[case("deployment", &["pod", "deployment"])]
    fn a_framework_enables_those_that_it_implies(#[case] listed: &str, #[case] expected: &[&str]) {
        let mut config = Configuration::default();
        config.integrations.frameworks = vec![listed.to_owned()];
        let enabled = ALL.iter().filter(|it| it.is_enabled(&config));
        assert_eq!(Vec::from_iter(enabled.map(|it| it.framework)), expected);
    }
}
