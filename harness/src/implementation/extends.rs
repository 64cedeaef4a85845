//! What a target file inherits from the one that it extends.

use super::{TargetError, file::TargetFile, settings};
use crate::text;

impl TargetFile {
    /// This file over `base`. Single values replace those of `base`, and most lists add to them.
    pub fn extend(self, mut base: Self) -> Result<Self, TargetError> {
        let listed = Vec::from_iter(base.expected_failures.iter().map(|it| it.scenario.as_str()));
        if let Some(scenario) = self.fixed.iter().find(|it| !listed.contains(&it.as_str())) {
            let nearest =
                text::nearest(scenario, listed).map(|it| format!("; did you mean `{it}`?"));
            return Err(TargetError::NotInherited {
                scenario: scenario.clone(),
                hint: nearest.unwrap_or_default(),
            });
        }
        let is_replaced = |id: &String| {
            self.fixed.contains(id) || self.expected_failures.iter().any(|it| it.scenario == *id)
        };
        base.expected_failures
            .retain(|it| !is_replaced(&it.scenario));
        base.companions
            .retain(|it| self.companions.iter().all(|own| own.name != it.name));
        settings::add(&mut base.configuration, &self.configuration);
        // What describes the base's own build does not describe another.
        if self.command.is_some() || self.image.is_some() {
            (base.command, base.image, base.version) = (None, None, None);
        }
        if self.manifests.is_some() {
            (base.helm, base.version) = (Default::default(), None);
        }
        Ok(Self {
            format_version: self.format_version,
            extends: None,
            extends_reference: base.extends_reference,
            fixed: Vec::new(),
            name: self.name.or(base.name),
            version: self.version.or(base.version),
            manifests: self.manifests.or(base.manifests),
            helm: self.helm.over(base.helm),
            command: self.command.or(base.command),
            image: self.image.or(base.image),
            arguments: [base.arguments, self.arguments].concat(),
            configuration: base.configuration,
            wait_for_ready: self.wait_for_ready.or(base.wait_for_ready),
            namespace_labels: joined(base.namespace_labels, self.namespace_labels),
            companions: joined(base.companions, self.companions),
            capabilities: self.capabilities.or(base.capabilities),
            stand_in_kinds: joined(base.stand_in_kinds, self.stand_in_kinds),
            job_kinds: joined(base.job_kinds, self.job_kinds),
            worker: self.worker.or(base.worker),
            upgrade_from: self.upgrade_from.or(base.upgrade_from),
            expected_failures: joined(base.expected_failures, self.expected_failures),
            tolerated_defects: joined(base.tolerated_defects, self.tolerated_defects),
            known_findings: joined(base.known_findings, self.known_findings),
        })
    }
}

fn joined<T: IntoIterator + Extend<T::Item>>(mut first: T, second: T) -> T {
    first.extend(second);
    first
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use super::*;

    const BASE: &str = "{name: base, version: v1, image: a:1, arguments: [--a], configuration: {a: 1, b: 1}, expectedFailures: [
        {scenario: kept, step: s, kubernetes: all, reason: base},
        {scenario: mended, step: s, kubernetes: all, reason: base},
        {scenario: changed, step: s, kubernetes: all, reason: base}]}";

    fn extended(keys: &str) -> Result<TargetFile, TargetError> {
        let parse = |text: &str| TargetFile::parse("t", text, Path::new("")).unwrap();
        parse(&format!("{{extends: base, {keys}}}")).extend(parse(BASE))
    }

    #[test]
    fn own_entries_replace_those_of_the_same_scenario() {
        let keys = "fixed: [mended], expectedFailures: [{scenario: changed, step: t, kubernetes: all, reason: own}]";
        let entries = extended(keys).unwrap().expected_failures;
        let entries = Vec::from_iter(entries.iter().map(|it| (&*it.scenario, &*it.reason)));
        assert_eq!(entries, [("kept", "base"), ("changed", "own")]);
    }

    #[test]
    fn another_manager_inherits_settings_but_no_image_or_version() {
        let file =
            extended("command: m, arguments: [--b], configuration: {b: null, c: 2}").unwrap();
        assert_eq!(
            (file.name.as_deref(), file.image, file.version),
            (Some("base"), None, None)
        );
        assert_eq!(file.arguments, ["--a", "--b"]);
        assert_eq!(file.configuration, json!({"a": 1, "b": null, "c": 2}));
    }

    #[test]
    fn only_an_inherited_failure_can_be_fixed() {
        let error = extended("fixed: [mnded]").unwrap_err().to_string();
        assert!(error.ends_with("did you mean `mended`?"), "{error}");
    }
}
