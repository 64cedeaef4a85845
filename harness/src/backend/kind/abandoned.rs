//! Records a kind cluster in its working folder, so that a later run can delete it if this run is
//! killed.
//!
//! The cluster's name alone is not enough: it may be another user's, or have been kept on purpose.

use std::{env, fs, path::Path};

use serde::{Deserialize, Serialize};

use super::{KindCli, commands};
use crate::util::version::Minor;
use crate::{
    backend::{ClusterError, RunContext},
    util::screen,
};

const FILE: &str = "kind-cluster.json";

#[derive(Deserialize, Serialize)]
struct Record {
    cluster: String,
    engine: [String; 2],
}

/// What remains of a killed run's cluster.
pub enum Remains {
    Nothing,
    /// The cluster is on another Docker engine. `kind delete` would not find it here, and would
    /// report success.
    OnAnotherEngine,
}

fn engine() -> [String; 2] {
    ["DOCKER_HOST", "DOCKER_CONTEXT"].map(|name| env::var(name).unwrap_or_default())
}

pub fn write(cli: &KindCli) -> Result<(), ClusterError> {
    let record = serde_json::json!(Record {
        cluster: cli.cluster.clone(),
        engine: engine(),
    });
    cli.workdir.write(FILE, &record.to_string())?;
    Ok(())
}

/// Deletes the cluster that a killed run's folder names, if any.
pub async fn delete_abandoned(
    folder: &Path,
    context: &RunContext,
) -> Result<Remains, ClusterError> {
    // The record is written before the cluster is created, so without a complete record there is no
    // cluster.
    let content = fs::read(folder.join(FILE)).unwrap_or_default();
    let Ok(record) = serde_json::from_slice::<Record>(&content) else {
        return Ok(Remains::Nothing);
    };
    if record.engine != engine() {
        return Ok(Remains::OnAnotherEngine);
    }
    let name = record.cluster;
    screen::remark(&format!(
        "Deleting the kind cluster {name}, which a killed run left"
    ));
    // Any kind can delete a cluster, whatever its version.
    let kind = super::program::choose(context, Minor::new(1, 0)).await?;
    let cli = KindCli::new(name.clone(), kind, context.timeouts)?;
    cli.run(commands::delete(&name)).await?;
    Ok(Remains::Nothing)
}
