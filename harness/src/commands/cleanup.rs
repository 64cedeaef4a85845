//! The `cleanup` command, which removes what killed runs left in an existing cluster.

use crate::{
    backend::{
        BackendError, ExistingOptions,
        existing::{Leftovers, Survey},
    },
    nodes::virtual_node,
    util::timeout::Timeouts,
};

/// Removes the leftovers after asking for confirmation, and returns a summary to print.
pub fn cleanup(options: &ExistingOptions) -> Result<String, BackendError> {
    let (runtime, timeouts) = (tokio::runtime::Runtime::new()?, Timeouts::scaled(1.0));
    let survey = runtime.block_on(Survey::take(options, timeouts))?;
    let blame = |error| survey.blame(error);
    let api = runtime.block_on(survey.connect(timeouts)).map_err(blame)?;
    let (live, leftovers, count) = runtime
        .block_on(async {
            let live = virtual_node::live_runs(&api).await?;
            let leftovers = Leftovers::of_runs_but(&live, &api, &survey);
            let count = leftovers.list().await?.len();
            Ok((live, leftovers, count))
        })
        .map_err(blame)?;

    let mut summary: String = live
        .iter()
        .map(|run| format!("Run {run} is still going, and was left alone\n"))
        .collect();
    if count == 0 {
        return Ok(summary + "There is nothing to remove\n");
    }
    options.confirm(&format!(
        "About to delete {count} namespaces and other objects that earlier runs left in {survey}."
    ))?;
    runtime
        .block_on(leftovers.remove(timeouts))
        .map_err(blame)?;
    summary += &format!("Removed {count} namespaces and other objects\n");
    Ok(summary)
}
