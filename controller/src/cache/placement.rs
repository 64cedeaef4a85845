//! Converts flavors and tolerations to the scheduler's types.

use k8s_openapi::api::core::v1 as core;
use kueue_conformance_scheduler::{Flavor, Taint, Toleration};

use crate::api::ResourceFlavorSpec;

pub fn flavor(spec: &ResourceFlavorSpec) -> Flavor {
    let taints = spec.node_taints.iter().map(|taint| Taint {
        key: taint.key.clone(),
        value: taint.value.clone().unwrap_or_default(),
        effect: taint.effect.clone(),
    });
    let tolerations = Vec::from_iter(spec.tolerations.iter().map(toleration));
    Flavor::new(spec.node_labels.clone(), taints.collect(), &tolerations)
}

pub fn toleration(toleration: &core::Toleration) -> Toleration {
    let any_value = toleration.operator.as_deref() == Some("Exists");
    Toleration {
        key: toleration.key.clone().unwrap_or_default(),
        value: (!any_value).then(|| toleration.value.clone().unwrap_or_default()),
        effect: toleration.effect.clone().unwrap_or_default(),
    }
}
