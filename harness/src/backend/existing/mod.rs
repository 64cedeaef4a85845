//! A cluster of the user's own, borrowed for a run and handed back as it was.

pub(crate) mod foreign_writes;
pub(crate) mod installation;
mod leftovers;
pub(crate) mod preflight;
mod rights;
mod survey;

use std::rc::Rc;

use tokio_util::task::TaskTracker;

use foreign_writes::Company;
pub use leftovers::Leftovers;
pub use survey::Survey;

use super::{
    Blueprint, Cluster, ClusterError, Supplies,
    cluster::{Ground, Parts},
    implementation::Implementation,
};
use crate::{
    nodes::virtual_node::Guest,
    process::{Alarm, Workdir},
    util::{screen, timeout::Deadlines},
};
use installation::Installation;
use kueue_conformance_checks::kind;

pub struct Borrowed {
    pub guest: Guest,
    pub company: Company,
    _tidier: Tidier,
}

pub async fn borrow(
    survey: &Survey,
    blueprint: Blueprint,
    supplies: Rc<Supplies>,
) -> Result<Cluster, ClusterError> {
    let deadlines = supplies.deadlines;
    let api = survey.connect(deadlines).await?;
    if !survey.serves(kind::WORKLOAD) {
        return Err(ClusterError::Unfit(
            "no implementation is installed: the cluster does not serve Kueue's Workloads"
                .to_owned(),
        ));
    }
    rights::require(&api, &supplies.used_kinds).await?;
    preflight::require_one_sequence(&api, &supplies.used_kinds).await?;

    let (run, alarm) = (format!("{:08x}", rand::random::<u32>()), Alarm::default());
    let api = api.labelling(&run);
    let installation = Installation::find(&api, &alarm).await?;
    screen::remark(&format!(
        "All that this run creates has the label {}={run}",
        kueue_conformance_checks::label::RUN
    ));
    installation
        .remarks()
        .iter()
        .for_each(|remark| screen::remark(remark));
    let tidier = Tidier {
        leftovers: Some(Leftovers::of_run(&run, &api, survey)),
        reapers: supplies.reapers.clone(),
        deadlines,
    };
    let ground = Ground::Existing(Box::new(Borrowed {
        guest: Guest::arrive(&api, &run, survey.version, &alarm).await?,
        company: Company::watch(&api, &run, &alarm).await?,
        _tidier: tidier,
    }));
    let parts = Parts {
        access: survey.access.clone(),
        version: survey.version,
        manager: Implementation::Installed(Box::new(installation)),
        workdir: Rc::new(Workdir::create()?),
        api,
        alarm,
        ground,
    };
    let mut cluster = Cluster::of(parts, blueprint, supplies);
    cluster.probes += &format!("-{run}");
    cluster.try_out().await?;
    Ok(cluster)
}

/// Removes a run's objects when it is dropped, which it is on every way out but SIGKILL.
struct Tidier {
    leftovers: Option<Leftovers>,
    reapers: TaskTracker,
    deadlines: Deadlines,
}

impl Drop for Tidier {
    fn drop(&mut self) {
        let (leftovers, deadlines) = (self.leftovers.take(), self.deadlines);
        self.reapers.spawn(async move {
            let Some(leftovers) = leftovers else { return };
            screen::remark("Removing what the run created");
            if let Err(error) = leftovers.remove(deadlines).await {
                screen::remark(&format!(
                    "warning: not all was removed: {error}; try `kueue-conformance cleanup`"
                ));
            }
        });
    }
}
