//! Well-known labels, annotations, finalizers and controller names.

use sha1::{Digest, Sha1};

pub const GROUP: &str = "kueue.x-k8s.io";
pub const IN_USE_FINALIZER: &str = "kueue.x-k8s.io/resource-in-use";

pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
pub const PRIORITY_CLASS_LABEL: &str = "kueue.x-k8s.io/priority-class";
pub const MAX_EXECUTION_TIME_LABEL: &str = "kueue.x-k8s.io/max-exec-time-seconds";
pub const JOB_UID_LABEL: &str = "kueue.x-k8s.io/job-uid";
pub const MANAGED_LABEL: &str = "kueue.x-k8s.io/managed";
pub const POD_SET_LABEL: &str = "kueue.x-k8s.io/podset";
pub const LOCAL_QUEUE_LABEL: &str = "kueue.x-k8s.io/local-queue-name";
pub const CLUSTER_QUEUE_LABEL: &str = "kueue.x-k8s.io/cluster-queue-name";
pub const MULTIKUEUE_ORIGIN_LABEL: &str = "kueue.x-k8s.io/multikueue-origin";
pub const POD_INDEX_LABEL: &str = "kueue.x-k8s.io/pod-group-pod-index";

/// Read both as a label and as an annotation.
pub const PREBUILT_WORKLOAD: &str = "kueue.x-k8s.io/prebuilt-workload-name";
/// Read both as a label and as an annotation.
pub const POD_GROUP_NAME: &str = "kueue.x-k8s.io/pod-group-name";

pub const WORKLOAD_ANNOTATION: &str = "kueue.x-k8s.io/workload";
pub const STOPPING_ANNOTATION: &str = "kueue.x-k8s.io/stopping";
pub const MIN_PARALLELISM_ANNOTATION: &str = "kueue.x-k8s.io/job-min-parallelism";
pub const COMPLETIONS_EQUAL_PARALLELISM_ANNOTATION: &str =
    "kueue.x-k8s.io/job-completions-equal-parallelism";
pub const PROVISIONING_ANNOTATION_PREFIX: &str = "provreq.kueue.x-k8s.io/";
pub const GROUP_SIZE_ANNOTATION: &str = "kueue.x-k8s.io/pod-group-total-count";
pub const FAST_ADMISSION_ANNOTATION: &str = "kueue.x-k8s.io/pod-group-fast-admission";
pub const SERVING_ANNOTATION: &str = "kueue.x-k8s.io/pod-group-serving";
pub const RETRIABLE_ANNOTATION: &str = "kueue.x-k8s.io/retriable-in-group";
pub const ROLE_ANNOTATION: &str = "kueue.x-k8s.io/role-hash";
pub const SUSPENDING_PARENT_ANNOTATION: &str = "kueue.x-k8s.io/pod-suspending-parent";
pub const GROUP_WORKLOAD_ANNOTATION: &str = "kueue.x-k8s.io/is-group-workload";
pub const POD_INDEX_LABEL_ANNOTATION: &str = "kueue.x-k8s.io/pod-group-pod-index-label";
pub const MULTIKUEUE_ORIGIN_UID_ANNOTATION: &str = "kueue.x-k8s.io/multikueue-origin-uid";
pub const COMPONENT_INDEX_ANNOTATION: &str = "kueue.x-k8s.io/component-workload-index";
pub const POD_INDEX_OFFSET_ANNOTATION: &str = "kueue.x-k8s.io/pod-index-offset";
pub const POD_SET_GROUP_ANNOTATION: &str = "kueue.x-k8s.io/podset-group-name";
pub const OWNER_GVK_ANNOTATION: &str = "kueue.x-k8s.io/job-owner-gvk";
pub const OWNER_NAME_ANNOTATION: &str = "kueue.x-k8s.io/job-owner-name";

pub const GATED_BY_ANNOTATION: &str = "kueue.x-k8s.io/admission-gated-by";
pub const ELASTIC_ANNOTATION: &str = "kueue.x-k8s.io/elastic-job";
/// The name of an elastic job's first slice, on all its slices and pods.
pub const SLICE_NAME_ANNOTATION: &str = "kueue.x-k8s.io/workload-slice-name";
pub const REPLACEMENT_ANNOTATION: &str = "kueue.x-k8s.io/workload-slice-replacement-for";
pub const REQUIRED_TOPOLOGY: &str = "kueue.x-k8s.io/podset-required-topology";
pub const PREFERRED_TOPOLOGY: &str = "kueue.x-k8s.io/podset-preferred-topology";
pub const UNCONSTRAINED_TOPOLOGY: &str = "kueue.x-k8s.io/podset-unconstrained-topology";
/// A pod template may have one of these annotations.
pub const TOPOLOGY_MODES: [&str; 3] = [
    REQUIRED_TOPOLOGY,
    PREFERRED_TOPOLOGY,
    UNCONSTRAINED_TOPOLOGY,
];
pub const SLICE_TOPOLOGY: &str = "kueue.x-k8s.io/podset-slice-required-topology";
pub const SLICE_SIZE: &str = "kueue.x-k8s.io/podset-slice-size";
pub const SLICE_CONSTRAINTS: &str = "kueue.x-k8s.io/podset-slice-required-topology-constraints";

pub const POD_FINALIZER: &str = MANAGED_LABEL;
pub const ADMISSION_GATE: &str = "kueue.x-k8s.io/admission";
pub const ELASTIC_GATE: &str = ELASTIC_ANNOTATION;
pub const TOPOLOGY_GATE: &str = "kueue.x-k8s.io/topology";

pub const MULTIKUEUE_CONTROLLER: &str = "kueue.x-k8s.io/multikueue";
pub const PROVISIONING_CONTROLLER: &str = "kueue.x-k8s.io/provisioning-request";
pub const KUBERNETES_JOB_CONTROLLER: &str = "kubernetes.io/job-controller";

pub const DEFAULT_POD_SET: &str = "main";
pub const DEFAULT_LOCAL_QUEUE: &str = "default";

/// Joins the first 247 bytes of `prefix` to five hex digits of the SHA-1 of `hashed`, which makes
/// a name of at most 253 bytes.
pub fn with_hash_suffix(prefix: &str, hashed: &str) -> String {
    let digest = Sha1::digest(hashed.as_bytes());
    let digits = u32::from_be_bytes([0, digest[0], digest[1], digest[2]]) >> 4;
    let prefix = &prefix[..prefix.floor_char_boundary(247)];
    format!("{prefix}-{digits:05x}")
}
