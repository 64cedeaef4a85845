//! Decides how many lanes and scenarios run at once on this machine.

use std::num::NonZero;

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
