//! Collects what the harness changes in a target.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    outcome::Override,
    util::difference::{self, Difference},
};

#[derive(Clone, Debug, Default)]
pub struct Overrides {
    target: String,
    pub all: BTreeSet<Override>,
}

impl Overrides {
    pub fn of(target: &str) -> Self {
        Self {
            target: target.to_owned(),
            all: BTreeSet::new(),
        }
    }

    /// Switches to another release. Its overrides are added to those collected so far.
    pub fn switch_to(&mut self, other: &Self) {
        self.target.clone_from(&other.target);
        self.all.extend(other.all.iter().cloned());
    }

    pub fn add(&mut self, what: &str, given: Option<String>, used: Option<String>, reason: &str) {
        self.all.insert(Override {
            target: self.target.clone(),
            what: what.to_owned(),
            reason: reason.to_owned(),
            given,
            used,
        });
    }

    /// Adds one entry saying that all the named things were dropped, unless there are none.
    pub fn dropped_all(&mut self, what: &str, names: &[&str], reason: &str) {
        if !names.is_empty() {
            self.add(what, Some(names.join(", ")), None, reason);
        }
    }

    /// Adds an entry for every field that differs. `owner` is put before the field's path.
    pub fn compare(&mut self, owner: &str, given: &Value, used: &Value, reason: &str) {
        for difference in difference::between(given, used) {
            self.field(owner, &difference, reason);
        }
    }

    /// Like [`Self::compare`], but ignores fields that were only added.
    pub fn compare_given(&mut self, owner: &str, given: &Value, used: &Value, reason: &str) {
        for difference in difference::between(given, used) {
            if !difference.given.is_null() {
                self.field(owner, &difference, reason);
            }
        }
    }

    fn field(&mut self, owner: &str, difference: &Difference, reason: &str) {
        let shown = |value: &Value| match value {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        let what = format!("{owner} {}", difference.path.join("."));
        self.add(
            &what,
            shown(difference.given),
            shown(difference.used),
            reason,
        );
    }
}
