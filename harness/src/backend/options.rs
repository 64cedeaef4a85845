//! The options that choose a backend.

use std::{
    fmt,
    io::{self, IsTerminal},
    path::PathBuf,
};

use super::BackendError;
use crate::util::screen;

/// A value of `--backend`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum BackendName {
    /// Control planes as child processes
    #[default]
    Process,
    /// Clusters made by kind, with the implementation deployed in them
    Kind,
    /// The cluster that --kubeconfig names, with whatever is installed in it
    Existing,
}

impl fmt::Display for BackendName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Process => "process",
            Self::Kind => "kind",
            Self::Existing => "existing",
        })
    }
}

/// A cluster of the user's own.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ExistingOptions {
    /// The kubeconfig of an existing cluster. KUBECONFIG and ~/.kube/config are never read unasked
    #[arg(long, value_name = "FILE", env = "KUEUE_CONFORMANCE_KUBECONFIG")]
    pub kubeconfig: Option<PathBuf>,

    /// The context in that kubeconfig [default: its current one]
    #[arg(long, value_name = "NAME", env = "KUEUE_CONFORMANCE_CONTEXT")]
    pub context: Option<String>,

    /// Write to that cluster without asking
    #[arg(long, env = "KUEUE_CONFORMANCE_YES", value_parser = clap::builder::BoolishValueParser::new())]
    pub yes: bool,
}

impl ExistingOptions {
    /// Shows what is about to happen, and asks the user to confirm it.
    pub(crate) fn confirm(&self, plan: &str) -> Result<(), BackendError> {
        screen::remark(&crate::text::printable(plan));
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            return Err(BackendError::NoTerminal);
        }
        screen::remark("Go on? [y/N]");
        let mut answer = String::new();
        match io::stdin().read_line(&mut answer) {
            Ok(_) if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) => Ok(()),
            _ => Err(BackendError::Declined),
        }
    }
}
