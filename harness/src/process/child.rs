//! Child processes that never outlive the harness, and whose unexpected exit is reported.

use std::{
    fs,
    io::{Read, Seek, SeekFrom},
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use process_wrap::tokio::{CommandWrap, ProcessGroup};
use tokio::{process::Command, sync::watch};
use tokio_util::task::TaskTracker;

use super::{ClusterFailure, FailureSignal, ProcessError};
use crate::util::timeout;
use kueue_conformance_checks::describe_duration;

/// A running process or container. Dropping it kills it.
pub struct Child {
    name: String,
    /// `None` for a container.
    pub process_id: Option<i32>,
    send: Box<dyn Fn(Signal) + Send + Sync>,
    log: PathBuf,
    exit: watch::Receiver<Option<String>>,
    /// True from when the child is ready until it is asked to stop. An exit in that time is a
    /// failure.
    must_keep_running: Arc<AtomicBool>,
}

/// Starts the children of one cluster and reports their exits.
#[derive(Clone)]
pub struct Supervisor {
    pub folder: PathBuf,
    pub failure_signal: FailureSignal,
    pub cleanup_tasks: TaskTracker,
}

impl Supervisor {
    /// Linux sends the parent-death signal when the spawning thread ends, so call this only from
    /// the thread that drives the run.
    pub fn spawn(
        &self,
        name: &str,
        mut command: Command,
        failure: fn(String) -> ClusterFailure,
    ) -> Result<Child, ProcessError> {
        let program = PathBuf::from(command.as_std().get_program());
        command
            .stdin(Stdio::null())
            .stdout(self.open_log(name)?)
            .stderr(self.open_log(name)?)
            .current_dir(&self.folder);
        if command
            .as_std()
            .get_envs()
            .all(|(name, _)| name != "KUBECONFIG")
        {
            command.env_remove("KUBECONFIG");
        }
        for inherited in [
            "KUBERNETES_SERVICE_HOST",
            "KUBERNETES_SERVICE_PORT",
            "HTTPS_PROXY",
            "https_proxy",
        ] {
            command.env_remove(inherited);
        }
        command
            .env("HOME", &self.folder)
            .env("NO_PROXY", "*")
            .env("no_proxy", "*");
        let mut command = CommandWrap::from(command);
        command.wrap(ProcessGroup::leader());
        let mut process = die_with_this_thread(&mut command)
            .and_then(|()| command.spawn())
            .map_err(|source| ProcessError::Spawn {
                program: program.clone(),
                source,
            })?;
        let id = process.id().and_then(|id| i32::try_from(id).ok());
        let group = Pid::from_raw(id.ok_or_else(|| ProcessError::Spawn {
            program,
            source: std::io::ErrorKind::NotFound.into(),
        })?);

        let run_to_exit = async move {
            let how = process
                .inner_mut()
                .wait()
                .await
                .map_or_else(|error| format!("was lost: {error}"), describe);
            // This also kills the children of a wrapper script.
            let _ = killpg(group, Signal::SIGKILL);
            how
        };
        let send = move |signal| killpg(group, signal).unwrap_or_default();
        let mut child = self.supervise(name, send, run_to_exit, failure);
        child.process_id = id;
        Ok(child)
    }

    fn log(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.log"))
    }

    pub(crate) fn open_log(&self, name: &str) -> Result<fs::File, ProcessError> {
        let path = self.log(name);
        let opened = fs::File::options().create(true).append(true).open(&path);
        opened.map_err(|source| ProcessError::File { path, source })
    }

    /// Wraps something that runs as a [`Child`]. `send` delivers signals to it, and `run_to_exit`
    /// resolves to a description of its exit.
    pub(crate) fn supervise(
        &self,
        name: &str,
        send: impl Fn(Signal) + Send + Sync + 'static,
        run_to_exit: impl Future<Output = String> + Send + 'static,
        failure: fn(String) -> ClusterFailure,
    ) -> Child {
        let (log, (exited, exit)) = (self.log(name), watch::channel(None));
        let child = Child {
            name: name.to_owned(),
            process_id: None,
            send: Box::new(send),
            log: log.clone(),
            exit,
            must_keep_running: Arc::default(),
        };
        let (name, must_keep_running, failure_signal) = (
            child.name.clone(),
            child.must_keep_running.clone(),
            self.failure_signal.clone(),
        );
        self.cleanup_tasks.spawn(async move {
            let how = run_to_exit.await;
            if must_keep_running.load(Ordering::SeqCst) {
                failure_signal.raise(failure(
                    ProcessError::Exited {
                        name,
                        how: how.clone(),
                        log: last_lines(&log),
                    }
                    .to_string(),
                ));
            }
            exited.send_replace(Some(how));
        });
        child
    }
}

#[cfg(target_os = "linux")]
fn die_with_this_thread(command: &mut CommandWrap) -> std::io::Result<()> {
    let death = process_wrap::tokio::PropagateThreadDeath::new(Signal::SIGKILL as i32)?;
    command.wrap(death);
    Ok(())
}

/// Elsewhere a child would outlive a killed harness, so none is started.
#[cfg(not(target_os = "linux"))]
fn die_with_this_thread(_: &mut CommandWrap) -> std::io::Result<()> {
    Err(std::io::Error::other("--backend process needs Linux"))
}

fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, signal) => format!("exited on signal {}", signal.unwrap_or_default()),
    }
}

impl Child {
    /// Its name and process id, unless it is a container or has exited.
    pub(crate) fn running_process(&self) -> Option<(String, u32)> {
        let id = u32::try_from(self.process_id?).ok()?;
        let is_running = self.exit.borrow().is_none();
        is_running.then(|| (self.name.clone(), id))
    }

    /// Waits until `check` succeeds or the process exits. After that, an exit raises the failure
    /// signal.
    pub async fn ready<E: ToString>(
        &self,
        limit: Duration,
        check: impl AsyncFnMut() -> Result<(), E>,
    ) -> Result<(), ProcessError> {
        let name = self.name.clone();
        tokio::select! {
            biased;
            how = self.exited() => return Err(ProcessError::Exited { name, how, log: last_lines(&self.log) }),
            result = timeout::poll(limit, check) => if let Err(last) = result {
                let (limit, last) = (describe_duration(limit), last.to_string());
                return Err(ProcessError::NotReady { name, limit, last, log: last_lines(&self.log) });
            },
        }
        self.must_keep_running.store(true, Ordering::SeqCst);
        let exit = self.exit.borrow().clone();
        exit.map_or(Ok(()), |how| {
            Err(ProcessError::Exited {
                name,
                how,
                log: last_lines(&self.log),
            })
        })
    }

    /// Sends SIGTERM, and returns whether the process exited within `grace`. If not, it is killed.
    pub async fn terminate(self, grace: Duration) -> bool {
        self.signal(Signal::SIGTERM);
        let in_time = tokio::time::timeout(grace, self.exited()).await.is_ok();
        self.kill().await;
        in_time
    }

    pub async fn kill(self) {
        self.signal(Signal::SIGKILL);
        self.exited().await;
    }

    fn signal(&self, signal: Signal) {
        self.must_keep_running.store(false, Ordering::SeqCst);
        if self.exit.borrow().is_none() {
            (self.send)(signal);
        }
    }

    async fn exited(&self) -> String {
        let mut exit = self.exit.clone();
        let how = exit
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|how| how.clone());
        how.unwrap_or_else(|| "was lost".to_owned())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
    }
}

/// What a log holds after `offset`, cut to its last `limit` bytes.
pub fn read_log(path: &Path, offset: u64, limit: u64) -> String {
    let mut bytes = Vec::new();
    let read = fs::File::open(path).and_then(|mut file| {
        let start = file.metadata()?.len().saturating_sub(limit).max(offset);
        file.seek(SeekFrom::Start(start))?;
        file.take(limit).read_to_end(&mut bytes)
    });
    read.map_or_else(
        |error| format!("(unreadable: {error})"),
        |_| String::from_utf8_lossy(&bytes).into_owned(),
    )
}

fn last_lines(log: &Path) -> String {
    let text = read_log(log, 0, 4096);
    let lines: Vec<_> = text.lines().collect();
    if lines.is_empty() {
        "(empty)".to_owned()
    } else {
        lines[lines.len().saturating_sub(8)..].join("\n")
    }
}
