//! The signal by which background tasks tell running scenarios that their cluster has failed.

use futures::FutureExt;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// What went wrong with a cluster.
#[derive(Clone, Debug)]
pub enum ClusterFailure {
    /// The implementation exited by itself, which counts against it.
    Crash(String),
    /// The implementation crashed, and a scenario has already been failed for it.
    Reported,
    /// The control plane or the harness broke, which says nothing about the implementation.
    Platform(String),
}

/// Holds a cluster's first failure. All clones share it.
#[derive(Clone, Default)]
pub struct FailureSignal(watch::Sender<Option<ClusterFailure>>);

impl FailureSignal {
    /// Records a failure. Only the first is kept, because later ones are usually its consequences.
    pub fn raise(&self, failure: ClusterFailure) {
        self.0.send_modify(|first| {
            first.get_or_insert(failure);
        });
    }

    /// Notes that a scenario has been failed for the crash, so that no other scenario is.
    pub fn mark_reported(&self) {
        self.0.send_replace(Some(ClusterFailure::Reported));
    }

    pub fn current(&self) -> Option<ClusterFailure> {
        self.0.borrow().clone()
    }

    /// Waits for a failure.
    pub async fn raised(&self) {
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
    }

    /// Waits for a failure, and returns its description.
    pub async fn cause(&self) -> String {
        self.raised().await;
        match self.current() {
            Some(ClusterFailure::Crash(message) | ClusterFailure::Platform(message)) => message,
            Some(ClusterFailure::Reported) | None => "the manager crashed".to_owned(),
        }
    }

    /// Runs a task until the handle is dropped. If the task panics, that is raised as a failure.
    pub fn spawn(
        &self,
        name: &'static str,
        task: impl Future<Output = ()> + Send + 'static,
    ) -> AbortOnDropHandle<()> {
        let failure_signal = self.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            if let Err(panic) = std::panic::AssertUnwindSafe(task).catch_unwind().await {
                failure_signal.raise(ClusterFailure::Platform(format!(
                    "{name} panicked: {}",
                    crate::util::panic_message(&*panic)
                )));
            }
        }))
    }
}
