//! Expectations about all of a scenario's Jobs and queues at once.

use super::{Phrasing, ask, phrasing::then};
use crate::{
    api::Object,
    stage::{
        Halt, Stage, View,
        harm::{self, Harm, Loss},
    },
};

pub const SETTLE: &str = "the queues settle";

pub fn phrasings() -> Vec<Phrasing> {
    vec![
        then(
            SETTLE,
            "A probe passes, every promise of progress in explore.md is kept, and nothing is written for 0.3 seconds.",
            |args| {
                args.needs.has_parked = true;
                ask(async |stage| stage.settle(None).await)
            },
        ),
        then(
            "no running Job is disturbed",
            "Some Job ran before the last action, and so far each such is undisturbed.",
            |_| ask(async |stage| unharmed(stage, "is disturbed", |_, _| true).await),
        ),
        then(
            "no running Job loses its admission",
            "The same, but they may lose pods, and may be preempted.",
            |_| {
                ask(async |stage| {
                    let counts = |view: &View, harm: &Harm| {
                        let workload = view.state.workload_of(&harm.job);
                        harm.loss == Loss::Admission
                            && workload.is_none_or(|it| it.condition("Preempted").is_none())
                    };
                    unharmed(stage, "loses its admission", counts).await
                })
            },
        ),
    ]
}

async fn unharmed(
    stage: &Stage,
    predicate: &str,
    counts: impl Fn(&View, &Harm) -> bool,
) -> Result<(), Halt> {
    let site = stage.main()?;
    stage.probe(site).await?;
    site.catch_up().await?;
    let objection = site.look(|view| {
        let before = view.before();
        if harm::running_jobs(&before).next().is_none() {
            return Some("none ran before the last action".to_owned());
        }
        let harms = harm::harms(view, &before, harm::running_jobs(&before));
        let first = harms.into_iter().find(|harm| counts(view, harm))?;
        Some(format!("Job {}: {}", first.job, first.account))
    });
    objection.map_or(Ok(()), |seen| {
        Err(Halt::failed(format!("no running Job {predicate}"), seen))
    })
}
