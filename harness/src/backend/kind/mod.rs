//! A cluster made by the real `kind` program, with the implementation deployed in it.

mod commands;
pub(crate) mod config;
pub(crate) mod deployment;
mod faults;
mod firewall;
mod images;
mod machines;
mod record;

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
    io::ErrorKind,
    path::PathBuf,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use serde_json::Value;
use tokio_util::task::TaskTracker;

pub use config::KindConfig;
pub use firewall::Firewall;
pub use images::{NodeImage, NodeImages};
pub use machines::Machines;
pub(super) use record::{Left, delete_abandoned};

use super::{
    Cluster, ClusterError, ClusterSpec, RunContext,
    cluster::{ClusterBackend, Parts},
    implementation::Implementation,
};
use crate::process::ProcessError;
use crate::{
    client::{Access, Api, kubeconfig},
    evidence::{self, EVIDENCE_FOLDER},
    implementation::{self, Target},
    nodes::{real_pods, virtual_node::VirtualNode},
    process::{Alarm, Workdir},
    text::Source,
    util::{screen, version::Version, yaml},
};
use deployment::Deployment;
use kueue_conformance_checks::{Object, items};

const WAY_OUT: &str = "the default, --backend process, needs neither Docker nor kind";
/// The run id in the virtual node's name. It is the same on all clusters, because a manager's Jobs
/// are copied to its workers.
const GUEST: &str = "simulated";

/// What all kind clusters of a run share.
pub struct KindHost {
    pub images: NodeImages,
    pub pod_image: String,
    /// The files of `kind-configs/`.
    pub shapes: Vec<Source>,
    pub out: PathBuf,
    pub keep: bool,
    pub program: OnceCell<PathBuf>,
}

pub struct KindCluster {
    pub machines: Machines,
    images: NodeImages,
    pods: Pods,
    kubeconfig: Value,
    /// The containers of the worker nodes, by node name.
    workers: BTreeMap<String, String>,
    /// The containers that are stopped.
    lost: RefCell<BTreeSet<String>>,
    _deleter: Rc<Deleter>,
}

enum Pods {
    Simulated(Box<VirtualNode>),
    Real {
        image: String,
        probe_period: Duration,
    },
}

impl KindHost {
    /// Checks for Docker, images and `kind` before any cluster is created.
    pub async fn prepare(
        &self,
        context: &RunContext,
        targets: &[&Target],
    ) -> Result<(), ClusterError> {
        let machines = self.machines(context)?;
        machines
            .run(commands::docker_info())
            .await
            .map_err(|error| {
                let problem = match error {
                    ClusterError::Process(ProcessError::Spawn { source, .. })
                        if source.kind() == ErrorKind::NotFound =>
                    {
                        "there is no `docker` in PATH".to_owned()
                    }
                    other => other.to_string(),
                };
                ClusterError::Kind(format!(
                    "--backend kind needs a running Docker engine: {problem}; {WAY_OUT}"
                ))
            })?;
        for image in targets
            .iter()
            .filter_map(|target| target.unpublished_image())
        {
            if !machines.has_image(image).await {
                return Err(ClusterError::Kind(format!(
                    "the reference controller's image is not on this machine; in a checkout, run `docker build --tag {image} .`"
                )));
            }
        }
        let program = kind_program(context).await?;
        self.program.get_or_init(|| program);
        Ok(())
    }

    fn machines(&self, context: &RunContext) -> Result<Machines, ClusterError> {
        Machines::new(
            format!("kueue-conformance-{:08x}", rand::random::<u32>()),
            self.program.get().cloned().unwrap_or_default(),
            context.timeouts,
        )
    }

    pub async fn start(
        &self,
        cluster_spec: ClusterSpec,
        settings: &Value,
        context: Rc<RunContext>,
    ) -> Result<Cluster, ClusterError> {
        let machines = self.machines(&context)?;
        if !self.keep {
            record::write(&machines)?;
        }
        // A reference is kept here, so that after a failure the nodes live until their logs are
        // exported.
        let deleter = Rc::new(Deleter {
            machines: machines.clone(),
            reapers: context.reapers.clone(),
            keep: self.keep,
        });
        let started = self
            .create(&machines, deleter.clone(), cluster_spec, settings, context)
            .await;
        let Err(error) = started else { return started };
        let exported = machines.scratch.path().join("exported");
        machines.export_logs(&exported, &str::to_owned).await;
        let folder = std::path::Path::new(EVIDENCE_FOLDER).join(&machines.cluster);
        evidence::import(&exported, &self.out, &folder).ok();
        let folder = self.out.join(folder);
        Err(ClusterError::Kind(format!(
            "{error}\nkind's logs are in {}",
            folder.display()
        )))
    }

    async fn create(
        &self,
        machines: &Machines,
        deleter: Rc<Deleter>,
        cluster_spec: ClusterSpec,
        settings: &Value,
        context: Rc<RunContext>,
    ) -> Result<Cluster, ClusterError> {
        let (shape, timeouts) = (&cluster_spec.shape, context.timeouts);
        let configuration =
            config::configuration(self.base(shape)?, &cluster_spec, &self.images, timeouts);
        let file = machines
            .scratch
            .write("kind.yaml", &yaml::to_string(&configuration)?)?;
        let version = self.images.resolve(cluster_spec.kubernetes);
        screen::remark(&format!(
            "Creating the kind cluster {} ({}, {version})",
            machines.cluster, shape.file
        ));
        let created = machines
            .run(commands::create(&machines.cluster, &file, timeouts.kind()))
            .await;
        created.map_err(|error| {
            ClusterError::Kind(format!(
                "{error}\nIf this Docker cannot run kind's privileged containers: {WAY_OUT}"
            ))
        })?;

        let (kubeconfig, access) = read_kubeconfig(machines).await?;
        let (api, alarm) = (
            Api::connect(&access, timeouts.request()).await?,
            Alarm::default(),
        );
        confirm_version(&api, version).await?;
        let pods = if shape.real_pods {
            machines.load_if_here(&self.pod_image).await?;
            Pods::Real {
                image: self.pod_image.clone(),
                probe_period: timeouts.patient(Duration::from_secs(1)),
            }
        } else {
            Pods::Simulated(
                VirtualNode::arrive(&api, GUEST, version, &alarm)
                    .await?
                    .into(),
            )
        };
        let mut manager = Deployment::new(&cluster_spec, &api, machines, &alarm, &context);
        manager.install().await?;
        manager.start_with(settings).await?;

        let backend = ClusterBackend::Kind(Box::new(KindCluster {
            workers: workers(&machines.cluster, &configuration, shape),
            machines: machines.clone(),
            images: self.images.clone(),
            lost: RefCell::default(),
            _deleter: deleter,
            pods,
            kubeconfig,
        }));
        let parts = Parts {
            manager: Implementation::Deployed(Box::new(manager)),
            workdir: Rc::new(Workdir::create()?),
            api,
            access,
            version,
            alarm,
            backend,
        };
        Ok(Cluster::of(parts, cluster_spec, context))
    }

    fn base(&self, shape: &KindConfig) -> Result<Value, ClusterError> {
        let path = format!("kind-configs/{}.yaml", shape.file);
        let file = self.shapes.iter().find(|file| file.path == path);
        let file = file.ok_or_else(|| {
            ClusterError::Stuck(format!("this program does not bring {path} along"))
        })?;
        Ok(yaml::value(&file.text)?)
    }
}

impl KindCluster {
    pub fn is_serving(&self) -> bool {
        !self.lost.borrow().contains(&self.machines.control_plane())
    }

    pub fn place(&self, object: &mut Value) {
        match &self.pods {
            Pods::Simulated(virtual_node) => virtual_node.place(object),
            Pods::Real {
                image,
                probe_period,
            } => real_pods::equip(object, image, *probe_period),
        }
    }
}

async fn kind_program(context: &RunContext) -> Result<PathBuf, ClusterError> {
    match implementation::locate("kind".as_ref()) {
        Ok(own) => Ok(own),
        Err(_) => Ok(context.store.kind().await?),
    }
}

/// A node has its container's name, unless the scenario gives it one.
fn workers(cluster: &str, configuration: &Value, shape: &KindConfig) -> BTreeMap<String, String> {
    let nodes = items(&configuration["nodes"])
        .iter()
        .filter(|node| node["role"] == "worker");
    let entry = |at| {
        let container = commands::worker(cluster, at);
        (
            shape
                .workers
                .get(at)
                .map_or(&container, |(name, _): &(String, _)| name)
                .clone(),
            container,
        )
    };
    (0..nodes.count()).map(entry).collect()
}

async fn read_kubeconfig(machines: &Machines) -> Result<(Value, Access), ClusterError> {
    let unusable =
        |problem: String| ClusterError::Stuck(format!("kind's kubeconfig is unusable: {problem}"));
    let text =
        crate::text::read(machines.kubeconfig()).map_err(|error| unusable(error.to_string()))?;
    let kubeconfig = yaml::value(&text)?;
    let typed = kubeconfig::read(&machines.kubeconfig());
    let config = kubeconfig::resolve(typed.map_err(|error| unusable(error.to_string()))?).await;
    let mut config = config.map_err(|error| unusable(error.to_string()))?;
    config.proxy_url = None;
    let access = Access {
        server: kubeconfig["clusters"][0]["cluster"]["server"]
            .text()
            .to_owned(),
        given: Some(Arc::new(config)),
        ..Access::default()
    };
    Ok((kubeconfig, access))
}

/// A report must not name a version that did not run.
async fn confirm_version(api: &Api, expected: Version) -> Result<(), ClusterError> {
    match super::cluster::reported_version(api).await? {
        reported if reported == expected => Ok(()),
        reported => Err(ClusterError::Stuck(format!(
            "the API server says that it is {reported}, not {expected}"
        ))),
    }
}

/// Deletes the cluster when dropped, which happens on every exit except SIGKILL.
struct Deleter {
    machines: Machines,
    reapers: TaskTracker,
    keep: bool,
}

impl Drop for Deleter {
    fn drop(&mut self) {
        let machines = self.machines.clone();
        let name = machines.cluster.clone();
        if self.keep {
            return screen::remark(&format!(
                "Keeping the kind cluster {name}; `kind get kubeconfig --name {name}` leads to it"
            ));
        }
        self.reapers.spawn(async move {
            if let Err(error) = machines.run(commands::delete(&name)).await {
                screen::remark(&format!(
                    "warning: the kind cluster {name} may be left: {error}"
                ));
            }
        });
    }
}
