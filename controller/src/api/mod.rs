//! Kueue's kinds in API version v1beta2, and the parts of Kubernetes' own kinds that the controller
//! reads.
//!
//! The CRDs are generated from these types, so the doc comments on them and on their fields are the
//! descriptions that `kubectl explain` shows. [`v1beta1`] has no types of its own: its schemas and
//! conversions are derived from v1beta2.

#![allow(
    clippy::duplicated_attributes,
    reason = "clippy mistakes a kind's printer columns for duplicates"
)]

mod admission_check;
mod cluster_queue;
pub mod conditions;
mod json_text;
mod local_queue;
pub mod multikueue;
pub mod names;
pub mod nodes;
pub mod pod;
pub mod pod_resources;
pub mod provisioning;
mod resource_flavor;
pub mod syntax;
mod topology;
mod topology_assignment;
pub mod v1beta1;
mod workload;
mod workload_status;

pub use admission_check::*;
pub use cluster_queue::*;
pub use conditions::{Condition, Conditions};
pub use json_text::JsonText;
pub use kueue_conformance_scheduler::{Quantity, ResourceList};
pub use local_queue::*;
pub use pod::PodTemplate;
pub use resource_flavor::*;
pub use topology::*;
pub use topology_assignment::*;
pub use workload::*;
pub use workload_status::*;

pub type StringMap = std::collections::BTreeMap<String, String>;

/// The schema of a field that Kueue has and this controller does not implement. Declaring it lets
/// the webhook reject it by name, whereas an undeclared field would be silently dropped.
fn opaque_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

const LABEL_PATTERN: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
const SUBDOMAIN_PATTERN: &str =
    r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
const QUALIFIED_NAME_PATTERN: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$";
