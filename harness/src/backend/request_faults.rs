//! Faults in the requests of a manager that reaches its API server through the proxy.

use std::{convert::Infallible, future::pending, sync::Arc};

use super::{Cluster, ClusterError, cluster::ClusterBackend};
use crate::{
    process::{
        ClusterFailure,
        proxy::{Faults, Proxy},
    },
    requirements::BackendFeature,
};

impl Cluster {
    fn proxy(&self) -> Option<&Proxy> {
        match &self.backend {
            ClusterBackend::Process(cluster) => cluster.proxy.as_ref(),
            ClusterBackend::Kind(_) | ClusterBackend::Existing(_) => None,
        }
    }

    pub(crate) fn request_faults(&self) -> Result<&Arc<Faults>, ClusterError> {
        let faults = self.proxy().map(|proxy| &proxy.faults);
        faults.ok_or(ClusterError::Unsupported(BackendFeature::LaunchedManager))
    }

    /// Returns once no fault is in effect, and says whether one was.
    pub(crate) async fn wait_for_request_faults(&self) -> bool {
        match self.proxy() {
            Some(proxy) => proxy.faults.wait_until_over().await,
            None => false,
        }
    }

    /// Keeps the manager from being killed until the result is dropped. The harness's own writes need
    /// its webhooks.
    pub(crate) async fn postpone_crash(&self) -> impl Sized {
        self.crashes.read().await
    }

    /// Kills and starts the manager whenever a fault asks for that.
    pub(crate) async fn crash_on_demand(&self) -> Infallible {
        let Some(proxy) = self.proxy() else {
            return pending().await;
        };
        loop {
            proxy.faults.wait_for_crash().await;
            let _no_writes = self.crashes.write().await;
            let mut manager = self.manager.lock().await;
            // A step may have stopped it meanwhile.
            let was_running = manager.is_running();
            let killed = manager.kill().await;
            let _restarting = proxy.faults.end_crash();
            let restarted = match was_running {
                true => killed.and(manager.start().await),
                false => killed,
            };
            if let Err(error) = restarted {
                let cause = format!("it did not start again after it was killed: {error}");
                self.failure_signal.raise(ClusterFailure::Crash(cause));
            }
        }
    }

    /// Drops the faults that a scenario has left. A cluster whose manager is being killed is not used again.
    pub(crate) fn end_request_faults(&self, scope: &str) {
        if let Some(proxy) = self.proxy() {
            proxy.faults.withdraw(scope);
            if proxy.faults.is_crashing() {
                self.mark_dirty();
            }
        }
    }
}
