//! Runs `kind` and `docker` for one cluster.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use tokio::process::Command;

use super::commands::{self, CliCommand, Tool};
use crate::{
    backend::ClusterError,
    evidence,
    process::{ProcessError, Workdir},
    text,
    util::timeout::Timeouts,
};
use kueue_conformance_checks::describe_duration;

const SHOWN_LINES: usize = 12;

#[derive(Clone)]
pub struct KindCli {
    pub cluster: String,
    /// Holds the cluster's kubeconfig, so that the user's own is never touched.
    pub workdir: Arc<Workdir>,
    kind: PathBuf,
    limit: Duration,
}

impl KindCli {
    pub(super) fn new(
        cluster: String,
        kind: PathBuf,
        timeouts: Timeouts,
    ) -> Result<Self, ClusterError> {
        Ok(Self {
            workdir: Arc::new(Workdir::create()?),
            limit: timeouts.kind() * 2,
            cluster,
            kind,
        })
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.workdir.path().join("kubeconfig")
    }

    pub fn control_plane(&self) -> String {
        commands::control_plane(&self.cluster)
    }

    /// Runs a command and returns its standard output.
    pub async fn run(&self, call: CliCommand) -> Result<String, ClusterError> {
        let program = match call.tool {
            Tool::Kind => &self.kind,
            Tool::Docker => Path::new("docker"),
        };
        let spawn_error = |source| ProcessError::Spawn {
            program: program.to_owned(),
            source,
        };
        let running = self
            .command(program, &call)
            .and_then(|mut command| command.spawn());
        let ended =
            tokio::time::timeout(self.limit, running.map_err(spawn_error)?.wait_with_output())
                .await;
        let name = program.file_name().unwrap_or_default().display();
        let failed = |how: String| {
            ClusterError::Kind(format!(
                "`{name} {}` {how}",
                text::one_line(&call.words.join(" "))
            ))
        };
        let output = ended
            .map_err(|_| {
                failed(format!(
                    "did not end within {}",
                    describe_duration(self.limit)
                ))
            })?
            .map_err(spawn_error)?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
        }
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Err(failed(format!("failed: {}", summarize_output(&printed))))
    }

    pub async fn run_all(
        &self,
        calls: impl IntoIterator<Item = CliCommand>,
    ) -> Result<(), ClusterError> {
        for call in calls {
            self.run(call).await?;
        }
        Ok(())
    }

    fn command(&self, program: &Path, call: &CliCommand) -> io::Result<Command> {
        let mut command = Command::new(program);
        command
            .args(&call.words)
            .env("KUBECONFIG", self.kubeconfig())
            // kind would fall back on podman, whose containers `docker` cannot reach.
            .env("KIND_EXPERIMENTAL_PROVIDER", "docker")
            .stdin(
                call.input
                    .as_ref()
                    .map(File::open)
                    .transpose()?
                    .map_or(Stdio::null(), Stdio::from),
            )
            .stdout(
                call.output
                    .as_ref()
                    .map(File::create)
                    .transpose()?
                    .map_or(Stdio::piped(), Stdio::from),
            )
            .stderr(Stdio::piped())
            // A second Ctrl-C must not cut a deletion short.
            .process_group(0)
            .kill_on_drop(true);
        Ok(command)
    }

    pub async fn has_image(&self, image: &str) -> bool {
        self.run(commands::inspect_image(image)).await.is_ok()
    }

    /// Loads the image onto the nodes if this machine has it, and returns whether it did. Otherwise
    /// the nodes pull it.
    pub async fn load_if_local(&self, image: &str) -> Result<bool, ClusterError> {
        let is_local = self.has_image(image).await;
        if is_local {
            let archive = self.workdir.path().join("image.tar");
            self.run(commands::save_image(image, &archive)).await?;
            let nodes = self.run(commands::nodes(&self.cluster)).await?;
            let loads = nodes
                .lines()
                .map(|node| commands::load_images(node, &archive));
            self.run_all(loads).await?;
            fs::remove_file(archive).ok();
        }
        Ok(is_local)
    }

    /// Signals a container on the control-plane node.
    pub async fn signal(&self, container: &str, signal: &str) -> Result<(), ClusterError> {
        self.run(commands::signal(&self.control_plane(), container, signal))
            .await
            .map(drop)
    }

    /// Saves the logs that can be read. Errors are ignored, so that they cannot affect the verdict.
    pub async fn export_logs(&self, folder: &Path, hide: &dyn Fn(&str) -> String) {
        let private = self
            .workdir
            .path()
            .join(format!("logs-{:08x}", rand::random::<u32>()));
        self.run(commands::export_logs(&self.cluster, &private))
            .await
            .ok();
        let copy = |from: &Path, to: &Path| {
            fs::write(to, hide(&String::from_utf8_lossy(&fs::read(from)?)))
        };
        evidence::copy(&private, folder, &copy).ok();
        fs::remove_dir_all(private).ok();
    }
}

/// Shortens the output of a failed command. kind prints its error first, and then pages of
/// kubeadm's output, which ends with the cause.
fn summarize_output(output: &str) -> String {
    let lines: Vec<_> = output
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let (early, last) = lines.split_at(lines.len().saturating_sub(SHOWN_LINES));
    let error = early.iter().find(|line| line.starts_with("ERROR"));
    let shown: Vec<_> = error.into_iter().chain(last).copied().collect();
    text::without_credentials(&shown.join("\n"))
}
