//! A cluster made by the real `kind` program, with the implementation deployed in it.

mod abandoned;
mod cli;
mod commands;
pub(crate) mod config;
pub(crate) mod deployment;
mod faults;
mod firewall;
mod images;
mod program;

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

pub(super) use abandoned::{Remains, delete_abandoned};
pub use cli::KindCli;
pub use config::KindConfig;
pub use firewall::Firewall;
pub use images::{NodeImage, NodeImages};

use super::{
    Cluster, ClusterError, ClusterSpec, RunContext,
    cluster::{ClusterBackend, ClusterParts},
    implementation::Implementation,
};
use crate::{
    client::{Access, Api, kubeconfig},
    evidence::{self, EVIDENCE_FOLDER},
    implementation::Target,
    nodes::{real_pods, virtual_node::VirtualNode},
    process::{FailureSignal, ProcessError, Workdir},
    text::Source,
    util::{
        screen,
        version::{Version, VersionSpec},
        yaml,
    },
};
use deployment::Deployment;
use kueue_conformance_checks::{Object, items};

const PROCESS_BACKEND_HINT: &str = "the default, --backend process, needs neither Docker nor kind";
/// The run id in the virtual node's name. It is the same on all clusters, because a manager's Jobs
/// are copied to its workers.
const VIRTUAL_NODE_ID: &str = "simulated";

/// What all kind clusters of a run share.
pub struct KindHost {
    pub images: NodeImages,
    pub pod_image: String,
    /// The files of `kind-configs/`.
    pub kind_configs: Vec<Source>,
    pub out: PathBuf,
    pub keep: bool,
    pub program: OnceCell<PathBuf>,
}

pub struct KindCluster {
    pub cli: KindCli,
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
        versions: &[VersionSpec],
    ) -> Result<(), ClusterError> {
        let cli = self.cli(context)?;
        cli.run(commands::docker_info()).await.map_err(|error| {
            let problem = match error {
                ClusterError::Process(ProcessError::Spawn { source, .. })
                    if source.kind() == ErrorKind::NotFound =>
                {
                    "there is no `docker` in PATH".to_owned()
                }
                other => other.to_string(),
            };
            ClusterError::Kind(format!(
                "--backend kind needs a running Docker engine: {problem}; {PROCESS_BACKEND_HINT}"
            ))
        })?;
        for image in targets
            .iter()
            .filter_map(|target| target.unpublished_image())
        {
            if !cli.has_image(image).await {
                return Err(ClusterError::Kind(format!(
                    "the reference controller's image is not on this machine; in a checkout, run `docker build --tag {image} .`"
                )));
            }
        }
        let newest = versions.iter().map(|it| it.minor_version()).max();
        let newest = newest.unwrap_or(self.images.default_version().minor_version());
        let program = program::choose(context, newest).await?;
        self.program.get_or_init(|| program);
        Ok(())
    }

    fn cli(&self, context: &RunContext) -> Result<KindCli, ClusterError> {
        KindCli::new(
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
        let cli = self.cli(&context)?;
        if !self.keep {
            abandoned::write(&cli)?;
        }
        // A reference is kept here, so that after a failure the nodes live until their logs are
        // exported.
        let deleter = Rc::new(Deleter {
            cli: cli.clone(),
            cleanup_tasks: context.cleanup_tasks.clone(),
            keep: self.keep,
        });
        let started = self
            .create(&cli, deleter.clone(), cluster_spec, settings, context)
            .await;
        let Err(error) = started else { return started };
        let exported = cli.workdir.path().join("exported");
        cli.export_logs(&exported, &str::to_owned).await;
        let folder = std::path::Path::new(EVIDENCE_FOLDER).join(&cli.cluster);
        evidence::import(&exported, &self.out, &folder).ok();
        let folder = self.out.join(folder);
        Err(ClusterError::Kind(format!(
            "{error}\nkind's logs are in {}",
            folder.display()
        )))
    }

    async fn create(
        &self,
        cli: &KindCli,
        deleter: Rc<Deleter>,
        cluster_spec: ClusterSpec,
        settings: &Value,
        context: Rc<RunContext>,
    ) -> Result<Cluster, ClusterError> {
        let (kind_config, timeouts) = (&cluster_spec.kind_config, context.timeouts);
        let configuration = config::configuration(
            self.base(kind_config)?,
            &cluster_spec,
            &self.images,
            timeouts,
        );
        let file = cli
            .workdir
            .write("kind.yaml", &yaml::to_string(&configuration)?)?;
        let version = self.images.resolve(cluster_spec.kubernetes);
        screen::remark(&format!(
            "Creating the kind cluster {} ({}, {version})",
            cli.cluster, kind_config.file
        ));
        let created = cli
            .run(commands::create(&cli.cluster, &file, timeouts.kind()))
            .await;
        created.map_err(|error| {
            ClusterError::Kind(format!(
                "{error}\nIf this Docker cannot run kind's privileged containers: {PROCESS_BACKEND_HINT}"
            ))
        })?;

        let (kubeconfig, access) = read_kubeconfig(cli).await?;
        let (api, failure_signal) = (
            Api::connect(&access, timeouts.request()).await?,
            FailureSignal::default(),
        );
        confirm_version(&api, version).await?;
        let pods = if kind_config.real_pods {
            cli.load_if_local(&self.pod_image).await?;
            Pods::Real {
                image: self.pod_image.clone(),
                probe_period: timeouts.scale_up_only(Duration::from_secs(1)),
            }
        } else {
            Pods::Simulated(
                VirtualNode::register(&api, VIRTUAL_NODE_ID, version, &failure_signal)
                    .await?
                    .into(),
            )
        };
        let mut manager = Deployment::new(&cluster_spec, &api, cli, &failure_signal, &context);
        manager.installer().install_job_crds(&cluster_spec).await?;
        manager.install().await?;
        manager.start_with(settings).await?;

        let backend = ClusterBackend::Kind(Box::new(KindCluster {
            workers: workers(&cli.cluster, &configuration, kind_config),
            cli: cli.clone(),
            images: self.images.clone(),
            lost: RefCell::default(),
            _deleter: deleter,
            pods,
            kubeconfig,
        }));
        let parts = ClusterParts {
            manager: Implementation::Deployed(Box::new(manager)),
            workdir: Rc::new(Workdir::create()?),
            api,
            access,
            version,
            failure_signal,
            backend,
        };
        Ok(Cluster::of(parts, cluster_spec, context))
    }

    fn base(&self, kind_config: &KindConfig) -> Result<Value, ClusterError> {
        let path = format!("kind-configs/{}.yaml", kind_config.file);
        let file = self.kind_configs.iter().find(|file| file.path == path);
        let file = file.ok_or_else(|| {
            ClusterError::Failed(format!("{path} is not built into this program"))
        })?;
        Ok(yaml::value(&file.text)?)
    }
}

impl KindCluster {
    pub fn is_serving(&self) -> bool {
        !self.lost.borrow().contains(&self.cli.control_plane())
    }

    pub fn place(&self, object: &mut Value) {
        match &self.pods {
            Pods::Simulated(virtual_node) => virtual_node.place(object),
            Pods::Real {
                image,
                probe_period,
            } => real_pods::make_controllable(object, image, *probe_period),
        }
    }
}

/// A node has its container's name, unless the scenario gives it one.
fn workers(
    cluster: &str,
    configuration: &Value,
    kind_config: &KindConfig,
) -> BTreeMap<String, String> {
    let nodes = items(&configuration["nodes"])
        .iter()
        .filter(|node| node["role"] == "worker");
    let entry = |at| {
        let container = commands::worker(cluster, at);
        (
            kind_config
                .workers
                .get(at)
                .map_or(&container, |(name, _): &(String, _)| name)
                .clone(),
            container,
        )
    };
    (0..nodes.count()).map(entry).collect()
}

async fn read_kubeconfig(cli: &KindCli) -> Result<(Value, Access), ClusterError> {
    let unusable =
        |problem: String| ClusterError::Failed(format!("kind's kubeconfig is unusable: {problem}"));
    let text = crate::text::read(cli.kubeconfig()).map_err(|error| unusable(error.to_string()))?;
    let kubeconfig = yaml::value(&text)?;
    let typed = kubeconfig::read(&cli.kubeconfig());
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
        reported => Err(ClusterError::Failed(format!(
            "the API server says that it is {reported}, not {expected}"
        ))),
    }
}

/// Deletes the cluster when dropped, which happens on every exit except SIGKILL.
struct Deleter {
    cli: KindCli,
    cleanup_tasks: TaskTracker,
    keep: bool,
}

impl Drop for Deleter {
    fn drop(&mut self) {
        let cli = self.cli.clone();
        let name = cli.cluster.clone();
        if self.keep {
            return screen::remark(&format!(
                "Keeping the kind cluster {name}; `kind get kubeconfig --name {name}` leads to it"
            ));
        }
        self.cleanup_tasks.spawn(async move {
            if let Err(error) = cli.run(commands::delete(&name)).await {
                screen::remark(&format!(
                    "warning: the kind cluster {name} may be left: {error}"
                ));
            }
        });
    }
}
