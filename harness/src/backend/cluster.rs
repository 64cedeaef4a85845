//! One running cluster: a real control plane, its nodes, and an implementation of Kueue.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    rc::Rc,
};

use serde_json::Value;
use tokio::sync::{Mutex, RwLock};
use tokio_util::task::TaskTracker;

use super::{
    Backend, ClusterError, abandoned, existing,
    implementation::Implementation,
    kind::{KindCluster, KindConfig},
    process::{self, ProcessCluster},
};
use crate::{
    binaries::ProgramStore,
    client::{Access, Api},
    implementation::Target,
    process::{ClusterFailure, FailureSignal, Workdir, pki},
    util::{
        timeout::Timeouts,
        version::{Version, VersionSpec},
    },
};
use kueue_conformance_checks::{Kind, Object};

/// What all clusters of a run share.
pub struct RunContext {
    pub(crate) backend: Backend,
    /// Provides the programs of control planes.
    pub store: ProgramStore,
    /// Issues the certificates of API servers and webhooks.
    pub authority: pki::Authority,
    /// The timeouts of the run.
    pub timeouts: Timeouts,
    /// Third-party CRDs that an implementation may look for when it starts.
    pub third_party_crds: Vec<Value>,
    /// The labels of every namespace that the harness makes.
    pub namespace_labels: BTreeMap<String, String>,
    /// The kinds that the selected scenarios name.
    pub used_kinds: BTreeSet<Kind>,
    /// The tasks that wait for children to exit, or remove what the run has created.
    pub cleanup_tasks: TaskTracker,
}

impl RunContext {
    /// The release that a version means on this backend. Its programs are downloaded if needed.
    pub async fn resolve(&self, version: VersionSpec) -> Result<Version, ClusterError> {
        match &self.backend {
            Backend::Process => Ok(self.store.get(version).await?.version),
            Backend::Kind(host) => Ok(host.images.resolve(version)),
            Backend::Existing(cluster_info) => Ok(cluster_info.version),
        }
    }
}

/// The settings that are fixed when a cluster starts. Scenarios with equal specs can share a
/// cluster.
#[derive(Clone)]
pub struct ClusterSpec {
    /// The Kubernetes version to start with.
    pub kubernetes: VersionSpec,
    /// Kubernetes feature gates, as `Name=true,Other=false`.
    pub gates: String,
    /// Whether Kubernetes notices a lost node within seconds.
    pub quick_node_loss: bool,
    /// Whether the manager reaches the API server through the proxy that injects faults.
    pub proxied: bool,
    /// Whether it gets the CRDs of the custom job kinds.
    pub has_job_crds: bool,
    /// Only the kind backend uses this.
    pub kind_config: KindConfig,
    /// The implementation to install.
    pub target: Rc<Target>,
}

impl PartialEq for ClusterSpec {
    fn eq(&self, other: &Self) -> bool {
        (self.kubernetes, &self.gates, self.quick_node_loss)
            == (other.kubernetes, &other.gates, other.quick_node_loss)
            && (self.proxied, self.has_job_crds) == (other.proxied, other.has_job_crds)
            && self.kind_config == other.kind_config
            && Rc::ptr_eq(&self.target, &other.target)
    }
}

/// The backend-specific state of a cluster.
pub(super) enum ClusterBackend {
    Process(Box<ProcessCluster>),
    Kind(Box<KindCluster>),
    Existing(Box<existing::ExistingCluster>),
}

/// What a backend provides to build a [`Cluster`].
pub(super) struct ClusterParts {
    pub(super) api: Api,
    pub(super) access: Access,
    pub(super) version: Version,
    pub(super) manager: Implementation,
    pub(super) failure_signal: FailureSignal,
    pub(super) workdir: Rc<Workdir>,
    pub(super) backend: ClusterBackend,
}

/// A running cluster with the implementation under test.
pub struct Cluster {
    /// The settings that the cluster was started with.
    pub cluster_spec: ClusterSpec,
    /// A client with the administrator's access.
    pub api: Api,
    /// The administrator's access.
    pub access: Access,
    pub(super) backend: ClusterBackend,
    /// The implementation under test.
    pub manager: Mutex<Implementation>,
    /// Raised when the cluster or the implementation fails in the background.
    pub failure_signal: FailureSignal,
    /// The timeouts of the run.
    pub timeouts: Timeouts,
    pub(super) context: Rc<RunContext>,
    /// The name of the probes' namespace and queues.
    pub(super) probes: String,
    pub(super) version: Cell<Version>,
    dirty: Cell<bool>,
    /// Held for writing while a fault kills and starts the manager.
    pub(super) crashes: RwLock<()>,
    pub(super) workdir: Rc<Workdir>,
}

impl Cluster {
    /// Starts a cluster, or connects to the existing one. `configuration` holds additions to the
    /// manager's `Configuration`.
    pub async fn start(
        cluster_spec: ClusterSpec,
        configuration: &Value,
        context: Rc<RunContext>,
    ) -> Result<Self, ClusterError> {
        abandoned::remove_once(&context).await;
        let cluster = match &context.clone().backend {
            Backend::Process => process::start(cluster_spec, configuration, context).await?,
            Backend::Kind(host) => host.start(cluster_spec, configuration, context).await?,
            Backend::Existing(cluster_info) => {
                return existing::connect(cluster_info, cluster_spec, context).await;
            }
        };
        cluster.create_probe_namespace().await?;
        Ok(cluster)
    }

    pub(super) fn of(
        parts: ClusterParts,
        cluster_spec: ClusterSpec,
        context: Rc<RunContext>,
    ) -> Self {
        Self {
            api: parts.api,
            access: parts.access,
            backend: parts.backend,
            manager: Mutex::new(parts.manager),
            failure_signal: parts.failure_signal,
            timeouts: context.timeouts,
            probes: "kueue-conformance-probes".to_owned(),
            version: Cell::new(parts.version),
            dirty: Cell::new(false),
            crashes: RwLock::default(),
            workdir: parts.workdir,
            cluster_spec,
            context,
        }
    }

    /// The current version of the control plane.
    pub fn version(&self) -> Version {
        self.version.get()
    }

    /// Whether the API server is supposed to be up, which it is unless a step has stopped it.
    pub async fn is_serving(&self) -> bool {
        match &self.backend {
            ClusterBackend::Process(cluster) => cluster.is_serving().await,
            ClusterBackend::Kind(kind) => kind.is_serving(),
            ClusterBackend::Existing(_) => true,
        }
    }

    /// The name and process id of each running control-plane program that is a child of the harness.
    pub async fn process_ids(&self) -> Vec<(String, u32)> {
        match &self.backend {
            ClusterBackend::Process(cluster) => cluster.process_ids().await,
            ClusterBackend::Kind(_) | ClusterBackend::Existing(_) => Vec::new(),
        }
    }

    /// Raises the failure signal if the API server should be up and is not. On kind, nothing else
    /// would notice.
    pub async fn check_ready(&self) {
        if matches!(&self.backend, ClusterBackend::Kind(kind) if kind.is_serving())
            && let Err(error) = self.api.text("/readyz").await
        {
            let cause = format!("the control plane is not ready: {error}");
            self.failure_signal.raise(ClusterFailure::Platform(cause));
        }
    }

    /// Whether this is the user's cluster, whose clock, storage and users the harness does not
    /// control.
    pub fn is_existing(&self) -> bool {
        matches!(self.backend, ClusterBackend::Existing(_))
    }

    /// A count that grows whenever somebody else uses the implementation.
    pub fn writes_by_others(&self) -> u64 {
        match &self.backend {
            ClusterBackend::Process(_) | ClusterBackend::Kind(_) => 0,
            ClusterBackend::Existing(cluster) => cluster.foreign_writes.writes(),
        }
    }

    /// Changes a new object so that its pods run on nodes that the harness controls.
    pub fn place(&self, object: &mut Value) {
        match &self.backend {
            ClusterBackend::Process(_) => {}
            ClusterBackend::Kind(kind) => kind.place(object),
            ClusterBackend::Existing(cluster) => cluster.virtual_node.place(object),
        }
    }

    /// Notes that the pods of this flavor are to run only on the nodes of a fleet.
    pub fn leave_to_fleet(&self, flavor: &Value) {
        if let (ClusterBackend::Process(cluster), Some(labels)) =
            (&self.backend, flavor["spec"]["nodeLabels"].as_object())
        {
            cluster.nodes.leave_to_fleet(labels.clone());
        }
    }

    /// Whether the kind's real operator runs here, so that none is simulated.
    pub fn has_operator_for(&self, kind: Kind) -> bool {
        let target = &self.cluster_spec.target;
        match &self.backend {
            ClusterBackend::Process(_) => target.has_companion_for(kind),
            ClusterBackend::Kind(_) => target.ships(kind),
            ClusterBackend::Existing(_) => true,
        }
    }

    /// Marks the cluster as differing from its spec, so that it is not reused.
    pub fn mark_dirty(&self) {
        self.dirty.set(true);
    }

    /// Whether another scenario may use the cluster.
    pub fn is_reusable(&self) -> bool {
        !self.dirty.get() && self.failure_signal.current().is_none()
    }

    /// A folder that is removed with the cluster.
    pub fn folder(&self) -> &std::path::Path {
        self.workdir.path()
    }

    /// The administrator's kubeconfig, unless the cluster is the user's own.
    pub fn kubeconfig(&self) -> Option<PathBuf> {
        match &self.backend {
            ClusterBackend::Process(_) => Some(self.folder().join("admin.kubeconfig")),
            ClusterBackend::Kind(kind) => Some(kind.cli.kubeconfig()),
            ClusterBackend::Existing(_) => None,
        }
    }

    /// The log files in the cluster's folder.
    pub fn logs(&self) -> Vec<PathBuf> {
        let files = std::fs::read_dir(self.workdir.path())
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        files
            .filter(|path| path.extension().is_some_and(|extension| extension == "log"))
            .collect()
    }

    /// Saves the logs that are not already files in the cluster's folder. `hide` redacts each one.
    pub async fn fetch_logs(&self, folder: &std::path::Path, hide: &dyn Fn(&str) -> String) {
        match &self.backend {
            ClusterBackend::Kind(kind) => kind.cli.export_logs(&folder.join("kind"), hide).await,
            _ => self.manager.lock().await.save_logs(folder, hide).await,
        }
    }

    /// The release that a version means on this backend.
    pub async fn resolve(&self, version: VersionSpec) -> Result<Version, ClusterError> {
        self.context.resolve(version).await
    }
}

pub(super) async fn reported_version(api: &Api) -> Result<Version, ClusterError> {
    let info: Value = serde_json::from_str(&api.text("/version").await?).unwrap_or_default();
    Version::from_reported(info["gitVersion"].text())
        .map_err(|error| ClusterError::Failed(format!("the API server's version: {error}")))
}
