//! Stands in for the operators of custom job kinds, on one scenario's objects.
//!
//! It creates a job's pods, or the objects that create them, and reports a status from those pods.

mod children;
mod status;
mod template;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::recorder::Follower;
use crate::{
    backend::Cluster,
    client::{Api, Deletion, Write},
    process::ClusterFailure,
    util::timeout::POLL,
};
use kueue_conformance_checks::{JobKind, Kind, Object, history::State, job_kind, kind};
pub use template::sample;

enum Action {
    Report(Kind, Value),
    Create(Kind, Value),
    Delete(Kind, Value),
}

/// For each job's UID, the last report that changed nothing. A real CRD adds defaults to a status,
/// which then never equals what was written.
type InForce = BTreeMap<String, Value>;

/// A job, with what its operator would see of it.
struct Observed<'a> {
    job_kind: &'static JobKind,
    job: &'a Value,
    roles: Vec<job_kind::Role>,
    /// The objects that it controls.
    children: Vec<(Kind, &'a Value)>,
    /// Its pods, also those whose owners are gone already.
    pods: Vec<&'a Value>,
}

impl<'a> Observed<'a> {
    fn new(state: &'a State, job_kind: &'static JobKind, job: &'a Value) -> Self {
        let is_controlled = |it: &&Value| {
            it.owners()
                .iter()
                .any(|owner| owner["uid"] == job.uid() && owner["controller"] == true)
        };
        let made = state
            .everything()
            .filter(is_controlled)
            .filter(|it| children::was_made_here(it));
        let label = children::owner_label(job_kind);
        Self {
            children: made
                .filter_map(|it| Some((Kind::named(it["kind"].text())?, it)))
                .collect(),
            pods: state
                .all(kind::POD)
                .filter(|it| it["metadata"]["labels"][&label] == job.uid())
                .collect(),
            roles: job_kind.roles(state, job),
            job_kind,
            job,
        }
    }

    /// The status comes first. That write fails if the job was suspended meanwhile, so a job never
    /// gets pods while it seems to have none.
    fn actions(&self, in_force: &InForce) -> Vec<Action> {
        match status::next(self).filter(|it| in_force.get(self.job.uid()) != Some(it)) {
            Some(reported) => vec![Action::Report(self.job_kind.kind, reported)],
            None => children::actions(self),
        }
    }
}

/// Runs until the handle is dropped. It is `None` if none of the kinds needs a simulated operator.
pub(super) fn start(
    cluster: &Cluster,
    kinds: &BTreeSet<Kind>,
    mut recorded: Follower,
) -> Option<AbortOnDropHandle<()>> {
    let simulated = job_kind::operated()
        .map(|(it, _)| it)
        .filter(|it| kinds.contains(&it.kind) && !cluster.has_operator_for(it.kind));
    let (simulated, api) = (Vec::from_iter(simulated), cluster.api.clone());
    if simulated.is_empty() {
        return None;
    }
    let (failure_signal, mut in_force) = (cluster.failure_signal.clone(), InForce::new());
    Some(
        cluster
            .failure_signal
            .spawn("a simulated operator", async move {
                loop {
                    let state = recorded.state();
                    let jobs = simulated.iter().flat_map(|job_kind| {
                        state.all(job_kind.kind).map(move |job| (*job_kind, job))
                    });
                    let local = jobs.filter(|(job_kind, job)| {
                        !job.is_terminating() && !job_kind.is_dispatched(job)
                    });
                    let actions = Vec::from_iter(local.flat_map(|(job_kind, job)| {
                        Observed::new(&state, job_kind, job).actions(&in_force)
                    }));
                    let mut wrote_nothing = false;
                    for action in actions {
                        match (perform(&api, &action).await, action) {
                            (Ok(Some(written)), Action::Report(_, job))
                                if written.revision() == job.revision() =>
                            {
                                in_force.insert(job.uid().to_owned(), job);
                                wrote_nothing = true;
                            }
                            (Ok(Some(written)), _) => recorded.wait_for(&written).await,
                            (Ok(None), _) => {}
                            // The implementation is not to blame if the job then never starts.
                            (Err(error), Action::Report(kind, _)) if error.code() == Some(422) => {
                                let cause = format!(
                                    "the status of the simulated {} is invalid: {error}",
                                    kind.name
                                );
                                return failure_signal.raise(ClusterFailure::Platform(cause));
                            }
                            (Err(_), _) => wrote_nothing = true,
                        }
                    }
                    // After an outage, a conflict or a refusal there may be no further write to wait for.
                    match wrote_nothing {
                        true => tokio::time::sleep(POLL).await,
                        false => recorded.changed().await,
                    }
                }
            }),
    )
}

async fn perform(api: &Api, action: &Action) -> Result<Option<Value>, crate::client::ApiError> {
    match action {
        Action::Report(kind, job) => api
            .write(Write::ReplaceStatus, *kind, job.clone())
            .await
            .map(Some),
        Action::Create(kind, object) => api
            .write(Write::Create, *kind, object.clone())
            .await
            .map(Some),
        Action::Delete(kind, object) => api
            .delete(*kind, object, Deletion::Background)
            .await
            .map(|()| None),
    }
}
