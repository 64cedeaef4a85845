//! Holds a failed scenario's clusters as they are, for `--pause-on-failure`.

use std::{cell::OnceCell, io};

use tokio::sync::{Mutex, mpsc};

use crate::{outcome::Case, util::screen, world::World};

#[derive(Default)]
pub struct Pause {
    /// Gets a message for each line of standard input. One scenario at a time waits for it.
    lines: OnceCell<Mutex<mpsc::Receiver<()>>>,
}

impl Pause {
    /// Returns when Enter is pressed. At the end of standard input it never does.
    pub async fn wait(&self, case: &Case, world: &World) {
        let mut lines = self.lines.get_or_init(read_lines).lock().await;
        let mut message = format!("Paused at the failure of {}. To look at it:", case.id);
        for scoped in world.clusters() {
            let kubeconfig = scoped
                .cluster
                .kubeconfig()
                .map(|it| format!(" --kubeconfig {}", it.display()));
            let (kubeconfig, namespace) =
                (kubeconfig.unwrap_or_default(), scoped.scope.namespace());
            let worker = scoped.worker.as_ref().map(|it| format!("  # worker {it}"));
            message += &format!(
                "\n  kubectl{kubeconfig} --namespace {namespace} get workloads{}",
                worker.unwrap_or_default()
            );
        }
        screen::print(&format!(
            "{message}\nPress Enter to go on, or Ctrl-C to end the run."
        ));
        if lines.recv().await.is_none() {
            std::future::pending().await
        }
    }
}

/// A read cannot be cancelled, so it has a thread that the runtime does not wait for.
fn read_lines() -> Mutex<mpsc::Receiver<()>> {
    let (sender, receiver) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut lines = io::stdin().lines().map_while(Result::ok);
        lines.try_for_each(|_| sender.blocking_send(()))
    });
    Mutex::new(receiver)
}
