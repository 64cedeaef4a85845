//! Installs an implementation on a cluster and runs its manager outside it, as a process or a
//! container.

use std::{ffi::OsString, net::SocketAddr, rc::Rc};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::visibility;
use crate::{
    backend::{ClusterError, RunContext, installer::Installer},
    client::{Access, Api, ApiVersions},
    implementation::{
        Program, Target, certificates,
        configuration::{self, Addresses, Placement},
        manifests::WebhookServer,
        overrides::Overrides,
    },
    process::{Child, ClusterFailure, Port, Supervisor, Workdir, container::Launch, pki},
    requirements::BackendFeature,
    util::timeout,
};
use kueue_conformance_checks::{items, kind};

pub struct Manager {
    target: Rc<Target>,
    /// What the present scenario adds to the target's `Configuration`.
    settings: Value,
    /// What the manager was last started with, gates included.
    pub(in crate::backend) configuration: Value,
    pub(in crate::backend) overrides: Overrides,
    child: Option<Child>,
    api: Api,
    admin: Access,
    webhook_port: Port,
    health_port: Port,
    metrics_port: Port,
    visibility_port: Port,
    workdir: Rc<Workdir>,
    supervisor: Supervisor,
    context: Rc<RunContext>,
}

impl Manager {
    pub fn new(
        target: Rc<Target>,
        api: Api,
        admin: Access,
        workdir: Rc<Workdir>,
        supervisor: Supervisor,
        context: Rc<RunContext>,
    ) -> Result<Self, ClusterError> {
        let (webhook_port, health_port) = (Port::reserve()?, Port::reserve()?);
        Ok(Self {
            overrides: target.overrides.clone(),
            target,
            settings: Value::Null,
            configuration: Value::Null,
            child: None,
            api,
            admin,
            webhook_port,
            health_port,
            metrics_port: Port::reserve()?,
            visibility_port: Port::reserve()?,
            workdir,
            supervisor,
            context,
        })
    }

    /// Points the manager's kubeconfig at a proxy. Call it before [`Self::install`].
    pub fn connect_through(&mut self, proxy: SocketAddr) {
        self.admin.server = format!("https://{proxy}");
        let (used, reason) = (
            "a proxy".to_owned(),
            "faults are injected into its requests",
        );
        self.overrides
            .add("the server in its kubeconfig", None, Some(used), reason);
    }

    pub fn namespace(&self) -> &str {
        &self.target.manifests.namespace
    }

    pub fn settings(&self) -> &Value {
        &self.settings
    }

    pub(in crate::backend) fn target(&self) -> &Target {
        &self.target
    }

    /// The manager listens there only if the scenario's settings have `metrics`.
    pub fn metrics_address(&self) -> SocketAddr {
        self.metrics_port.address()
    }

    pub fn is_running(&self) -> bool {
        self.child.is_some()
    }

    pub fn process_id(&self) -> Option<i32> {
        self.child.as_ref()?.process_id
    }

    /// Applies CRDs and RBAC, and prepares certificates and the ServiceAccount's kubeconfig.
    pub async fn install(&mut self) -> Result<(), ClusterError> {
        let (manifests, installer) = (&self.target.manifests, self.installer());
        installer
            .apply(
                kind::NAMESPACE,
                json!({"metadata": {"name": manifests.namespace}}),
            )
            .await?;
        let objects = manifests.base_objects(&self.webhook_server());
        stream::iter(objects)
            .map(|(kind, object)| installer.apply(kind, object))
            .buffered(4)
            .try_collect::<()>()
            .await?;
        installer.install_third_party_crds().await?;
        for crd in manifests.of(kind::CRD) {
            installer.wait_for_discovery(crd).await?;
        }
        self.api
            .set_api_versions(ApiVersions::of(manifests.of(kind::CRD)));

        let authority = &self.context.authority;
        // Kueue's certificate rotator keeps what is in the Secret, if it is valid for the Service.
        let [secret, service] = certificates::own_names(&self.target.invocation.configuration);
        let serving = authority.issue(&[format!("{service}.{}.svc", manifests.namespace)])?;
        self.workdir.write("tls.crt", &serving.certificate)?;
        self.workdir.write("tls.key", &serving.key)?;
        let data = json!({
            "ca.crt": pki::base64(&authority.certificate()), "ca.key": pki::base64(&authority.key_pkcs1),
            "tls.crt": pki::base64(&serving.certificate), "tls.key": pki::base64(&serving.key),
        });
        installer.apply(kind::SECRET, json!({"metadata": {"name": secret, "namespace": manifests.namespace}, "data": data})).await?;
        self.workdir.write(
            "manager.kubeconfig",
            &self.own_access().await?.kubeconfig().to_string(),
        )?;
        Ok(())
    }

    pub(in crate::backend) fn installer(&self) -> Installer<'_> {
        Installer {
            api: &self.api,
            context: &self.context,
        }
    }

    /// The credentials of the manager's ServiceAccount, so that missing RBAC rules cause failures.
    async fn own_access(&self) -> Result<Access, ClusterError> {
        let token = self
            .api
            .token(self.namespace(), &self.target.manifests.account)
            .await?;
        Ok(Access {
            token,
            ..self.admin.clone()
        })
    }

    /// Starts the manager with these additions to its `Configuration`, stopping one that runs.
    pub async fn start_with(&mut self, settings: &Value) -> Result<(), ClusterError> {
        self.target
            .check_integrations(settings)
            .map_err(ClusterError::Failed)?;
        visibility::check(&self.target, settings).map_err(ClusterError::Failed)?;
        if visibility::is_wanted(&self.settings) {
            visibility::unregister(&self.installer()).await?;
        }
        self.kill().await;
        self.settings = settings.clone();
        let addresses = Addresses {
            namespace: self.namespace().to_owned(),
            health: self.health_port.address().to_string(),
            metrics: self.metrics_address().to_string(),
            webhook_port: json!(self.webhook_port.number()),
            visibility_port: json!(self.visibility_port.number()),
            certificates: self.workdir.path().to_string_lossy().into_owned(),
        };
        let compose = |addresses: &Addresses, overrides: &mut Overrides| {
            let own = &self.target.invocation.configuration;
            configuration::compose(
                own,
                settings,
                Placement::OutsideCluster(addresses),
                overrides,
            )
        };
        compose(
            &Addresses::described(&addresses.namespace),
            &mut self.overrides,
        );
        self.configuration = compose(&addresses, &mut Overrides::default());
        let launch = configuration::Launch::of(self.configuration.clone());
        let frameworks = configuration::frameworks(&launch.file);
        for (kind, webhooks) in
            (self.target.manifests).webhooks(&self.webhook_server(), &frameworks)
        {
            self.installer().apply(kind, webhooks).await?;
        }
        let arguments = [
            "--config".into(),
            self.workdir
                .write("manager.yaml", &configuration::as_text(&launch.file))?
                .into(),
            "--kubeconfig".into(),
            self.workdir.path().join("manager.kubeconfig").into(),
            format!("--feature-gates={}", launch.gates).into(),
        ];
        let child = self.spawn(&arguments)?;
        let ready = async || {
            if self.target.wait_for_ready {
                check_readyz(self.health_port.address()).await
            } else {
                Ok(())
            }
        };
        child
            .ready(self.context.timeouts.manager_start(), ready)
            .await?;
        self.child = Some(child);
        if visibility::is_wanted(settings) {
            visibility::register(
                &self.installer(),
                self.namespace(),
                self.visibility_port.number(),
            )
            .await?;
        }
        Ok(())
    }

    fn spawn(&self, arguments: &[OsString]) -> Result<Child, ClusterError> {
        let invocation = &self.target.invocation;
        let own = invocation.words().map(|word| word.expanded.clone());
        match &self.target.program {
            Program::Command(program) => {
                let mut command = visibility::command(program, &self.settings, self.workdir.path());
                command
                    .args(own)
                    .args(arguments)
                    .envs(&invocation.environment);
                Ok(self
                    .supervisor
                    .spawn("manager", command, ClusterFailure::Crash)?)
            }
            Program::Image(image) => {
                let arguments = arguments
                    .iter()
                    .map(|word| word.to_string_lossy().into_owned());
                let mut program = invocation.program.iter().map(|word| word.expanded.clone());
                let has_command = !items(&self.target.manifests.manager()["command"]).is_empty();
                let launch = Launch {
                    image: image.clone(),
                    command: program.by_ref().take(usize::from(has_command)).collect(),
                    arguments: program.chain(own).chain(arguments).collect(),
                    environment: invocation.environment.clone().into_iter().collect(),
                };
                Ok(self
                    .supervisor
                    .spawn_container("manager", launch, ClusterFailure::Crash)?)
            }
            _ => Err(ClusterError::Unsupported(BackendFeature::LaunchedManager)),
        }
    }

    pub async fn start(&mut self) -> Result<(), ClusterError> {
        self.start_with(&self.settings.clone()).await
    }

    /// Sends SIGTERM, and returns whether the manager exited before it had to be killed.
    pub async fn stop(&mut self) -> bool {
        match self.child.take() {
            Some(child) => child.terminate(self.context.timeouts.manager_stop()).await,
            None => true,
        }
    }

    pub async fn kill(&mut self) {
        if let Some(child) = self.child.take() {
            child.kill().await;
        }
    }

    /// Applies another release's manifests over the present ones and swaps the managers.
    pub async fn replace(&mut self, target: Rc<Target>) -> Result<(), ClusterError> {
        self.stop().await;
        self.overrides.switch_to(&target.overrides);
        let previous = std::mem::replace(&mut self.target, target);
        self.installer()
            .remove_dropped_webhooks(&previous, &self.target)
            .await?;
        self.install().await?;
        self.start().await
    }

    fn webhook_server(&self) -> WebhookServer {
        WebhookServer {
            url: format!("https://{}", self.webhook_port.address()),
            authority_base64: self.admin.authority_base64.clone(),
        }
    }
}

async fn check_readyz(health: SocketAddr) -> Result<(), String> {
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(timeout::POLL * 20)
        .build()
        .map_err(|error| error.to_string())?;
    match client.get(format!("http://{health}/readyz")).send().await {
        Ok(answer) if answer.status().is_success() => Ok(()),
        Ok(answer) => Err(format!("/readyz answers {}", answer.status())),
        Err(_) => Err("/readyz does not answer".to_owned()),
    }
}
