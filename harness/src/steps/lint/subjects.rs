//! Finds subjects that cannot exist, such as `the Workload of` a queue.

use crate::steps::{Args, ParseError};
use kueue_conformance_checks::{Kind, Object, kind};

/// The kinds that controllers make, each with the kinds that it can stem from.
const MADE_FOR: &[(Kind, &[Kind])] = &[
    (kind::JOB, &[kind::CRON_JOB]),
    (kind::REPLICA_SET, &[kind::DEPLOYMENT]),
    (
        kind::POD,
        &[
            kind::JOB,
            kind::CRON_JOB,
            kind::DEPLOYMENT,
            kind::REPLICA_SET,
        ],
    ),
    (
        kind::WORKLOAD,
        &[
            kind::JOB,
            kind::CRON_JOB,
            kind::DEPLOYMENT,
            kind::REPLICA_SET,
            kind::POD,
        ],
    ),
    (kind::PROVISIONING_REQUEST, QUEUED),
    (kind::POD_TEMPLATE, QUEUED),
];
const QUEUED: &[Kind] = &[
    kind::JOB,
    kind::CRON_JOB,
    kind::DEPLOYMENT,
    kind::POD,
    kind::WORKLOAD,
];

impl Args<'_> {
    /// For `the KIND of "origin"` and its like.
    pub(in crate::steps) fn may_stem_from(
        &self,
        kind: Kind,
        origin: &str,
    ) -> Result<(), ParseError> {
        let origins: Vec<_> = self
            .mentions
            .created
            .iter()
            .filter(|(_, name)| name == origin)
            .collect();
        let Some((first, _)) = origins.first() else {
            return self.knows(kind::JOB, origin);
        };
        let makers = MADE_FOR
            .iter()
            .find(|(made, _)| *made == kind)
            .map(|(_, from)| *from);
        let is_made = origins
            .iter()
            .any(|(of, _)| makers.unwrap_or_default().contains(of));
        let mut written = self.mentions.written.iter().filter(|it| it.kind == kind);
        if is_made || written.any(|it| !it.object.owners().is_empty()) {
            return Ok(());
        }
        Err(ParseError(format!(
            "no {} can stem from `{origin}`, which is a {}",
            kind.name, first.name
        )))
    }

    /// For `pod INDEX of "job"`.
    pub(in crate::steps) fn may_have_index(&self, job: &str, index: u64) -> Result<(), ParseError> {
        let specs = Vec::from_iter(self.mentions.versions(kind::JOB, job).map(|it| &it["spec"]));
        let is_cron_job = self.knows(kind::CRON_JOB, job).is_ok();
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
