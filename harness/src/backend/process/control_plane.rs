//! etcd, the API server, the controller manager and the scheduler, as child processes.

use std::{path::Path, time::Duration};

use serde_json::{Value, json};
use tokio::process::Command;

use crate::{
    backend::ClusterError,
    binaries::{self, Programs},
    client::{Access, Api, Write},
    process::{
        ClusterFailure,
        child::{Child, Supervisor},
        pki::{self, Authority},
        workdir::{Port, Workdir},
    },
    util::{timeout::Timeouts, version::Version},
};
use kueue_conformance_checks::{Object, kind};

/// etcd has no authentication, so it listens only on Unix sockets in the cluster's private folder.
/// It requires their names to look like `host:port`. They are relative, because the folder's path
/// may be too long for a socket.
const ETCD_CLIENT_SOCKET: &str = "etcd-client:0";
const ETCD_PEER_SOCKET: &str = "etcd-peer:0";

/// How long a node counts as healthy after its last heartbeat.
pub fn node_grace(quick_node_loss: bool) -> Duration {
    // Unless the scenario loses a node on purpose, a busy machine must not cause a loss.
    Duration::from_secs(if quick_node_loss { 8 } else { 600 })
}

fn go_command(program: &Path) -> Command {
    let mut command = Command::from(binaries::command(program));
    // Without this, Go's garbage collector takes a third of the start-up time.
    command.env("GOGC", "300");
    command
}

pub struct ControlPlane {
    pub programs: Programs,
    /// `Name=true,Other=false`, given to every component.
    pub gates: String,
    pub api: Api,
    pub access: Access,
    pub port: Port,
    quick_node_loss: bool,
    supervisor: Supervisor,
    timeouts: Timeouts,
    etcd: Option<Child>,
    api_server: Option<Child>,
    controllers: Vec<Child>,
}

impl ControlPlane {
    /// Writes keys and reserves a port. Nothing is started yet.
    pub async fn prepare(
        programs: Programs,
        quick_node_loss: bool,
        workdir: &Workdir,
        supervisor: Supervisor,
        authority: &Authority,
        timeouts: Timeouts,
    ) -> Result<Self, ClusterError> {
        let port = Port::reserve()?;
        let access = Access {
            server: format!("https://{}", port.address()),
            authority_base64: pki::base64(&authority.certificate()),
            token: format!("{:032x}", rand::random::<u128>()),
            given: None,
        };
        let serving = authority.issue(&[])?;
        let (signing_key, verifying_key) = pki::signing_keys()?;
        workdir.write("api-server.crt", &serving.certificate)?;
        workdir.write("api-server.key", &serving.key)?;
        let front_proxy = authority.issue_for_client("front-proxy")?;
        workdir.write("front-proxy-ca.crt", &authority.certificate())?;
        workdir.write("front-proxy.crt", &front_proxy.certificate)?;
        workdir.write("front-proxy.key", &front_proxy.key)?;
        workdir.write("accounts.key", &signing_key)?;
        workdir.write("accounts.pub", &verifying_key)?;
        workdir.write(
            "tokens.csv",
            &format!("{},admin,admin,system:masters\n", access.token),
        )?;
        workdir.write("admin.kubeconfig", &access.kubeconfig().to_string())?;
        Ok(Self {
            api: Api::connect(&access, timeouts.request()).await?,
            gates: String::new(),
            programs,
            access,
            port,
            quick_node_loss,
            supervisor,
            timeouts,
            etcd: None,
            api_server: None,
            controllers: Vec::new(),
        })
    }

    pub fn version(&self) -> Version {
        self.programs.version
    }

    pub fn is_serving(&self) -> bool {
        self.api_server.is_some()
    }

    pub fn process_ids(&self) -> Vec<(String, u32)> {
        let servers = self.etcd.iter().chain(&self.api_server);
        servers
            .chain(&self.controllers)
            .filter_map(Child::running_process)
            .collect()
    }

    /// Starts etcd unless it runs, then the API server.
    pub async fn start_api_server(&mut self) -> Result<(), ClusterError> {
        if self.etcd.is_none() {
            self.etcd = Some(self.start_etcd().await?);
        }
        let mut command = self.command(&self.programs.api_server);
        command
            .arg(format!("--etcd-servers=unix://{ETCD_CLIENT_SOCKET}"))
            .arg(super::watch_cache::flag())
            .arg(format!("--secure-port={}", self.port.number()))
            .args([
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--service-cluster-ip-range=10.96.0.0/24",
                "--cert-dir=.",
                "--tls-cert-file=api-server.crt",
                "--tls-private-key-file=api-server.key",
                "--token-auth-file=tokens.csv",
                "--anonymous-auth=false",
                "--authorization-mode=RBAC",
                "--service-account-issuer=https://kubernetes.default.svc",
                "--service-account-key-file=accounts.pub",
                "--service-account-signing-key-file=accounts.key",
                "--enable-priority-and-fairness=false",
                "--requestheader-client-ca-file=front-proxy-ca.crt",
                "--requestheader-allowed-names=front-proxy",
                "--requestheader-username-headers=X-Remote-User",
                "--requestheader-group-headers=X-Remote-Group",
                "--requestheader-extra-headers-prefix=X-Remote-Extra-",
                "--proxy-client-cert-file=front-proxy.crt",
                "--proxy-client-key-file=front-proxy.key",
                // The recorder reads old revisions to fill the gap that a restart leaves.
                "--etcd-compaction-interval=0",
            ]);
        if self.quick_node_loss {
            command.args([
                "--default-not-ready-toleration-seconds=1",
                "--default-unreachable-toleration-seconds=1",
            ]);
        }
        // The pinned etcd cannot report progress on request, which streaming lists depend on.
        if (self.version().major, self.version().minor) >= (1, 27) {
            command.arg("--feature-gates=WatchList=false");
        }
        let server = self
            .supervisor
            .spawn("kube-apiserver", command, ClusterFailure::Platform)?;
        server
            .ready(self.timeouts.control_plane(), async || {
                self.api.ready().await
            })
            .await?;
        self.api_server = Some(server);
        self.confirm_version().await
    }

    /// Starts the controller manager and the scheduler, and waits until controllers act.
    pub async fn start_controllers(&mut self) -> Result<(), ClusterError> {
        let client = |program| {
            let mut command = self.command(program);
            command.args([
                "--kubeconfig=admin.kubeconfig",
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=500",
                "--kube-api-burst=1000",
            ]);
            command
        };
        let mut command = client(&self.programs.controller_manager);
        command
            .args([
                "--node-monitor-period=1s",
                "--node-eviction-rate=10",
                "--flex-volume-plugin-dir=volume-plugins",
            ])
            .arg(format!(
                "--node-monitor-grace-period={}s",
                node_grace(self.quick_node_loss).as_secs()
            ));
        let controllers =
            self.supervisor
                .spawn("kube-controller-manager", command, ClusterFailure::Platform)?;
        let scheduler = self.supervisor.spawn(
            "kube-scheduler",
            client(&self.programs.scheduler),
            ClusterFailure::Platform,
        )?;

        // Controllers are running once a new namespace gets its ServiceAccount.
        let canary = json!({"metadata": {"generateName": "kueue-conformance-canary-"}});
        let canary = self
            .api
            .write(Write::Create, kind::NAMESPACE, canary)
            .await?;
        let acted = async || match self
            .api
            .get(kind::SERVICE_ACCOUNT, canary.name(), "default")
            .await
        {
            Ok(account) => account
                .map(drop)
                .ok_or_else(|| "no controller has acted".to_owned()),
            Err(error) => Err(error.to_string()),
        };
        controllers
            .ready(self.timeouts.control_plane(), acted)
            .await?;
        scheduler
            .ready(self.timeouts.control_plane(), async || Ok::<_, String>(()))
            .await?;
        self.controllers = vec![controllers, scheduler];
        Ok(())
    }

    /// Uses SIGKILL, so that open connections are cut at once and writes in flight get no response.
    pub async fn stop_api_server(&mut self) {
        if let Some(server) = self.api_server.take() {
            server.kill().await;
        }
    }

    pub async fn stop_controllers(&mut self) {
        for controller in self.controllers.drain(..) {
            controller.kill().await;
        }
    }

    /// Kills every component. The data stays, for a later start.
    pub async fn stop(&mut self) {
        self.stop_api_server().await;
        self.stop_controllers().await;
        if let Some(etcd) = self.etcd.take() {
            etcd.kill().await;
        }
    }

    async fn start_etcd(&self) -> Result<Child, ClusterError> {
        let [client, peer] =
            [ETCD_CLIENT_SOCKET, ETCD_PEER_SOCKET].map(|name| format!("unix://{name}"));
        let mut command = go_command(&self.programs.etcd);
        command
            .args([
                "--data-dir=etcd",
                "--unsafe-no-fsync",
                "--heartbeat-interval=100",
                "--election-timeout=500",
            ])
            .args(["--logger=zap", "--log-level=warn"])
            // From 1.32 on, a watch without a resource version fails unless etcd reports progress
            // promptly.
            .arg(format!("{}=500ms", self.programs.etcd_progress_flag()))
            .args([
                format!("--listen-client-urls={client}"),
                format!("--advertise-client-urls={client}"),
            ])
            .args([
                format!("--listen-peer-urls={peer}"),
                format!("--initial-advertise-peer-urls={peer}"),
            ])
            .arg(format!("--initial-cluster=default={peer}"));
        // A killed etcd leaves its socket behind, which would make the new one look ready.
        let socket = self.supervisor.folder.join(ETCD_CLIENT_SOCKET);
        std::fs::remove_file(&socket).ok();
        let etcd = self
            .supervisor
            .spawn("etcd", command, ClusterFailure::Platform)?;
        let listens = async || socket.metadata().map(drop);
        etcd.ready(self.timeouts.control_plane(), listens).await?;
        Ok(etcd)
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = go_command(program);
        if !self.gates.is_empty() {
            command.arg(format!("--feature-gates={}", self.gates));
        }
        command
    }

    /// A report must not name a version that did not run.
    async fn confirm_version(&self) -> Result<(), ClusterError> {
        let info: Value =
            serde_json::from_str(&self.api.text("/version").await?).unwrap_or_default();
        let reported = info["gitVersion"].text();
        let plain = reported
            .trim_start_matches('v')
            .split(['-', '+'])
            .next()
            .unwrap_or_default();
        if plain == self.version().to_string() {
            return Ok(());
        }
        Err(ClusterError::Failed(format!(
            "the API server says that it is {reported}, not {}",
            self.version()
        )))
    }
}
