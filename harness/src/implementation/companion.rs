//! Programs that run beside the manager, such as the controller of an admission check.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::{TargetError, locate};
use crate::util::yaml;
use kueue_conformance_checks::{Object, key::DEFAULT_NAMESPACE, kind};

/// An entry of `companions` in a target file.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CompanionFile {
    pub name: String,
    pub command: PathBuf,
    #[serde(default)]
    pub arguments: Vec<String>,
    /// Its ServiceAccount, with the RBAC rules and CRDs that it needs.
    pub manifests: PathBuf,
}

/// A companion with its manifests loaded.
pub struct Companion {
    pub name: String,
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub objects: Vec<Value>,
    pub namespace: String,
    pub account: String,
}

impl Companion {
    pub(super) fn load_all(files: &[CompanionFile]) -> Result<Vec<Self>, TargetError> {
        let load = |(at, file): (usize, &CompanionFile)| {
            let invalid = |problem| TargetError::Companion {
                name: file.name.clone(),
                problem,
            };
            // The name becomes part of file names.
            let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
            if file.name.is_empty() || !file.name.chars().all(is_plain) {
                return Err(invalid("its name may have only letters, digits and `-`"));
            }
            if files[..at].iter().any(|it| it.name == file.name) {
                return Err(invalid("it is listed twice"));
            }
            let objects = yaml::kubernetes_objects_in(&file.manifests)?;
            let account = objects
                .iter()
                .find(|it| it["kind"] == kind::SERVICE_ACCOUNT.name);
            let account = account.ok_or_else(|| invalid("its manifests have no ServiceAccount"))?;
            let namespace = account["metadata"]["namespace"].as_str();
            Ok(Self {
                name: file.name.clone(),
                program: locate(&file.command)?,
                arguments: file.arguments.clone(),
                namespace: namespace.unwrap_or(DEFAULT_NAMESPACE).to_owned(),
                account: account.name().to_owned(),
                objects,
            })
        };
        files.iter().enumerate().map(load).collect()
    }
}
