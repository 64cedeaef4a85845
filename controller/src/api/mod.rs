//! Kueue's kinds in API version v1beta2, and the parts of Kubernetes' own kinds that bear on them.

#![allow(
    clippy::duplicated_attributes,
    reason = "mistakes the columns of a kind for repeats"
)]

mod admission_check;
mod cluster_queue;
pub mod conditions;
pub mod deployment;
pub mod job;
mod json_text;
mod local_queue;
pub mod multikueue;
pub mod names;
pub mod pod;
pub mod pod_resources;
pub mod provisioning;
mod resource_flavor;
pub mod syntax;
pub mod v1beta1;
mod workload;
mod workload_status;

pub use admission_check::*;
pub use cluster_queue::*;
pub use conditions::{Condition, Conditions};
pub use json_text::JsonText;
pub use kueue_conformance_scheduler::{InvalidQuantity, Quantity, ResourceList};
pub use local_queue::*;
pub use pod::PodTemplate;
pub use resource_flavor::*;
pub use workload::*;
pub use workload_status::*;

pub type StringMap = std::collections::BTreeMap<String, String>;

/// Schema of a field that Kueue has and this controller does not implement. It is stored so that
/// the webhook can refuse it by name, where an undeclared field would be dropped in silence.
fn opaque_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

const LABEL_PATTERN: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
const SUBDOMAIN_PATTERN: &str =
    r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
const QUALIFIED_NAME_PATTERN: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$";
