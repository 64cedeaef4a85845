//! The options that select an existing cluster.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use crate::{backend::BackendError, util::screen};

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
