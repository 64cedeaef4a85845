//! The kinds that the harness can read and write.

use std::{
    collections::BTreeSet,
    sync::{Mutex, OnceLock, PoisonError, RwLock},
};

use crate::{JobKind, job_kind};

/// An API resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    /// The value of `kind`, such as `Job`.
    pub name: &'static str,
    /// The API group, which is empty for the core API.
    pub group: &'static str,
    /// The version in which the harness reads and writes it.
    pub version: &'static str,
    /// The name in URLs and RBAC rules, such as `jobs`.
    pub plural: &'static str,
    /// How one scenario's objects are kept apart from another's.
    pub isolation: Isolation,
}

/// How the objects of a kind are kept apart from those of other scenarios.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isolation {
    /// They are in the scenario's namespace.
    Namespaced,
    /// They are cluster-scoped, and get the scenario's prefix and label.
    Prefixed,
    /// They are cluster-scoped, and all scenarios see the same ones.
    Shared,
}

/// Kueue's API group.
pub const KUEUE: &str = "kueue.x-k8s.io";
const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

macro_rules! kinds {
    ($($constant:ident = $name:literal, $group:expr, $version:literal, $plural:literal, $isolation:ident;)*) => {
        $(#[doc = concat!("The kind `", $name, "`.")] pub const $constant: Kind =
            Kind { name: $name, group: $group, version: $version, plural: $plural, isolation: Isolation::$isolation };)*
        /// The kinds above. An object comes before those that it uses, which is the order of
        /// deletion.
        pub const ALL: &[Kind] = &[$($constant),*];
    };
}

kinds! {
    POLICY_BINDING = "ValidatingAdmissionPolicyBinding", ADMISSION, "v1", "validatingadmissionpolicybindings", Prefixed;
    POLICY = "ValidatingAdmissionPolicy", ADMISSION, "v1", "validatingadmissionpolicies", Prefixed;
    CRON_JOB = "CronJob", "batch", "v1", "cronjobs", Namespaced;
    DEPLOYMENT = "Deployment", "apps", "v1", "deployments", Namespaced;
    REPLICA_SET = "ReplicaSet", "apps", "v1", "replicasets", Namespaced;
    JOB = "Job", "batch", "v1", "jobs", Namespaced;
    POD = "Pod", "", "v1", "pods", Namespaced;
    WORKLOAD = "Workload", KUEUE, "v1beta2", "workloads", Namespaced;
    PROVISIONING_REQUEST = "ProvisioningRequest", "autoscaling.x-k8s.io", "v1", "provisioningrequests", Namespaced;
    POD_TEMPLATE = "PodTemplate", "", "v1", "podtemplates", Namespaced;
    LOCAL_QUEUE = "LocalQueue", KUEUE, "v1beta2", "localqueues", Namespaced;
    CLUSTER_QUEUE = "ClusterQueue", KUEUE, "v1beta2", "clusterqueues", Prefixed;
    COHORT = "Cohort", KUEUE, "v1beta2", "cohorts", Prefixed;
    FLAVOR = "ResourceFlavor", KUEUE, "v1beta2", "resourceflavors", Prefixed;
    TOPOLOGY = "Topology", KUEUE, "v1beta2", "topologies", Prefixed;
    ADMISSION_CHECK = "AdmissionCheck", KUEUE, "v1beta2", "admissionchecks", Prefixed;
    PROVISIONING_CONFIG = "ProvisioningRequestConfig", KUEUE, "v1beta2", "provisioningrequestconfigs", Prefixed;
    MULTIKUEUE_CONFIG = "MultiKueueConfig", KUEUE, "v1beta2", "multikueueconfigs", Prefixed;
    MULTIKUEUE_CLUSTER = "MultiKueueCluster", KUEUE, "v1beta2", "multikueueclusters", Prefixed;
    WORKLOAD_PRIORITY_CLASS = "WorkloadPriorityClass", KUEUE, "v1beta2", "workloadpriorityclasses", Prefixed;
    PRIORITY_CLASS = "PriorityClass", "scheduling.k8s.io", "v1", "priorityclasses", Prefixed;
    RUNTIME_CLASS = "RuntimeClass", "node.k8s.io", "v1", "runtimeclasses", Prefixed;
    LIMIT_RANGE = "LimitRange", "", "v1", "limitranges", Namespaced;
    RESOURCE_QUOTA = "ResourceQuota", "", "v1", "resourcequotas", Namespaced;
    DISRUPTION_BUDGET = "PodDisruptionBudget", "policy", "v1", "poddisruptionbudgets", Namespaced;
    EVENT = "Event", "", "v1", "events", Namespaced;
    CONFIG_MAP = "ConfigMap", "", "v1", "configmaps", Namespaced;
    SECRET = "Secret", "", "v1", "secrets", Namespaced;
    SERVICE_ACCOUNT = "ServiceAccount", "", "v1", "serviceaccounts", Namespaced;
    LEASE = "Lease", "coordination.k8s.io", "v1", "leases", Namespaced;
    ROLE_BINDING = "RoleBinding", RBAC, "v1", "rolebindings", Namespaced;
    ROLE = "Role", RBAC, "v1", "roles", Namespaced;
    CLUSTER_ROLE_BINDING = "ClusterRoleBinding", RBAC, "v1", "clusterrolebindings", Shared;
    CLUSTER_ROLE = "ClusterRole", RBAC, "v1", "clusterroles", Shared;
    MUTATING_WEBHOOKS = "MutatingWebhookConfiguration", ADMISSION, "v1", "mutatingwebhookconfigurations", Shared;
    VALIDATING_WEBHOOKS = "ValidatingWebhookConfiguration", ADMISSION, "v1", "validatingwebhookconfigurations", Shared;
    CRD = "CustomResourceDefinition", "apiextensions.k8s.io", "v1", "customresourcedefinitions", Shared;
    NAMESPACE = "Namespace", "", "v1", "namespaces", Shared;
    NODE = "Node", "", "v1", "nodes", Shared;
}

static INSTALLED: OnceLock<Kinds> = OnceLock::new();
static DESCRIBED: RwLock<Option<&Kinds>> = RwLock::new(None);

/// The built-in kinds together with a program's own.
#[derive(Debug)]
pub struct Kinds {
    all: Vec<Kind>,
    pub(crate) jobs: Vec<JobKind>,
}

/// The kinds of this process cannot be replaced, because they are already in use.
#[derive(Debug, thiserror::Error)]
#[error("the kinds are already in use")]
pub struct AlreadyInUse;

impl Kinds {
    /// Adds plain kinds and job kinds to the built-in ones. It does not look for duplicates.
    pub fn with(plain: &[Kind], jobs: &[JobKind]) -> Self {
        let added = jobs
            .iter()
            .rev()
            .map(|it| it.kind)
            .chain(plain.iter().copied());
        let built_in_jobs = job_kind::built_in();
        let related = built_in_jobs
            .iter()
            .filter_map(|it| it.operator)
            .flat_map(|it| it.related);
        let built_in = built_in_jobs
            .iter()
            .rev()
            .map(|it| it.kind)
            .chain(related.copied());
        // A scenario's policies go first, because they may refuse the other deletions.
        let (policies, others) = ALL.split_at(2);
        let mut all = policies.to_vec();
        all.extend(added.chain(built_in.filter(|it| !ALL.contains(it))));
        all.extend(others);
        Self {
            all,
            jobs: [&built_in_jobs, jobs].concat(),
        }
    }

    /// The kinds, in the order in which to delete.
    pub fn as_slice(&self) -> &[Kind] {
        &self.all
    }

    /// Makes these the kinds of this process. It fails once any kind has been looked up.
    pub fn install(self) -> Result<(), AlreadyInUse> {
        INSTALLED.set(self).map_err(|_| AlreadyInUse)
    }
}

pub(crate) fn installed() -> &'static Kinds {
    let described = *DESCRIBED.read().unwrap_or_else(PoisonError::into_inner);
    described.unwrap_or_else(|| INSTALLED.get_or_init(|| Kinds::with(&[], &[])))
}

/// Adds the job kinds that a target file describes, in place of any of the same name. They last
/// for the life of the process.
pub fn describe(jobs: &[JobKind]) {
    if jobs.is_empty() {
        return;
    }
    let Kinds { all, jobs: known } = installed();
    let is_kept = |kind: &Kind| jobs.iter().all(|it| it.kind.name != kind.name);
    let mut all = Vec::from_iter(all.iter().copied().filter(is_kept));
    all.splice(2..2, jobs.iter().rev().map(|it| it.kind));
    let jobs = known
        .iter()
        .filter(|it| is_kept(&it.kind))
        .chain(jobs)
        .copied()
        .collect();
    *DESCRIBED.write().unwrap_or_else(PoisonError::into_inner) =
        Some(Box::leak(Box::new(Kinds { all, jobs })));
}

/// Every kind, in the order in which to delete: an object comes before those that it uses.
pub fn all() -> &'static [Kind] {
    installed().as_slice()
}

impl Kind {
    /// A namespaced kind. The group is empty for Kubernetes' core API.
    pub const fn namespaced(
        name: &'static str,
        group: &'static str,
        version: &'static str,
        plural: &'static str,
    ) -> Self {
        Self {
            name,
            group,
            version,
            plural,
            isolation: Isolation::Namespaced,
        }
    }

    /// A cluster-scoped kind, whose objects get the scenario's prefix.
    pub const fn cluster_scoped(
        name: &'static str,
        group: &'static str,
        version: &'static str,
        plural: &'static str,
    ) -> Self {
        Self {
            isolation: Isolation::Prefixed,
            ..Self::namespaced(name, group, version, plural)
        }
    }

    /// A kind that a scenario gives only by `kind` and `apiVersion`. The cluster has to supply the rest.
    pub fn discovered(name: &str, api_version: &str) -> Self {
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
        Self::namespaced(intern(name), intern(group), intern(version), "")
    }

    /// Whether it comes from [`Kind::discovered`].
    pub fn is_discovered(self) -> bool {
        self.plural.is_empty()
    }

    /// The kind with this name, such as `Job`.
    pub fn named(name: &str) -> Option<Self> {
        all().iter().copied().find(|kind| kind.name == name)
    }
}

/// Keeps each distinct text for the life of the process, so that a [`Kind`] can stay `Copy`.
pub fn intern(text: &str) -> &'static str {
    static TEXTS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut texts = TEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    let known = texts.get(text).copied();
    let kept = known.unwrap_or_else(|| text.to_owned().leak());
    texts.insert(kept);
    kept
}

/// The value of `apiVersion` for a group and version.
pub fn api_version(group: &str, version: &str) -> String {
    if group.is_empty() {
        version.to_owned()
    } else {
        format!("{group}/{version}")
    }
}

/// The path under which a group's version is served.
pub fn root(api_version: &str) -> String {
    let root = if api_version.contains('/') {
        "apis"
    } else {
        "api"
    };
    format!("/{root}/{api_version}")
}
