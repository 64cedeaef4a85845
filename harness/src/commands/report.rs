//! The `report` command.

use std::path::PathBuf;

use super::CommandError;
use crate::{
    report::{self, MergeOptions, Merged},
    run::Bundle,
};

/// The options of `report`.
#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// What to merge.
    #[command(flatten)]
    pub merge: MergeOptions,

    /// Judge the stored failures anew, by the expected failures of this target
    #[arg(long, value_name = "FILE")]
    pub target: Option<PathBuf>,
}

/// Merges stored runs, and judges them again.
pub fn report(options: &Options, bundle: &Bundle) -> Result<Merged, CommandError> {
    report::merge(&options.merge, || {
        let file = options.target.as_ref().map(|it| bundle.target_file(it));
        Ok(file.transpose()?.map(|it| it.expected_failures))
    })
}
