//! Splits a run between machines.

use std::{cmp::Reverse, collections::BTreeMap, str::FromStr};

use super::plan::PlannedCase;
use crate::outcome::ShardInfo;

const MAX_SHARDS: u32 = 1000;

/// A value of `--shard`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// The number of this shard, counted from 1.
    index: u32,
    count: u32,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = || {
            let (index, count) = text.split_once('/')?;
            Some(Self {
                index: index.trim().parse().ok()?,
                count: count.trim().parse().ok()?,
            })
        };
        numbers()
            .filter(|shard| (1..=shard.count).contains(&shard.index) && shard.count <= MAX_SHARDS)
            .ok_or_else(|| {
                format!("expected I/N, such as 2/4, with I from 1 to N and N at most {MAX_SHARDS}")
            })
    }
}

impl Shard {
    /// Keeps this shard's cases. The repetitions of a scenario stay together.
    pub(super) fn keep(self, planned: &mut Vec<PlannedCase>) -> ShardInfo {
        let key =
            |planned: &PlannedCase| format!("{} {}", planned.case.kubernetes, planned.case.id);
        let mut costs = BTreeMap::new();
        for planned in planned.iter() {
            *costs.entry(key(planned)).or_default() += cost(planned);
        }
        let owners = assign(&costs, self.count);
        planned.retain(|planned| owners.get(&key(planned)) == Some(&self.index));
        ShardInfo {
            index: self.index,
            count: self.count,
            plan: crate::util::digest(owners.iter().map(|(key, owner)| format!("{key} {owner}"))),
        }
    }
}

/// Estimates the duration in seconds. The estimate must be the same on every machine, and need not
/// be accurate.
fn cost(planned: &PlannedCase) -> usize {
    let Ok(clusters) = &planned.clusters else {
        return 0;
    };
    let needs = &planned.compiled.script.needs;
    1 + 3 * usize::from(needs.alone)
        + 2 * (clusters.len() - 1)
        + 10 * (usize::from(needs.dirties_cluster) + needs.upgrades.len())
        + 30 * usize::from(planned.compiled.scenario.slow)
}

/// Assigns cases, the most expensive first, each to the shard with the least work. Ties go to the
/// shard with the fewest cases.
fn assign(costs: &BTreeMap<String, usize>, count: u32) -> BTreeMap<&String, u32> {
    let mut cases: Vec<_> = costs.iter().collect();
    cases.sort_by_key(|(_, cost)| Reverse(**cost));
    let mut loads: Vec<_> = (1..=count).map(|index| (0, 0, index)).collect();
    let owner = |(key, cost)| {
        let (work, cases, index) = loads.iter_mut().min()?;
        *work += cost;
        *cases += 1;
        Some((key, *index))
    };
    cases.into_iter().filter_map(owner).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    #[rstest]
    fn a_shard_lies_within_its_count(
        #[values("0/2", "3/2", "1/0", "1", "1/2/3", "-1/2", "1/1001")] text: &str,
    ) {
        assert!(text.parse::<Shard>().unwrap_err().contains("such as 2/4"));
    }

    proptest! {
        #[test]
        fn each_case_has_one_shard_and_loads_differ_by_one_case_at_most(
            costs in prop::collection::btree_map("[a-z]{1,4}", 0..50usize, 1..80),
            count in 1..9u32,
        ) {
            let owners = assign(&costs, count);
            let load = |index| owners.iter().filter(|(_, owner)| **owner == index).map(|(key, _)| costs[*key]).sum();
            let loads: Vec<usize> = (1..=count).map(load).collect();
            prop_assert_eq!(owners.len(), costs.len());
            prop_assert_eq!(loads.iter().sum::<usize>(), costs.values().sum::<usize>());
            prop_assert!(loads.iter().max().unwrap() - loads.iter().min().unwrap() <= *costs.values().max().unwrap());
        }
    }
}
