//! What a pod set asks of a topology.

use serde_json::Value;

use crate::{Object, items};

/// The `topologyRequest` of a pod set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request<'a> {
    /// All pods must be in one domain of this level.
    pub required: Option<&'a str>,
    /// All pods should be in one domain of this level.
    pub preferred: Option<&'a str>,
    /// The value of `unconstrained`.
    pub unconstrained: Option<bool>,
    /// The level and size of each layer of slices, widest first.
    pub slices: Vec<(&'a str, i64)>,
    /// The pod sets of one group share a domain.
    pub group: Option<&'a str>,
}

impl<'a> Request<'a> {
    /// Reads an entry of `spec.podSets`.
    pub fn of(pod_set: &'a Value) -> Self {
        let request = &pod_set["topologyRequest"];
        let layers = items(&request["podsetSliceRequiredTopologyConstraints"]).iter();
        let single = request["podSetSliceRequiredTopology"]
            .as_str()
            .zip(request["podSetSliceSize"].as_i64());
        Self {
            required: request["required"].as_str(),
            preferred: request["preferred"].as_str(),
            unconstrained: request["unconstrained"].as_bool(),
            slices: layers
                .map(|it| (it["topology"].text(), it["size"].number()))
                .chain(single)
                .collect(),
            group: request["podSetGroupName"].as_str(),
        }
    }

    /// Whether only a flavor with a topology will do.
    pub fn needs_topology(&self) -> bool {
        self.levels().next().is_some() || self.unconstrained == Some(true)
    }

    /// Every level that it names, widest first if it is valid.
    pub fn levels(&self) -> impl Iterator<Item = &'a str> {
        self.required
            .or(self.preferred)
            .into_iter()
            .chain(self.slices.iter().map(|it| it.0))
    }

    /// Whether that many pods make whole slices. The API does not say what happens otherwise.
    pub fn divides(&self, count: i64) -> bool {
        self.slices
            .iter()
            .all(|(_, size)| *size > 0 && count % size == 0)
    }
}
