//! What is wrong with an object, in the words and with the field paths that Kubernetes uses.

use std::fmt::{self, Debug, Display};

use k8s_openapi::{api::core::v1::Toleration, apimachinery::pkg::apis::meta::v1::LabelSelector};

use crate::api::{Quantity, StringMap, syntax};

pub const TAINT_EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

#[derive(Debug, Default)]
pub struct Faults(Vec<String>);

impl Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("; "))
    }
}

impl Faults {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds what `check` finds in the new object but not in the old, so that an object which got in
    /// under other rules can still be started, stopped and finalized.
    pub fn newly<K>(&mut self, new: &K, old: Option<&K>, check: impl Fn(&mut Self, &K)) {
        let (mut found, mut known) = (Self::default(), Self::default());
        check(&mut found, new);
        old.into_iter().for_each(|old| check(&mut known, old));
        self.0
            .extend(found.0.into_iter().filter(|fault| !known.0.contains(fault)));
    }

    pub fn required(&mut self, path: impl Display, when: impl Display) {
        self.0
            .push(format!("{path}: Required value: must be set {when}"));
    }

    pub fn invalid(&mut self, path: impl Display, value: impl Debug, why: impl Display) {
        self.0
            .push(format!("{path}: Invalid value: {value:?}: {why}"));
    }

    pub fn forbidden(&mut self, path: impl Display, why: impl Display) {
        self.0.push(format!("{path}: Forbidden: {why}"));
    }

    pub fn duplicate(&mut self, path: impl Display, value: &str) {
        self.0.push(format!("{path}: Duplicate value: {value:?}"));
    }

    pub fn unsupported(&mut self, path: impl Display, feature: &str) {
        self.forbidden(
            path,
            format_args!("{feature} is not supported by this controller"),
        );
    }

    pub fn one_of(&mut self, path: impl Display, value: &str, allowed: &[&str]) {
        if !allowed.contains(&value) {
            self.0.push(format!(
                "{path}: Unsupported value: {value:?}: supported values: {}",
                allowed.join(", ")
            ));
        }
    }

    /// `when` completes "field is immutable".
    pub fn unchanged<T: PartialEq>(&mut self, path: impl Display, old: T, new: T, when: &str) {
        if old != new {
            self.0
                .push(format!("{path}: Invalid value: field is immutable {when}"));
        }
    }

    pub fn not_negative(&mut self, path: impl Display, quantity: Quantity) {
        if quantity.is_negative() {
            self.invalid(
                path,
                quantity.to_string(),
                "must be greater than or equal to 0",
            );
        }
    }

    pub fn qualified_name(&mut self, path: impl Display, name: &str) {
        if !syntax::is_qualified_name(name) {
            self.invalid(
                path,
                name,
                "must be a qualified name, such as example.com/my-name",
            );
        }
    }

    pub fn label_value(&mut self, path: impl Display, value: &str) {
        if !syntax::is_label_value(value) {
            self.invalid(path, value, "a valid label must be at most 63 letters, digits, '-', '_' or '.', and begin and end with a letter or digit");
        }
    }

    pub fn subdomain(&mut self, path: impl Display, name: &str) {
        if !syntax::is_dns_subdomain(name) {
            self.invalid(path, name, "must be a lowercase RFC 1123 subdomain");
        }
    }

    pub fn labels(&mut self, path: &str, labels: &StringMap) {
        for (key, value) in labels {
            self.qualified_name(path, key);
            self.label_value(path, value);
        }
    }

    pub fn selector(&mut self, path: &str, selector: &LabelSelector) {
        selector
            .match_labels
            .iter()
            .for_each(|labels| self.labels(&format!("{path}.matchLabels"), labels));
        for (index, rule) in selector.match_expressions.iter().flatten().enumerate() {
            let (path, values) = (
                format!("{path}.matchExpressions[{index}]"),
                rule.values.as_deref().unwrap_or_default(),
            );
            self.qualified_name(format_args!("{path}.key"), &rule.key);
            self.one_of(
                format_args!("{path}.operator"),
                &rule.operator,
                &["In", "NotIn", "Exists", "DoesNotExist"],
            );
            if values.is_empty() == matches!(rule.operator.as_str(), "In" | "NotIn") {
                self.invalid(
                    format_args!("{path}.values"),
                    values,
                    "must be given with In and NotIn, and only with them",
                );
            }
            values
                .iter()
                .for_each(|value| self.label_value(format_args!("{path}.values"), value));
        }
    }

    pub fn tolerations(&mut self, path: &str, tolerations: &[Toleration]) {
        for (index, toleration) in tolerations.iter().enumerate() {
            let at = |field| format!("{path}[{index}].{field}");
            let Toleration {
                key,
                operator,
                value,
                effect,
                toleration_seconds,
            } = toleration;
            let [key, operator, value, effect] =
                [key, operator, value, effect].map(|text| text.as_deref().unwrap_or_default());
            if !key.is_empty() {
                self.qualified_name(at("key"), key);
            } else if operator != "Exists" {
                self.invalid(
                    at("operator"),
                    operator,
                    "operator must be Exists when 'key' is empty",
                );
            }
            if !operator.is_empty() {
                self.one_of(at("operator"), operator, &["Equal", "Exists"]);
            }
            self.label_value(at("value"), value);
            if operator == "Exists" && !value.is_empty() {
                self.invalid(
                    at("value"),
                    value,
                    "a value must be empty when 'operator' is 'Exists'",
                );
            }
            if !effect.is_empty() {
                self.one_of(at("effect"), effect, &TAINT_EFFECTS);
            }
            if toleration_seconds.is_some() && effect != "NoExecute" {
                self.invalid(
                    at("effect"),
                    effect,
                    "effect must be 'NoExecute' when 'tolerationSeconds' is set",
                );
            }
        }
    }
}
