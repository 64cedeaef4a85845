//! Groups cases into batches, and orders the batches so that few clusters have to start.

use serde_json::Value;

use super::plan::PlannedCase;
use crate::backend::ClusterSpec;
use kueue_conformance_checks::put;

/// Cases that run on the same clusters at the same time.
pub struct Batch {
    pub cluster_specs: Vec<ClusterSpec>,
    pub settings: Value,
    pub cases: Vec<PlannedCase>,
    alone: bool,
    dirties_cluster: bool,
}

impl Batch {
    /// Of a scenario's settings, workers get only those without which they cannot run its jobs.
    pub fn settings_for_workers(&self) -> Value {
        let has_job_crds = self.cluster_specs.iter().any(|it| it.has_job_crds);
        let integrations = has_job_crds.then_some(["integrations", "frameworks"]);
        let mut passed_on = Value::Null;
        for path in integrations
            .into_iter()
            .chain([["resources", "deviceClassMappings"]])
        {
            let setting = &self.settings[path[0]][path[1]];
            if !setting.is_null() {
                put(&mut passed_on, &path, setting.clone());
            }
        }
        passed_on
    }
}

/// The batches that no lane has taken yet.
#[derive(Default)]
pub struct BatchQueue(Vec<Batch>);

impl BatchQueue {
    pub fn add(&mut self, planned: PlannedCase) {
        let Ok(cluster_specs) = &planned.clusters else {
            return;
        };
        let (needs, settings) = (&planned.compiled.script.needs, planned.settings());
        let shares = |batch: &&mut Batch| {
            !needs.alone
                && !batch.alone
                && batch.cluster_specs == *cluster_specs
                && batch.settings == settings
        };
        match self.0.iter_mut().find(shares) {
            // client-go writes events one at a time, so they lag more and more on a busy cluster. A
            // case that waits for an event therefore goes first.
            Some(batch) if needs.awaits_event => batch.cases.insert(0, planned),
            Some(batch) => batch.cases.push(planned),
            None => self.0.extend(Batch::of(planned)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any batch can use one of these running clusters.
    pub fn can_reuse(&self, running: &[(ClusterSpec, Value)]) -> bool {
        self.0.iter().any(|batch| batch.reuses(running) > 0)
    }

    /// Removes and returns the best batch for a lane that has these running clusters and settings.
    pub fn take(&mut self, running: &[(ClusterSpec, Value)]) -> Option<Batch> {
        let cost = |batch: &Batch| {
            let reused = batch.reuses(running);
            let is_configured = running.iter().any(|(cluster_spec, settings)| {
                batch.cluster_specs.first() == Some(cluster_spec) && *settings == batch.settings
            });
            // Slow batches start first, so that the run does not end with one of them running
            // alone.
            let is_slow = batch
                .cases
                .iter()
                .any(|planned| planned.compiled.scenario.slow);
            (
                !is_slow,
                reused == 0,
                reused > 0 && batch.dirties_cluster,
                batch.alone,
                batch.cluster_specs.len() - reused,
                !is_configured && reused > 0,
            )
        };
        let best = self
            .0
            .iter()
            .enumerate()
            .min_by_key(|(_, batch)| cost(batch))?
            .0;
        Some(self.0.remove(best))
    }

    pub fn remove_matching(&mut self, matches: impl Fn(&Batch) -> bool) -> Vec<PlannedCase> {
        self.0
            .extract_if(.., |batch| matches(batch))
            .flat_map(|batch| batch.cases)
            .collect()
    }
}

impl Batch {
    /// Creates a batch of one case, or returns `None` if the case is skipped.
    pub fn of(planned: PlannedCase) -> Option<Self> {
        let needs = &planned.compiled.script.needs;
        Some(Self {
            cluster_specs: planned.clusters.clone().ok()?,
            settings: planned.settings(),
            alone: needs.alone,
            dirties_cluster: needs.dirties_cluster,
            cases: vec![planned],
        })
    }

    /// Counts how many of the batch's clusters are already running.
    fn reuses(&self, running: &[(ClusterSpec, Value)]) -> usize {
        let mut unused: Vec<_> = running
            .iter()
            .map(|(cluster_spec, _)| cluster_spec)
            .collect();
        self.cluster_specs
            .iter()
            .filter_map(|wanted| {
                Some(unused.swap_remove(unused.iter().position(|unused| *unused == wanted)?))
            })
            .count()
    }
}
