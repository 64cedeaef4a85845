//! The backend for the user's own cluster. A run removes everything that it created there.

pub(crate) mod foreign_writes;
mod info;
pub(crate) mod installation;
mod leftovers;
mod options;
mod permissions;
pub(crate) mod preflight;

use std::rc::Rc;

use tokio_util::task::TaskTracker;

use foreign_writes::ForeignWrites;
pub use info::ClusterInfo;
pub use leftovers::Leftovers;
pub use options::ExistingOptions;

use super::{
    Cluster, ClusterError, ClusterSpec, RunContext,
    cluster::{ClusterBackend, ClusterParts},
    implementation::Implementation,
};
use crate::{
    nodes::virtual_node::VirtualNode,
    process::{FailureSignal, Workdir},
    util::{screen, timeout::Timeouts},
};
use installation::Installation;
use kueue_conformance_checks::kind;

pub struct ExistingCluster {
    pub virtual_node: VirtualNode,
    pub foreign_writes: ForeignWrites,
    _cleanup: CleanupGuard,
}

pub async fn connect(
    cluster_info: &ClusterInfo,
    cluster_spec: ClusterSpec,
    context: Rc<RunContext>,
) -> Result<Cluster, ClusterError> {
    let timeouts = context.timeouts;
    let api = cluster_info.connect(timeouts).await?;
    if !cluster_info.serves(kind::WORKLOAD) {
        return Err(ClusterError::Unsuitable(
            "no implementation is installed: the cluster does not serve Kueue's Workloads"
                .to_owned(),
        ));
    }
    permissions::require(&api, &context.used_kinds).await?;
    preflight::require_one_sequence(&api, &context.used_kinds).await?;

    let (run, failure_signal) = (
        format!("{:08x}", rand::random::<u32>()),
        FailureSignal::default(),
    );
    let api = api.with_run_label(&run);
    let installation = Installation::find(&api, &failure_signal).await?;
    screen::remark(&format!(
        "All that this run creates has the label {}={run}",
        kueue_conformance_checks::label::RUN
    ));
    installation
        .notices()
        .iter()
        .for_each(|remark| screen::remark(remark));
    let cleanup = CleanupGuard {
        leftovers: Some(Leftovers::of_run(&run, &api, cluster_info)),
        cleanup_tasks: context.cleanup_tasks.clone(),
        timeouts,
    };
    let backend = ClusterBackend::Existing(Box::new(ExistingCluster {
        virtual_node: VirtualNode::register(&api, &run, cluster_info.version, &failure_signal)
            .await?,
        foreign_writes: ForeignWrites::watch(&api, &run, &failure_signal).await?,
        _cleanup: cleanup,
    }));
    let parts = ClusterParts {
        access: cluster_info.access.clone(),
        version: cluster_info.version,
        manager: Implementation::Installed(Box::new(installation)),
        workdir: Rc::new(Workdir::create()?),
        api,
        failure_signal,
        backend,
    };
    let mut cluster = Cluster::of(parts, cluster_spec, context);
    cluster.probes += &format!("-{run}");
    cluster.preflight().await?;
    Ok(cluster)
}

/// Removes a run's objects when dropped, which happens on every exit except SIGKILL.
struct CleanupGuard {
    leftovers: Option<Leftovers>,
    cleanup_tasks: TaskTracker,
    timeouts: Timeouts,
}

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        let (leftovers, timeouts) = (self.leftovers.take(), self.timeouts);
        self.cleanup_tasks.spawn(async move {
            let Some(leftovers) = leftovers else { return };
            screen::remark("Removing what the run created");
            if let Err(error) = leftovers.remove(timeouts).await {
                screen::remark(&format!(
                    "warning: not all was removed: {error}; try `kueue-conformance cleanup`"
                ));
            }
        });
    }
}
