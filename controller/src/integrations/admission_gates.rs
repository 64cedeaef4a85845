//! The annotation that keeps a job out of its queue until other controllers have removed their names.

use kube::ResourceExt;

use crate::{
    api::{names::GATED_BY_ANNOTATION, syntax},
    runtime::Object,
    webhooks::{FieldErrors, any_job::annotation_path},
};

const MAX_NAME_BYTES: usize = 63;

/// The gates of a job or a Workload.
pub fn of(object: &impl Object) -> Vec<&str> {
    let list = object
        .annotations()
        .get(GATED_BY_ANNOTATION)
        .filter(|it| !it.is_empty());
    list.into_iter()
        .flat_map(|it| it.split(','))
        .map(str::trim)
        .collect()
}

fn is_domain_and_path(name: &str) -> bool {
    let is_in_path = |it: char| it.is_ascii_alphanumeric() || "/-._~%!$&'()*+;=:".contains(it);
    name.split_once('/').is_some_and(|(domain, path)| {
        syntax::is_dns_subdomain(domain) && !path.is_empty() && path.chars().all(is_in_path)
    })
}

pub fn validate(errors: &mut FieldErrors, object: &impl Object) {
    let gates = of(object);
    for (at, name) in gates.iter().enumerate() {
        let path = annotation_path(GATED_BY_ANNOTATION);
        if !is_domain_and_path(name) || name.len() > MAX_NAME_BYTES {
            let why = format_args!(
                "must be like example.com/name, with at most {MAX_NAME_BYTES} characters"
            );
            errors.invalid(path, name, why);
        } else if gates[..at].contains(name) {
            errors.invalid(path, name, "is listed twice");
        }
    }
}

pub fn validate_change<K: Object>(errors: &mut FieldErrors, object: &K, old: &K) {
    let before = of(old);
    if of(object).iter().any(|it| !before.contains(it)) {
        errors.forbidden(
            annotation_path(GATED_BY_ANNOTATION),
            "after creation, a gate can only be removed",
        );
    }
}
