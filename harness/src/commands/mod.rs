//! The commands other than `run` and `compare`.
pub mod baseline;
pub mod bench;
pub mod cleanup;
pub mod explore;
pub mod list;
pub mod rehearse;
pub mod report;
pub mod sandbox;
pub mod show;

use crate::{exit::Exit, run::RunError};

/// Why a command produced no result.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    /// The input is invalid, or the run could not start.
    #[error(transparent)]
    Run(RunError),
    /// The manifests of a rehearsal cannot be used.
    #[error(transparent)]
    Setup(#[from] rehearse::SetupError),
    /// A sandbox could not be used.
    #[error(transparent)]
    Sandbox(#[from] sandbox::SandboxError),
    /// No built-in scenario has this id.
    #[error("there is no scenario `{id}`; {hint}")]
    UnknownScenario {
        /// The id that was asked for.
        id: String,
        /// The nearest id, or how to list them.
        hint: String,
    },
    /// A benchmark did not finish.
    #[error(transparent)]
    Bench(#[from] bench::BenchError),
}

impl<E: Into<RunError>> From<E> for CommandError {
    fn from(error: E) -> Self {
        Self::Run(error.into())
    }
}

impl CommandError {
    /// Returns the exit status for this error.
    pub fn exit(&self) -> Exit {
        match self {
            Self::Run(error) => error.exit(),
            Self::Sandbox(error) => error.exit(),
            Self::Setup(_)
            | Self::UnknownScenario { .. }
            | Self::Bench(bench::BenchError::OnlyFloor) => Exit::BadInput,
            Self::Bench(_) => Exit::NoVerdict,
        }
    }
}
