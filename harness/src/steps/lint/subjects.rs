//! Finds subjects that cannot exist, such as `the Workload of` a queue.

use crate::steps::{Args, ParseError};
use kueue_conformance_checks::{JobKind, Kind, Object, job_kind, key, kind};

/// Whether controllers create objects of the kind `made`, directly or through others, for an
/// object of the kind `origin`.
fn can_descend_from(made: Kind, origin: Kind) -> bool {
    let job_kind = JobKind::of(origin);
    let is_queued = job_kind.is_some() || origin == kind::CRON_JOB;
    let is_child = job_kind::all()
        .iter()
        .any(|it| it.children.contains(&origin));
    match made {
        _ if made.is_discovered() || origin.is_discovered() => true,
        kind::POD => (is_queued || is_child) && origin != kind::POD,
        kind::WORKLOAD => is_queued || is_child,
        kind::PROVISIONING_REQUEST | kind::POD_TEMPLATE => is_queued || origin == kind::WORKLOAD,
        kind::JOB if origin == kind::CRON_JOB => true,
        _ => job_kind.is_some_and(|it| it.children.contains(&made)),
    }
}

impl Args<'_> {
    /// Checks that `the KIND of "origin"` can exist, and likewise with `every` or `some`.
    pub(in crate::steps) fn require_descendant(
        &self,
        kind: Kind,
        origin: &str,
    ) -> Result<(), ParseError> {
        let origins: Vec<_> = self
            .mentions
            .created
            .iter()
            .filter(|(_, name)| name == key::normal(origin))
            .collect();
        let Some((first, _)) = origins.first() else {
            return self.require_created(kind::JOB, origin);
        };
        let is_made = origins.iter().any(|(of, _)| can_descend_from(kind, *of));
        let mut written = self.mentions.written.iter().filter(|it| it.kind == kind);
        if is_made || written.any(|it| !it.object.owners().is_empty()) {
            return Ok(());
        }
        Err(ParseError(format!(
            "no {} can belong to `{origin}`, which is a {}",
            kind.name, first.name
        )))
    }

    /// Checks that `pod INDEX of "job"` can exist.
    pub(in crate::steps) fn may_have_index(&self, job: &str, index: u64) -> Result<(), ParseError> {
        let specs = Vec::from_iter(self.mentions.versions(kind::JOB, job).map(|it| &it["spec"]));
        let is_cron_job = self.require_created(kind::CRON_JOB, job).is_ok();
        if !is_cron_job && specs.iter().all(|spec| spec["completionMode"] != "Indexed") {
            return Err(ParseError(format!(
                "`{job}` is not an Indexed Job, so its pods have no index"
            )));
        }
        match specs
            .iter()
            .filter_map(|spec| spec["completions"].as_u64())
            .max()
        {
            Some(completions) if index >= completions => Err(ParseError(format!(
                "`{job}` has {completions} completions, so no pod has the index {index}"
            ))),
            _ => Ok(()),
        }
    }
}
