//! The name of a backend, which decides how a target is run.

use std::fmt;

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
