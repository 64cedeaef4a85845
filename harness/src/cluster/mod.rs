//! One running cluster: a real control plane, simulated nodes, and an implementation of Kueue.

mod alarm;
mod child;
mod control_plane;
mod drain;
mod error;
pub mod kubelet;
mod nodes;
pub mod pki;
mod probe;
pub mod relay;
#[cfg(test)]
mod restart_tests;
mod watch_cache;
mod workdir;

use std::{cell::Cell, net::SocketAddr, path::PathBuf, rc::Rc, time::Duration};

use serde_json::Value;
use tokio::sync::Mutex;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

pub use alarm::{Alarm, Breakage};
pub use child::{Child, Nursery, read_log};
use control_plane::ControlPlane;
pub use error::ClusterError;
pub use nodes::{Node, Nodes};
pub use workdir::{Port, Workdir};

use crate::{
    api::{Access, Api},
    deadline::Deadlines,
    programs::{ProgramStore, Programs},
    target::{Manager, Target},
    version::{Version, VersionSpec},
};

/// What all clusters of a run share.
pub struct Supplies {
    pub store: ProgramStore,
    pub authority: pki::Authority,
    pub deadlines: Deadlines,
    /// CRDs of other projects that an implementation may look for when it starts.
    pub neighbour_crds: Vec<Value>,
    /// The tasks that wait for children to exit.
    pub reapers: TaskTracker,
}

/// What is fixed when a cluster starts. Scenarios with equal blueprints can use the same cluster.
#[derive(Clone)]
pub struct Blueprint {
    pub kubernetes: VersionSpec,
    pub gates: String,
    pub quick_node_loss: bool,
    pub target: Rc<Target>,
}

impl PartialEq for Blueprint {
    fn eq(&self, other: &Self) -> bool {
        (self.kubernetes, &self.gates, self.quick_node_loss)
            == (other.kubernetes, &other.gates, other.quick_node_loss)
            && Rc::ptr_eq(&self.target, &other.target)
    }
}

pub struct Cluster {
    pub blueprint: Blueprint,
    pub api: Api,
    /// The administrator's access.
    pub access: Access,
    pub address: SocketAddr,
    pub nodes: Nodes,
    pub manager: Mutex<Manager>,
    pub alarm: Alarm,
    pub deadlines: Deadlines,
    supplies: Rc<Supplies>,
    plane: Mutex<ControlPlane>,
    version: Cell<Version>,
    spoiled: Cell<bool>,
    _kubelets: [AbortOnDropHandle<()>; 2],
    workdir: Rc<Workdir>,
}

impl Cluster {
    pub async fn start(
        blueprint: Blueprint,
        configuration: &Value,
        supplies: Rc<Supplies>,
    ) -> Result<Self, ClusterError> {
        let programs = supplies.store.get(blueprint.kubernetes).await?;
        let (version, deadlines) = (programs.version, supplies.deadlines);
        let workdir = Rc::new(Workdir::create()?);
        let alarm = Alarm::default();
        let nursery = Nursery {
            folder: workdir.path().to_owned(),
            alarm: alarm.clone(),
            reapers: supplies.reapers.clone(),
        };
        let mut plane = ControlPlane::prepare(
            programs,
            blueprint.quick_node_loss,
            &workdir,
            nursery.clone(),
            &supplies.authority,
            deadlines,
        )
        .await?;
        plane.gates.clone_from(&blueprint.gates);
        plane.start_api_server().await?;

        let (api, access) = (plane.api.clone(), plane.access.clone());
        let nodes = Nodes::new(api.clone());
        for name in ["node-1", "node-2", "node-3"] {
            nodes.boot(name, Node::new(version, false)).await?;
        }
        let kubelets = nodes.run(control_plane::node_grace(blueprint.quick_node_loss), &alarm);
        let mut manager = Manager::new(
            blueprint.target.clone(),
            api.clone(),
            access.clone(),
            workdir.clone(),
            nursery,
            supplies.clone(),
        )?;
        // CRDs come first: the garbage collector looks for new kinds only every 30 seconds.
        manager.install().await?;
        tokio::try_join!(plane.start_controllers(), manager.start_with(configuration))?;

        Ok(Self {
            address: plane.port.address(),
            plane: Mutex::new(plane),
            manager: Mutex::new(manager),
            version: Cell::new(version),
            spoiled: Cell::new(false),
            _kubelets: kubelets,
            blueprint,
            api,
            access,
            nodes,
            alarm,
            deadlines,
            supplies,
            workdir,
        })
    }

    pub fn version(&self) -> Version {
        self.version.get()
    }

    pub async fn is_serving(&self) -> bool {
        self.plane.lock().await.is_serving()
    }

    /// Marks the cluster as no longer what its blueprint says, so that it is not used again.
    pub fn spoil(&self) {
        self.spoiled.set(true);
    }

    pub fn is_reusable(&self) -> bool {
        !self.spoiled.get() && self.alarm.current().is_none()
    }

    /// A folder that is removed with the cluster.
    pub fn folder(&self) -> &std::path::Path {
        self.workdir.path()
    }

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

    pub async fn programs(&self, version: VersionSpec) -> Result<Programs, ClusterError> {
        Ok(self.supplies.store.get(version).await?)
    }

    /// Swaps the programs over the same etcd and address. Going up the API server is first, going
    /// down it is last, so that no controller is ever newer than it.
    pub async fn change_version(&self, version: VersionSpec) -> Result<(), ClusterError> {
        let programs = self.programs(version).await?;
        let mut plane = self.plane.lock().await;
        self.spoil();
        if programs.version < self.version.replace(programs.version) {
            plane.stop_controllers().await;
        }
        plane.programs = programs;
        Self::restart_all(&mut plane).await
    }

    pub async fn change_gates(&self, gates: &str) -> Result<(), ClusterError> {
        let mut plane = self.plane.lock().await;
        self.spoil();
        gates.clone_into(&mut plane.gates);
        Self::restart_all(&mut plane).await
    }

    async fn restart_all(plane: &mut ControlPlane) -> Result<(), ClusterError> {
        plane.stop_api_server().await;
        plane.start_api_server().await?;
        plane.stop_controllers().await;
        plane.start_controllers().await
    }

    /// Takes the API server alone away for `outage`, plus the time that it needs to start.
    pub async fn interrupt_api_server(&self, outage: Duration) -> Result<(), ClusterError> {
        let mut plane = self.plane.lock().await;
        self.spoil();
        plane.stop_api_server().await;
        tokio::time::sleep(outage).await;
        plane.start_api_server().await
    }

    pub async fn kill_control_plane(&self) {
        self.spoil();
        self.plane.lock().await.stop().await;
    }

    pub async fn revive_control_plane(&self) -> Result<(), ClusterError> {
        Self::restart_all(&mut *self.plane.lock().await).await
    }
}
