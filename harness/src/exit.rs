//! The program's exit statuses.

use std::process::ExitCode;

/// An exit status of the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Exit {
    /// Scenarios ran, and each passed or failed as expected. This implies a profile's standing only
    /// with `--require`.
    Conformant = 0,
    /// A scenario or an invariant failed, or a required standing was not reached.
    Failed = 1,
    /// The command line or a file that it names is wrong.
    BadInput = 2,
    /// Nothing ran, the harness or a cluster broke, or the run was interrupted.
    NoVerdict = 3,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
