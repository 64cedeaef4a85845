//! The features that an implementation may or may not have. A scenario needs one with
//! `@needs.NAME`.

use std::{collections::BTreeSet, sync::OnceLock};

/// A feature that a target can claim in its target file.
#[derive(Clone, Copy, Debug)]
pub struct Capability {
    /// The name in tags and target files.
    pub name: &'static str,
    /// One sentence for the output of `steps`.
    pub about: &'static str,
    /// Whether a target that lists no capabilities is taken to have it.
    pub assumed: bool,
}

impl Capability {
    /// A capability that a target has only if it lists it.
    pub const fn optional(name: &'static str, about: &'static str) -> Self {
        optional(name, about)
    }
}

const fn assumed_capability(name: &'static str, about: &'static str) -> Capability {
    Capability {
        name,
        about,
        assumed: true,
    }
}

const fn optional(name: &'static str, about: &'static str) -> Capability {
    Capability {
        name,
        about,
        assumed: false,
    }
}

/// The capabilities of this process. A registry sets them, or else the first use does.
pub(crate) static INSTALLED: OnceLock<Vec<Capability>> = OnceLock::new();

/// Every capability: the built-in ones, and then those that were registered.
pub fn known() -> &'static [Capability] {
    INSTALLED.get_or_init(|| ALL.to_vec())
}

/// The built-in capabilities. The assumed ones are those of Kueue v0.19 when it was first tested. A
/// new one is optional, so that an existing target file does not claim it by default.
pub const ALL: &[Capability] = &[
    assumed_capability(
        "partial-admission",
        "Starts a Job with fewer pods than it asks for",
    ),
    assumed_capability(
        "admission-checks",
        "Admits in two phases, through AdmissionChecks",
    ),
    assumed_capability(
        "provisioning",
        "Asks for capacity through ProvisioningRequests",
    ),
    assumed_capability("multikueue", "Dispatches Jobs to worker clusters"),
    assumed_capability(
        "worker-nomination",
        "Has dispatchers, and names a Workload's nominated and chosen workers in its status",
    ),
    assumed_capability(
        "default-local-queue",
        "Gives a Job without a queue name to the LocalQueue called `default`",
    ),
    assumed_capability(
        "managed-namespaces",
        "Has the setting `managedJobsNamespaceSelector`",
    ),
    assumed_capability(
        "resource-transformations",
        "Has the setting `resources.transformations`",
    ),
    assumed_capability("pod-level-resources", "Counts a pod's own `spec.resources`"),
    assumed_capability(
        "mutable-priority",
        "Follows a change of a Job's priority class, or of the class's value",
    ),
    assumed_capability(
        "pod-labels",
        "Labels a started Job's pods with their pod set, Workload and queues",
    ),
    assumed_capability(
        "workload-statistics",
        "Shows a Workload's requests and evictions in its status",
    ),
    assumed_capability(
        "delayed-retries",
        "Counts a check's retries, and honours its `requeueAfterSeconds`",
    ),
    assumed_capability(
        "provisioning-pod-sets",
        "Has `podSetUpdates` and `podSetMergePolicy` in a ProvisioningRequestConfig",
    ),
    assumed_capability("cohorts", "Shares quota between the queues of a cohort"),
    assumed_capability(
        "cohort-trees",
        "Has Cohort objects, with parents and quota of their own",
    ),
    assumed_capability(
        "fungibility-preference",
        "Has `flavorFungibility.preference`",
    ),
    assumed_capability(
        "fair-sharing",
        "Orders and preempts by each queue's share of its cohort",
    ),
    assumed_capability("pods-ready", "Has the setting `waitForPodsReady`"),
    assumed_capability(
        "pods-ready-recovery",
        "Evicts a Workload whose pods stop being ready",
    ),
    assumed_capability("retention", "Deletes finished Workloads after a delay"),
    assumed_capability(
        "plain-pods",
        "Queues pods, groups of pods and the pods of Deployments, through scheduling gates",
    ),
    assumed_capability(
        "metrics",
        "Serves Prometheus metrics over HTTPS, to a token that may read them",
    ),
    assumed_capability(
        "take-over",
        "Can replace another implementation that stores v1beta2, and be replaced by it again",
    ),
    assumed_capability("api-conversion", "Serves v1beta1 beside v1beta2"),
    assumed_capability(
        "reclaimable-pods-gate",
        "Lets the feature gate `ReclaimablePods` be turned off",
    ),
    optional("jobset", "Queues a JobSet"),
    optional("trainjob", "Queues a TrainJob"),
    optional("pytorchjob", "Queues a PyTorchJob"),
    optional("tfjob", "Queues a TFJob"),
    optional("xgboostjob", "Queues an XGBoostJob"),
    optional("paddlejob", "Queues a PaddleJob"),
    optional("jaxjob", "Queues a JAXJob"),
    optional("mpijob", "Queues an MPIJob"),
    optional("rayjob", "Queues a RayJob"),
    optional("raycluster", "Queues a RayCluster"),
    optional("rayservice", "Queues a RayService"),
    optional("appwrapper", "Queues an AppWrapper"),
    optional("leaderworkerset", "Queues a LeaderWorkerSet"),
    optional(
        "external-frameworks",
        "Has the settings `externalFrameworks` of `integrations` and `multiKueue`",
    ),
    optional(
        "job-kind-details",
        "Reads and writes custom jobs as Kueue v0.19 does, where only its source says how",
    ),
    optional(
        "statefulsets",
        "Queues a StatefulSet as one Workload, through the scheduling gates of its pods",
    ),
    optional(
        "topology",
        "Places pod sets on nodes by a Topology, and replaces failed nodes",
    ),
    optional(
        "topology-details",
        "Places pod sets as Kueue v0.19 does, where only its source says how",
    ),
    optional(
        "exact-placement",
        "Places a pod only where one node takes it, whatever the levels of its Topology and the names of its nodes",
    ),
    optional(
        "elastic-jobs",
        "Resizes a running Job or Ray cluster through workload slices",
    ),
    optional(
        "admission-fair-sharing",
        "Orders a ClusterQueue's Workloads by the past usage of their LocalQueues",
    ),
    optional(
        "admission-gates",
        "Keeps a job out of its queue while it has the annotation `admission-gated-by`",
    ),
    optional("devices", "Charges the devices of resource claims to quota"),
    optional(
        "visibility",
        "Lists pending Workloads through an aggregated API",
    ),
    optional(
        "local-queue-metrics",
        "Has metrics for LocalQueues and cohorts",
    ),
    optional(
        "quota-check-strategy",
        "Has the setting `resources.quotaCheckStrategy`",
    ),
    optional(
        "dispatcher-step-size",
        "Has the setting `multiKueue.incrementalDispatcherConfig`",
    ),
    optional("tls-settings", "Has the setting `tls`"),
    optional(
        "lossless-conversion",
        "Shows an object in v1beta1 as it was written there, older spellings included",
    ),
    optional(
        "v1beta1-flavors",
        "Fills a LocalQueue's `status.flavors` in v1beta1",
    ),
    optional(
        "lost-worker-release",
        "Frees the quota of a Workload whose worker stays lost, so that it runs elsewhere",
    ),
    optional(
        "late-provisioning-crd",
        "Starts using a ProvisioningRequest CRD that is installed after its start",
    ),
    optional(
        "provisioning-cleanup-setting",
        "Has the setting `provisioning.deleteRequestsOnFinish`",
    ),
    optional(
        "version-check",
        "Refuses completions that follow parallelism below Kubernetes 1.27, and notices an upgrade within 10 minutes",
    ),
    optional(
        "prompt-version-check",
        "Notices an upgrade of the API server within seconds",
    ),
    optional(
        "local-queue-flavors",
        "Lists the flavors of a LocalQueue in its status",
    ),
    optional(
        "kept-provisioning-requests",
        "Keeps a ProvisioningRequest until its Workload is deleted",
    ),
    optional(
        "worker-probes",
        "Probes workers, and keeps the time of a worker's loss in its status",
    ),
];

/// The capabilities of a target that lists none.
pub fn assumed() -> BTreeSet<String> {
    known()
        .iter()
        .filter(|capability| capability.assumed)
        .map(|capability| capability.name.to_owned())
        .collect()
}

/// The names of all capabilities.
pub fn all() -> BTreeSet<String> {
    known()
        .iter()
        .map(|capability| capability.name.to_owned())
        .collect()
}
