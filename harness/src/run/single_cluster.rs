//! Starts one cluster with the target, for a command that runs no scenario.

use std::rc::Rc;

use serde_json::Value;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Bundle, Emit, Options, Run, RunError, cancel_on_signal, execute::fetch};
use crate::{
    backend::{Backend, Cluster, ClusterError, ClusterSpec, RunContext, process::visibility},
    outcome::Event,
    process::pki::Authority,
    requirements::{BackendFeature, Requirements},
    util::{screen, timeout::Timeouts},
};

impl Run {
    /// Calls `work` with the cluster, and removes that afterwards. `work` has to end when its token
    /// is cancelled by a signal.
    pub(crate) fn with_cluster<T>(
        subcommand: &'static str,
        options: Options,
        bundle: &Bundle,
        settings: &Value,
        work: impl AsyncFnOnce(&Cluster, &CancellationToken) -> T,
    ) -> Result<T, RunError> {
        let misplaced = |option| RunError::Misplaced { option, subcommand };
        options
            .scenario_option()
            .map(misplaced)
            .map_or(Ok(()), Err)?;
        crate::util::install_tls();
        let run = Self::without_cases(options, bundle, &[])?;
        let [kubernetes] = run.versions[..] else {
            return Err(misplaced("more than one version in --kubernetes"));
        };
        let mut needs = Requirements::default();
        if matches!(run.backend, Backend::Kind(_)) {
            needs.require(BackendFeature::Containers);
        }
        let [kind_config, _] =
            (run.backend.kind_configs(&needs)).map_err(|_| misplaced("this --backend"))?;
        let (target, cleanup_tasks) = (run.targets.tested.clone(), TaskTracker::new());
        let mut settings = target.with_own_integrations(settings);
        if matches!(run.backend, Backend::Process)
            && let Err(why) = visibility::add_if_enabled(&target, &mut settings)
        {
            screen::remark(&format!("The visibility API is not served: {why}"));
        }
        let context = Rc::new(RunContext {
            namespace_labels: target.namespace_labels.clone(),
            backend: run.backend,
            store: run.store,
            authority: Authority::generate().map_err(|it| RunError::Cluster(it.into()))?,
            timeouts: Timeouts::scaled(run.options.timeout_scale),
            third_party_crds: run.crds,
            used_kinds: Default::default(),
            cleanup_tasks: cleanup_tasks.clone(),
        });
        let cluster_spec = ClusterSpec {
            has_job_crds: false,
            gates: String::new(),
            quick_node_loss: false,
            proxied: false,
            kubernetes,
            kind_config,
            target,
        };
        let emit: Emit = Rc::new(|event| {
            if let Event::Note(note) = event {
                screen::remark(&note);
            }
        });
        let result = tokio::runtime::Runtime::new()?.block_on(async {
            let interrupted = CancellationToken::new();
            let _listeners = cancel_on_signal(&interrupted);
            let start = async {
                fetch(&context, &run.targets, &[kubernetes], &emit).await?;
                let cluster = Cluster::start(cluster_spec, &settings, context.clone()).await?;
                cluster.wait_until_creation_is_prompt().await?;
                if visibility::is_wanted(&settings) {
                    let limit = context.timeouts.manager_start();
                    visibility::wait_until_served(&cluster.api, limit).await?;
                }
                Ok(cluster)
            };
            let result = match interrupted.run_until_cancelled(start).await {
                Some(Ok(cluster)) => Ok(work(&cluster, &interrupted).await),
                Some(Err(error)) => Err(error),
                None => Err(ClusterError::Failed("interrupted".to_owned())),
            };
            cleanup_tasks.close();
            cleanup_tasks.wait().await;
            result
        });
        result.map_err(RunError::Cluster)
    }
}
