//! Which namespaces a selector picks, and which jobs the manager is responsible for.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{
    ResourceExt,
    core::{Selector, SelectorExt},
};

use crate::{config::Configuration, context::Stores};

pub fn selects(selector: &LabelSelector, namespace: &str, stores: &Stores) -> bool {
    Selector::try_from(selector.clone()).is_ok_and(|selector| {
        selector.selects_all()
            || stores
                .namespaces
                .named(namespace)
                .is_some_and(|namespace| selector.matches(namespace.labels()))
    })
}

pub fn is_managed(namespace: &str, stores: &Stores, config: &Configuration) -> bool {
    match &config.managed_jobs_namespace_selector {
        Some(selector) => selects(selector, namespace, stores),
        None => namespace != "kube-system" && namespace != config.namespace,
    }
}
