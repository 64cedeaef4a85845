//! How anything that runs in the background tells the scenarios that their cluster broke.

use futures::FutureExt;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Debug)]
pub enum ClusterFailure {
    /// The implementation exited by itself, which counts against it.
    Crash(String),
    /// A crash that a scenario has been failed for.
    Answered,
    /// The control plane or the harness broke, which says nothing about the implementation.
    Platform(String),
}

#[derive(Clone, Default)]
pub struct Alarm(watch::Sender<Option<ClusterFailure>>);

impl Alarm {
    /// The first breakage stands: later ones tend to be its consequences.
    pub fn raise(&self, breakage: ClusterFailure) {
        self.0.send_modify(|first| {
            first.get_or_insert(breakage);
        });
    }

    pub fn answer(&self) {
        self.0.send_replace(Some(ClusterFailure::Answered));
    }

    pub fn current(&self) -> Option<ClusterFailure> {
        self.0.borrow().clone()
    }

    pub async fn raised(&self) {
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
    }

    /// Waits for the alarm, and gives its account.
    pub async fn cause(&self) -> String {
        self.raised().await;
        match self.current() {
            Some(ClusterFailure::Crash(account) | ClusterFailure::Platform(account)) => account,
            Some(ClusterFailure::Answered) | None => "the manager crashed".to_owned(),
        }
    }

    /// Runs a task until the handle is dropped. Its panic raises the alarm.
    pub fn guard(
        &self,
        name: &'static str,
        task: impl Future<Output = ()> + Send + 'static,
    ) -> AbortOnDropHandle<()> {
        let alarm = self.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            if let Err(panic) = std::panic::AssertUnwindSafe(task).catch_unwind().await {
                alarm.raise(ClusterFailure::Platform(format!(
                    "{name} panicked: {}",
                    crate::util::panic_message(&*panic)
                )));
            }
        }))
    }
}
