//! Groups cases into batches, and orders the batches so that few clusters have to start.

use std::num::NonZero;

use serde_json::Value;

use super::plan::PlannedCase;
use crate::backend::ClusterSpec;

/// Cases that run on the same clusters at the same time.
pub struct Batch {
    pub cluster_specs: Vec<ClusterSpec>,
    pub settings: Value,
    pub cases: Vec<PlannedCase>,
    alone: bool,
    wears_out: bool,
}

/// The batches that no lane has taken yet.
#[derive(Default)]
pub struct BatchQueue(Vec<Batch>);

impl BatchQueue {
    pub fn add(&mut self, planned: PlannedCase) {
        let Ok(cluster_specs) = &planned.clusters else {
            return;
        };
        let needs = &planned.compiled.script.needs;
        let shares = |batch: &&mut Batch| {
            !needs.alone
                && !batch.alone
                && batch.cluster_specs == *cluster_specs
                && batch.settings == needs.settings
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
                reused > 0 && batch.wears_out,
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
            settings: needs.settings.clone(),
            alone: needs.alone,
            wears_out: needs.wears_out,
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

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// Returns the number of slots for scenarios on all shared clusters together. Running more at once
/// finishes no sooner, and brings each scenario closer to its deadlines. A slow machine gets fewer
/// slots, because Kubernetes' own timeouts do not scale.
pub fn total_slots(cores: usize, timeout_scale: f64) -> usize {
    const PER_CORE: usize = 4;
    const MINIMUM: usize = 3;
    (((PER_CORE * cores) as f64 / timeout_scale.max(1.0)) as usize).max(MINIMUM)
}

/// Returns how many slots a scenario takes: one for itself, and one for the manager on each
/// cluster.
pub fn slots_needed(clusters: usize, total: usize) -> u32 {
    (1 + clusters).min(total) as u32
}

/// Returns the default number of lanes. Scenarios mostly wait, so there are more lanes than cores
/// if memory allows.
pub fn default_lanes() -> usize {
    const KIB_PER_LANE: usize = 2 << 20;
    let memory = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let available = memory.lines().find_map(|line| {
        line.strip_prefix("MemAvailable:")?
            .split_whitespace()
            .next()?
            .parse::<usize>()
            .ok()
    });
    (2 * cores())
        .min(available.unwrap_or(0) / KIB_PER_LANE)
        .clamp(1, 16)
}

#[cfg(test)]
mod tests {
    use super::total_slots;

    #[test]
    fn a_slow_machine_runs_fewer_scenarios_at_once() {
        let on_two_cores = [0.1, 1.0, 2.0, 10.0].map(|scale| total_slots(2, scale));
        assert_eq!(on_two_cores, [8, 8, 4, 3]);
    }

    #[test]
    fn a_scenario_needs_one_slot_plus_one_per_cluster_up_to_the_total() {
        assert_eq!(
            [1, 2, 3].map(|clusters| super::slots_needed(clusters, 3)),
            [2, 3, 3]
        );
    }
}
