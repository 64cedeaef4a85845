//! A cluster of child processes and simulated nodes.

mod companions;
pub(crate) mod control_plane;
mod faults;
pub(crate) mod manager;
pub(crate) mod visibility;
pub(crate) mod watch_cache;

use std::{net::SocketAddr, rc::Rc};

use serde_json::Value;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Cluster, ClusterError, ClusterSpec, RunContext,
    cluster::{ClusterBackend, ClusterParts},
    implementation::Implementation,
};
use crate::{
    nodes::{Node, Nodes},
    process::{Child, FailureSignal, Supervisor, Workdir, proxy::Proxy},
};
use control_plane::ControlPlane;
use manager::Manager;

pub struct ProcessCluster {
    pub address: SocketAddr,
    pub nodes: Nodes,
    pub(super) proxy: Option<Proxy>,
    plane: Mutex<ControlPlane>,
    _kubelets: [AbortOnDropHandle<()>; 2],
    _companions: Vec<Child>,
}

pub async fn start(
    cluster_spec: ClusterSpec,
    configuration: &Value,
    context: Rc<RunContext>,
) -> Result<Cluster, ClusterError> {
    let programs = context.store.get(cluster_spec.kubernetes).await?;
    let (version, timeouts) = (programs.version, context.timeouts);
    let workdir = Rc::new(Workdir::create()?);
    let failure_signal = FailureSignal::default();
    let supervisor = Supervisor {
        folder: workdir.path().to_owned(),
        failure_signal: failure_signal.clone(),
        cleanup_tasks: context.cleanup_tasks.clone(),
    };
    let mut plane = ControlPlane::prepare(
        programs,
        cluster_spec.quick_node_loss,
        &workdir,
        supervisor.clone(),
        &context.authority,
        timeouts,
    )
    .await?;
    plane.gates.clone_from(&cluster_spec.gates);
    plane.start_api_server().await?;

    let (api, access) = (plane.api.clone(), plane.access.clone());
    let nodes = Nodes::new(api.clone());
    for name in ["node-1", "node-2", "node-3"] {
        nodes.start_node(name, Node::new(version, false)).await?;
    }
    let kubelets = nodes.run(
        control_plane::node_grace(cluster_spec.quick_node_loss),
        &failure_signal,
    );
    let mut manager = Manager::new(
        cluster_spec.target.clone(),
        api.clone(),
        access.clone(),
        workdir.clone(),
        supervisor.clone(),
        context.clone(),
    )?;
    let proxy = match cluster_spec.proxied {
        true => Some(Proxy::start(&access, &context.authority.issue(&[])?).await?),
        false => None,
    };
    if let Some(proxy) = &proxy {
        manager.connect_through(proxy.address);
    }
    // CRDs come first: the garbage collector looks for new kinds only every 30 seconds.
    manager.installer().install_job_crds(&cluster_spec).await?;
    manager.install().await?;
    for companion in &cluster_spec.target.companions {
        companions::install(companion, &manager.installer()).await?;
    }
    tokio::try_join!(plane.start_controllers(), manager.start_with(configuration))?;
    let mut children = Vec::new();
    for companion in &cluster_spec.target.companions {
        let installer = manager.installer();
        children
            .push(companions::start(companion, &installer, &access, &workdir, &supervisor).await?);
    }

    let backend = ClusterBackend::Process(Box::new(ProcessCluster {
        address: plane.port.address(),
        plane: Mutex::new(plane),
        _kubelets: kubelets,
        _companions: children,
        nodes,
        proxy,
    }));
    let parts = ClusterParts {
        manager: Implementation::Launched(Box::new(manager)),
        api,
        access,
        version,
        failure_signal,
        workdir,
        backend,
    };
    Ok(Cluster::of(parts, cluster_spec, context))
}

impl ProcessCluster {
    pub async fn is_serving(&self) -> bool {
        self.plane.lock().await.is_serving()
    }

    pub async fn process_ids(&self) -> Vec<(String, u32)> {
        self.plane.lock().await.process_ids()
    }
}
