//! The domains that a pod set is assigned to, in the compact form of v1beta2.

use kueue_conformance_scheduler::{self as scheduler, Name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_DOMAINS_PER_SLICE: usize = 100_000;

/// How many of the pods go to each domain of the topology's last level.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TopologyAssignment {
    /// The node labels that name a domain: the host name alone if that is a level, or else all.
    #[schemars(length(min = 1, max = 16))]
    pub levels: Vec<String>,
    /// The domains are those of these slices, one after another.
    #[schemars(length(max = 1000))]
    pub slices: Vec<AssignmentSlice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AssignmentSlice {
    /// The number of domains in this slice.
    #[schemars(range(min = 1, max = 100_000))]
    pub domain_count: i32,
    /// For each level, the label values of those domains.
    #[schemars(length(min = 1, max = 16))]
    pub values_per_level: Vec<LevelValues>,
    /// The number of pods in each of those domains.
    pub pod_counts: PodCounts,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LevelValues {
    /// The value that all domains share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub universal: Option<String>,
    /// A value for each domain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub individual: Option<IndividualValues>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IndividualValues {
    /// The start of every value.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub prefix: String,
    /// The end of every value.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub suffix: String,
    /// What lies between the two in each value.
    #[schemars(length(min = 1, max = 100_000))]
    pub roots: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PodCounts {
    /// The count that all domains share.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub universal: Option<i32>,
    /// A count for each domain.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100_000), inner(range(min = 1)))]
    pub individual: Vec<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum DelayedTopologyRequest {
    Pending,
    Ready,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnhealthyNode {
    /// The node's host name.
    pub name: String,
}

fn shared<T: PartialEq + Copy>(values: &[T]) -> Option<T> {
    let first = *values.first()?;
    values.iter().all(|it| *it == first).then_some(first)
}

impl LevelValues {
    fn of(values: &[&str]) -> Self {
        let universal = shared(values).map(str::to_owned);
        let individual = universal.is_none().then(|| {
            let mut prefix = values.first().copied().unwrap_or_default().to_owned();
            while !values.iter().all(|it| it.starts_with(&prefix)) {
                prefix.pop();
            }
            IndividualValues {
                roots: values
                    .iter()
                    .map(|it| it[prefix.len()..].to_owned())
                    .collect(),
                suffix: String::new(),
                prefix,
            }
        });
        Self {
            universal,
            individual,
        }
    }

    fn get(&self, domain: usize) -> Option<Name> {
        match &self.individual {
            Some(it) => Some(
                [&*it.prefix, it.roots.get(domain)?, &it.suffix]
                    .concat()
                    .into(),
            ),
            None => self.universal.as_deref().map(Name::from),
        }
    }
}

impl AssignmentSlice {
    fn of(levels: usize, domains: &[(Vec<Name>, i32)]) -> Self {
        let of_level = |level| {
            LevelValues::of(&Vec::from_iter(
                domains
                    .iter()
                    .map(|it| it.0.get(level).map_or("", |it: &Name| it)),
            ))
        };
        let counts = Vec::from_iter(domains.iter().map(|it| it.1));
        let universal = shared(&counts);
        Self {
            domain_count: domains.len() as i32,
            values_per_level: (0..levels).map(of_level).collect(),
            pod_counts: PodCounts {
                individual: if universal.is_some() {
                    Vec::new()
                } else {
                    counts
                },
                universal,
            },
        }
    }

    fn domains(&self) -> impl Iterator<Item = (Vec<Name>, i32)> {
        let count = usize::try_from(self.domain_count)
            .unwrap_or(0)
            .min(MAX_DOMAINS_PER_SLICE);
        (0..count).map_while(|at| {
            let values = self.values_per_level.iter().map(|it| it.get(at));
            let PodCounts {
                universal,
                individual,
            } = &self.pod_counts;
            Some((
                values.collect::<Option<_>>()?,
                individual.get(at).copied().or(*universal)?,
            ))
        })
    }

    /// Whether it has exactly one value for each level and domain, and one count for each domain.
    pub fn is_consistent(&self, levels: usize) -> bool {
        let is_either = |has_universal: bool, individual: Option<usize>| match individual {
            Some(length) => !has_universal && i32::try_from(length) == Ok(self.domain_count),
            None => has_universal,
        };
        let PodCounts {
            universal,
            individual,
        } = &self.pod_counts;
        let mut values = self.values_per_level.iter();
        values.len() == levels
            && values.all(|it| {
                is_either(
                    it.universal.is_some(),
                    it.individual.as_ref().map(|it| it.roots.len()),
                )
            })
            && is_either(
                universal.is_some(),
                Some(individual.len()).filter(|it| *it > 0),
            )
    }
}

impl TopologyAssignment {
    pub fn encode(plain: &scheduler::TopologyAssignment) -> Self {
        let parts = plain.domains.chunks(MAX_DOMAINS_PER_SLICE);
        Self {
            levels: plain.levels.clone(),
            slices: parts
                .map(|it| AssignmentSlice::of(plain.levels.len(), it))
                .collect(),
        }
    }

    pub fn decode(&self) -> scheduler::TopologyAssignment {
        scheduler::TopologyAssignment {
            levels: self.levels.clone(),
            domains: self
                .slices
                .iter()
                .flat_map(AssignmentSlice::domains)
                .collect(),
        }
    }

    /// The host names of its nodes. It has none if its domains are wider than a node.
    pub fn hostnames(&self) -> impl Iterator<Item = Name> {
        let slices = self
            .slices
            .iter()
            .filter(|_| self.levels == [scheduler::HOSTNAME]);
        slices
            .flat_map(AssignmentSlice::domains)
            .flat_map(|(values, _)| values)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(50), ..ProptestConfig::default() })]
        #[test]
        fn decoding_undoes_encoding(domains in prop::collection::vec((["[ab]{0,2}", "né-[aé]{0,2}"], 1..3), 1..5)) {
            let plain = scheduler::TopologyAssignment {
                levels: vec!["block".to_owned(), "rack".to_owned()],
                domains: domains.into_iter().map(|(values, count)| (values.map(Name::from).into(), count)).collect(),
            };
            let encoded = TopologyAssignment::encode(&plain);
            prop_assert!(encoded.slices.iter().all(|it| it.is_consistent(2)));
            prop_assert_eq!(encoded.decode(), plain);
        }
    }

    #[test]
    fn reads_the_suffixes_and_slices_of_another_implementation() {
        let values = json!({"individual": {"prefix": "n", "roots": ["1", "2"], "suffix": ".a"}});
        let slices = json!([
            {"domainCount": 2, "valuesPerLevel": [values], "podCounts": {"individual": [3, 1]}},
            {"domainCount": 1, "valuesPerLevel": [{"universal": "m"}], "podCounts": {"universal": 2}},
        ]);
        let stored: TopologyAssignment =
            serde_json::from_value(json!({"levels": ["x"], "slices": slices})).unwrap();
        assert_eq!(
            json!(stored.decode().domains),
            json!([[["n1.a"], 3], [["n2.a"], 1], [["m"], 2]])
        );
    }
}
