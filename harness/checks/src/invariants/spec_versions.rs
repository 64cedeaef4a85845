//! The versions of a queue's or cohort's spec that the implementation may have acted on.
//!
//! A decision that raced with an edit is not a violation. An older spec therefore counts until the
//! implementation acknowledges a newer one in the object's status, or restarts.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use crate::{
    Kind, Object,
    history::{History, Moment},
};

pub struct SpecVersions {
    kind: Kind,
    /// For each name, the specs from oldest to newest, each with the revision that wrote it.
    specs: BTreeMap<String, Vec<(u64, Arc<Value>)>>,
}

impl SpecVersions {
    pub fn of(kind: Kind) -> Self {
        Self {
            kind,
            specs: BTreeMap::new(),
        }
    }

    pub fn observe(&mut self, history: &History, moment: &Moment) {
        if let Some(object) = moment.written(self.kind) {
            let specs = self.specs.entry(object.name().to_owned()).or_default();
            if moment
                .previous
                .is_none_or(|previous| previous["spec"] != object["spec"])
            {
                specs.push((moment.entry.revision, moment.entry.object.clone()));
            }
            forget_before(specs, |_, spec| {
                spec.uid() == object.uid() && object.acknowledges(spec.generation())
            });
        }
        for specs in self.specs.values_mut() {
            forget_before(specs, |revision, _| {
                history.restarted_between(revision, moment.entry.revision)
            });
        }
    }

    /// The versions of one object, newest first.
    pub fn of_name(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.specs
            .get(name)
            .into_iter()
            .flatten()
            .rev()
            .map(|(_, object)| object.as_ref())
    }

    /// Every way to choose one version of each object, newest first. Edits seldom overlap, so there
    /// are few.
    pub fn combinations(&self) -> Box<dyn Iterator<Item = Vec<&Value>> + '_> {
        self.specs
            .keys()
            .fold(Box::new(std::iter::once(Vec::new())), |chosen, name| {
                Box::new(chosen.flat_map(move |others| {
                    self.of_name(name)
                        .map(move |object| [others.as_slice(), &[object]].concat())
                }))
            })
    }
}

fn forget_before(specs: &mut Vec<(u64, Arc<Value>)>, is_known: impl Fn(u64, &Value) -> bool) {
    let newest_known = specs
        .iter()
        .rposition(|(revision, spec)| is_known(*revision, spec));
    specs.drain(..newest_known.unwrap_or(0));
}
