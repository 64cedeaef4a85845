//! The `sandbox` command: a cluster with the target, for kubectl or for another project's tests.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::CommandError;
use crate::{
    backend::{
        Cluster, ClusterError,
        user_objects::{remove_server_fields, sort_for_applying},
    },
    client::ApiError,
    exit::Exit,
    implementation::{TargetError, settings},
    process::ClusterFailure,
    run::{self, Bundle, Run, RunError, without_scenario_options},
    util::{screen, yaml},
};
use kueue_conformance_checks::{Object, kind};

/// The options of `sandbox`.
#[derive(Clone, Debug, clap::Parser)]
#[group(skip)]
#[command(mut_args = without_scenario_options, mut_args = without_run_options)]
pub struct Options {
    /// Files, folders, kustomizations or charts to apply
    #[arg(value_name = "MANIFEST")]
    pub files: Vec<PathBuf>,

    /// A command to run with KUBECONFIG set [default: wait for Ctrl-C]
    #[arg(value_name = "COMMAND", last = true)]
    pub program: Vec<OsString>,

    /// The options that are shared with `run`.
    #[command(flatten)]
    pub run: run::Options,
}

fn without_run_options(option: clap::Arg) -> clap::Arg {
    match option.get_id().as_str() {
        "lanes" | "faults" | "seed" | "upgrade_from" | "pause_on_failure" | "out" => {
            option.hide(true).env(None)
        }
        _ => option,
    }
}

/// Why a sandbox could not be used.
#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    /// The API server refused one of the user's objects.
    #[error("cannot apply {object}: {source}")]
    Refused {
        /// Its kind and name.
        object: String,
        /// The answer.
        source: ApiError,
    },
    /// The user's command did not start.
    #[error("cannot run {}: {source}", .program.display())]
    Program {
        /// Its first word.
        program: OsString,
        /// The underlying error.
        source: std::io::Error,
    },
    /// The manager exited.
    #[error("the manager crashed: {0}")]
    Crash(String),
    /// The cluster failed.
    #[error(transparent)]
    Cluster(#[from] ClusterError),
}

impl SandboxError {
    pub(super) fn exit(&self) -> Exit {
        match self {
            Self::Refused { source, .. } if source.code().is_none() => Exit::NoVerdict,
            Self::Refused { .. } | Self::Program { .. } => Exit::BadInput,
            Self::Crash(_) => Exit::Failed,
            Self::Cluster(_) => Exit::NoVerdict,
        }
    }
}

/// Keeps the cluster for the length of the command, or until a signal. Returns the exit status.
pub fn sandbox(options: Options, bundle: &Bundle) -> Result<u8, CommandError> {
    let Options {
        files,
        program,
        run,
    } = options;
    let given = [
        ("--faults", !run.faults.is_empty()),
        ("--upgrade-from", run.upgrade_from.is_some()),
    ];
    if let Some((option, _)) = given.into_iter().find(|(_, is_given)| *is_given) {
        let subcommand = "sandbox";
        return Err(RunError::Misplaced { option, subcommand }.into());
    }
    let read = files
        .iter()
        .map(|path| yaml::documents_in(path, settings::is_configuration));
    let mut objects = read
        .collect::<Result<Vec<_>, _>>()
        .map_err(TargetError::from)?
        .concat();
    sort_for_applying(&mut objects);
    let mut configured = Value::Null;
    for file in objects.iter().filter_map(settings::configuration_of) {
        settings::add(&mut configured, &settings::of(file));
    }
    objects.retain(|it| !settings::is_configuration(it));
    let work = async |cluster: &Cluster, interrupted: &CancellationToken| {
        let applied = interrupted
            .run_until_cancelled(apply(cluster, objects))
            .await;
        applied.unwrap_or_else(|| Err(ClusterError::Failed("interrupted".to_owned()).into()))?;
        let status = serve(cluster, &program, interrupted).await;
        // A command that passed on a broken cluster has shown nothing.
        match cluster.failure_signal.current() {
            Some(ClusterFailure::Crash(message)) => Err(SandboxError::Crash(message)),
            Some(ClusterFailure::Platform(cause)) => Err(ClusterError::Failed(cause).into()),
            _ => status,
        }
    };
    Ok(Run::with_cluster(
        "sandbox",
        run,
        bundle,
        &configured,
        work,
    )??)
}

/// Applies the objects, after the namespaces that they are in and do not define.
async fn apply(cluster: &Cluster, objects: Vec<Value>) -> Result<(), SandboxError> {
    let is_defined = |name: &&str| {
        objects
            .iter()
            .any(|it| it["kind"] == kind::NAMESPACE.name && it.name() == *name)
    };
    let mut namespaces =
        BTreeSet::from_iter(objects.iter().map(Object::namespace).chain(["default"]));
    namespaces.retain(|name| !name.is_empty() && !is_defined(name));
    let namespaces = Vec::from_iter(
        namespaces
            .into_iter()
            .map(|it| cluster.namespace_object(it)),
    );
    for mut object in namespaces.into_iter().chain(objects) {
        remove_server_fields(&mut object);
        let applied = cluster.api.apply_as_written(&object).await;
        let applied = applied.map_err(|source| SandboxError::Refused {
            object: format!("{} {}", object["kind"].text(), object.key()),
            source,
        })?;
        cluster.wait_until_in_force(&applied).await?;
    }
    Ok(())
}

async fn serve(
    cluster: &Cluster,
    program: &[OsString],
    interrupted: &CancellationToken,
) -> Result<u8, SandboxError> {
    let kubeconfig = cluster.kubeconfig().unwrap_or_default();
    let (name, version) = (&cluster.cluster_spec.target.name, cluster.version());
    screen::remark(&format!(
        "{name} runs on Kubernetes {version}. Logs: {}",
        cluster.folder().display()
    ));
    let ended = async {
        tokio::select! {
            () = interrupted.cancelled() => {}
            _ = cluster.failure_signal.raised() => {}
        }
    };
    let Some((program, arguments)) = program.split_first() else {
        let path = kubeconfig.to_string_lossy();
        screen::print(&format!(
            "export KUBECONFIG={}",
            shlex::try_quote(&path).unwrap_or_default()
        ));
        screen::remark("Press Ctrl-C to remove the cluster.");
        ended.await;
        return Ok(0);
    };
    let status = run_until(program, arguments, &kubeconfig, ended).await;
    status.map_err(|source| SandboxError::Program {
        program: program.clone(),
        source,
    })
}

/// Runs a command, and asks it to end when `ended` does. Returns its status as a shell would.
async fn run_until(
    program: &OsString,
    arguments: &[OsString],
    kubeconfig: &Path,
    ended: impl Future<Output = ()>,
) -> std::io::Result<u8> {
    let mut child = Command::new(program)
        .args(arguments)
        .env("KUBECONFIG", kubeconfig)
        .spawn()?;
    let status = tokio::select! {
        status = child.wait() => status?,
        () = ended => {
            if let Some(id) = child.id().and_then(|id| i32::try_from(id).ok()) {
                kill(Pid::from_raw(id), Signal::SIGTERM).ok();
            }
            child.wait().await?
        }
    };
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code
        .and_then(|code| u8::try_from(code).ok())
        .unwrap_or(u8::MAX))
}
