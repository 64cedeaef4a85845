//! Validation errors, in the words and with the field paths that Kubernetes uses.

use std::fmt::{self, Debug, Display};

use k8s_openapi::{api::core::v1::Toleration, apimachinery::pkg::apis::meta::v1::LabelSelector};

use super::review::Refusal;
use crate::api::{Quantity, StringMap, syntax};

const MAX_ANNOTATION_BYTES: usize = 256 << 10;
pub const TAINT_EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

#[derive(Debug, Default)]
pub struct FieldErrors {
    messages: Vec<String>,
    breaks_schema: bool,
}

impl Display for FieldErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.messages.join("; "))
    }
}

impl From<FieldErrors> for Refusal {
    fn from(errors: FieldErrors) -> Self {
        if errors.breaks_schema {
            Self::Invalid(errors.to_string())
        } else {
            Self::Forbidden(errors.to_string())
        }
    }
}

impl FieldErrors {
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// Adds the errors that `check` finds in the new object but not in the old one. An object that
    /// was accepted under other rules can then still be started, stopped and finalized.
    pub fn add_if_new<K>(&mut self, new: &K, old: Option<&K>, check: impl Fn(&mut Self, &K)) {
        let (mut found, mut known) = (Self::default(), Self::default());
        check(&mut found, new);
        old.into_iter().for_each(|old| check(&mut known, old));
        let is_new = |message: &String| !known.messages.contains(message);
        self.messages
            .extend(found.messages.into_iter().filter(is_new));
    }

    /// Makes the errors from `check` a 422 response, as they are in Kueue, which has these rules in
    /// its CRDs. In a webhook they cost the API server less.
    pub fn add_as_schema_errors(&mut self, check: impl FnOnce(&mut Self)) {
        let known = self.messages.len();
        check(self);
        self.breaks_schema |= self.messages.len() > known;
    }

    pub fn required(&mut self, path: impl Display, when: impl Display) {
        self.messages
            .push(format!("{path}: Required value: must be set {when}"));
    }

    pub fn invalid(&mut self, path: impl Display, value: impl Debug, why: impl Display) {
        self.messages
            .push(format!("{path}: Invalid value: {value:?}: {why}"));
    }

    pub fn forbidden(&mut self, path: impl Display, why: impl Display) {
        self.messages.push(format!("{path}: Forbidden: {why}"));
    }

    pub fn duplicate(&mut self, path: impl Display, value: &str) {
        self.messages
            .push(format!("{path}: Duplicate value: {value:?}"));
    }

    pub fn unsupported(&mut self, path: impl Display, feature: &str) {
        self.forbidden(
            path,
            format_args!("{feature} is not supported by this controller"),
        );
    }

    pub fn one_of(&mut self, path: impl Display, value: &str, allowed: &[&str]) {
        if !allowed.contains(&value) {
            self.messages.push(format!(
                "{path}: Unsupported value: {value:?}: supported values: {}",
                allowed.join(", ")
            ));
        }
    }

    /// `when` continues the sentence "field is immutable".
    pub fn immutable<T: PartialEq>(&mut self, path: impl Display, old: T, new: T, when: &str) {
        if old != new {
            self.messages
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

    pub fn annotations(&mut self, path: &str, annotations: &StringMap) {
        for key in annotations.keys() {
            self.qualified_name(path, &key.to_lowercase());
        }
        let sizes = annotations
            .iter()
            .map(|(key, value)| key.len() + value.len());
        if sizes.sum::<usize>() > MAX_ANNOTATION_BYTES {
            self.messages.push(format!(
                "{path}: Too long: may not be more than {MAX_ANNOTATION_BYTES} bytes"
            ));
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
            }
            self.label_value(at("value"), value);
            self.add_as_schema_errors(|errors| {
                if key.is_empty() && operator != "Exists" {
                    errors.invalid(
                        at("operator"),
                        operator,
                        "operator must be Exists when 'key' is empty",
                    );
                }
                if !operator.is_empty() {
                    errors.one_of(at("operator"), operator, &["Equal", "Exists"]);
                }
                if operator == "Exists" && !value.is_empty() {
                    errors.invalid(
                        at("value"),
                        value,
                        "a value must be empty when 'operator' is 'Exists'",
                    );
                }
                if !effect.is_empty() {
                    errors.one_of(at("effect"), effect, &TAINT_EFFECTS);
                }
                if toleration_seconds.is_some() && effect != "NoExecute" {
                    errors.invalid(
                        at("effect"),
                        effect,
                        "effect must be 'NoExecute' when 'tolerationSeconds' is set",
                    );
                }
            });
        }
    }
}
