//! The `cleanup` command, which removes what killed runs left in an existing cluster.

use crate::{
    backend::{
        BackendError, ExistingOptions,
        existing::{ClusterInfo, Leftovers},
    },
    nodes::virtual_node,
    util::timeout::Timeouts,
};

/// Removes the leftovers after asking for confirmation, and returns a summary to print.
pub fn cleanup(options: &ExistingOptions) -> Result<String, BackendError> {
    let (runtime, timeouts) = (tokio::runtime::Runtime::new()?, Timeouts::scaled(1.0));
    let cluster_info = runtime.block_on(ClusterInfo::discover(options, timeouts))?;
    let add_cluster_name = |error| cluster_info.add_cluster_name(error);
    let api = runtime
        .block_on(cluster_info.connect(timeouts))
        .map_err(add_cluster_name)?;
    let (live, leftovers, count) = runtime
        .block_on(async {
            let live = virtual_node::live_runs(&api).await?;
            let leftovers = Leftovers::of_all_runs_except(&live, &api, &cluster_info);
            let count = leftovers.list().await?.len();
            Ok((live, leftovers, count))
        })
        .map_err(add_cluster_name)?;

    let mut summary: String = live
        .iter()
        .map(|run| format!("Run {run} is still going, and was left alone\n"))
        .collect();
    if count == 0 {
        return Ok(summary + "There is nothing to remove\n");
    }
    options.confirm(&format!(
        "About to delete {count} namespaces and other objects that earlier runs left in {cluster_info}."
    ))?;
    runtime
        .block_on(leftovers.remove(timeouts))
        .map_err(add_cluster_name)?;
    summary += &format!("Removed {count} namespaces and other objects\n");
    Ok(summary)
}
