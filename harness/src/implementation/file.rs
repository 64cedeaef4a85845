//! The YAML file that describes an implementation to test.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub use super::{
    companion::CompanionFile, expected::ExpectedFailure, own_kind::OwnKind, stand_in::StandIn,
};
use crate::{
    capability,
    text::{self, TextError},
    util::yaml::{self, Helm, YamlError},
};
use kueue_conformance_checks::{defect::Tolerated, invariants};

pub const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct TargetFile {
    pub format_version: u64,
    /// The target file that this one adds to.
    pub extends: Option<PathBuf>,
    /// Whether it extends the reference controller, under whatever name.
    #[serde(skip)]
    pub extends_reference: bool,
    pub name: Option<String>,
    /// The implementation's version, shown in reports.
    pub version: Option<String>,
    pub manifests: Option<PathBuf>,
    #[serde(deserialize_with = "null_as_empty")]
    pub helm: Helm,
    /// The manager. A name without a `/` is looked for in `PATH`.
    pub command: Option<PathBuf>,
    /// The manager as a container image, in place of `command`.
    pub image: Option<String>,
    #[serde(deserialize_with = "null_as_empty")]
    pub arguments: Vec<String>,
    /// Merged into the `Configuration` from the manifests. It is a mapping or null.
    pub configuration: Value,
    pub wait_for_ready: Option<bool>,
    /// The labels of every namespace that the harness makes.
    #[serde(deserialize_with = "null_as_empty")]
    pub namespace_labels: BTreeMap<String, String>,
    #[serde(deserialize_with = "null_as_empty")]
    pub companions: Vec<CompanionFile>,
    pub capabilities: Option<BTreeSet<String>>,
    #[serde(deserialize_with = "null_as_empty")]
    pub stand_in_kinds: Vec<StandIn>,
    #[serde(deserialize_with = "null_as_empty")]
    pub job_kinds: Vec<OwnKind>,
    /// The target file of the implementation on worker clusters.
    pub worker: Option<PathBuf>,
    /// The target file of the release that upgrade scenarios start from.
    pub upgrade_from: Option<PathBuf>,
    #[serde(deserialize_with = "null_as_empty")]
    pub expected_failures: Vec<ExpectedFailure>,
    /// The scenarios whose expected failures are not inherited.
    #[serde(deserialize_with = "null_as_empty")]
    pub fixed: Vec<String>,
    #[serde(deserialize_with = "null_as_empty")]
    pub tolerated_defects: Tolerated,
    /// The findings that do not stop `explore`, each with its cause.
    #[serde(deserialize_with = "null_as_empty")]
    pub known_findings: BTreeMap<String, String>,
}

/// A list or mapping whose entries were all removed or commented out is null in YAML.
fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

impl Default for TargetFile {
    fn default() -> Self {
        Self {
            format_version: FORMAT_VERSION,
            extends: None,
            extends_reference: false,
            helm: Helm::default(),
            namespace_labels: BTreeMap::new(),
            companions: Vec::new(),
            fixed: Vec::new(),
            name: None,
            version: None,
            manifests: None,
            command: None,
            image: None,
            arguments: Vec::new(),
            configuration: Value::Null,
            wait_for_ready: None,
            capabilities: None,
            stand_in_kinds: Vec::new(),
            job_kinds: Vec::new(),
            worker: None,
            upgrade_from: None,
            expected_failures: Vec::new(),
            tolerated_defects: Tolerated::new(),
            known_findings: BTreeMap::new(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum TargetFileError {
    #[error(transparent)]
    Text(#[from] TextError),
    #[error("{name}{}: {message}", .line.map(|line| format!(":{line}")).unwrap_or_default())]
    Invalid {
        name: String,
        line: Option<usize>,
        message: String,
    },
}

impl TargetFile {
    pub fn load(path: impl AsRef<Path>) -> Result<Self, TargetFileError> {
        let path = path.as_ref();
        let text = text::read(path)?;
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Self::parse(
            &path.display().to_string(),
            &text,
            absolute.parent().unwrap_or(&absolute),
        )
    }

    /// `name` is used in messages. Relative paths are resolved against `base_dir`.
    pub fn parse(name: &str, text: &str, base_dir: &Path) -> Result<Self, TargetFileError> {
        let mut file =
            Self::read(text).map_err(|YamlError { line, message }| TargetFileError::Invalid {
                name: name.to_owned(),
                line,
                message: text::one_line(&message),
            })?;
        let (mut commands, mut paths) = (Vec::from_iter(&mut file.command), Vec::new());
        for companion in &mut file.companions {
            commands.push(&mut companion.command);
            paths.push(&mut companion.manifests);
        }
        paths.extend(
            commands
                .into_iter()
                .filter(|it| it.components().count() > 1),
        );
        paths.extend(&mut file.helm.values);
        let others = [
            &mut file.extends,
            &mut file.manifests,
            &mut file.worker,
            &mut file.upgrade_from,
        ];
        for path in others.into_iter().flatten().chain(paths) {
            *path = base_dir.join(&*path).components().collect();
        }
        Ok(file)
    }

    fn read(text: &str) -> Result<Self, YamlError> {
        let error_at = |word: &str, message: String| YamlError {
            line: yaml::line_of(text, word),
            message,
        };
        // The version comes first, because a later format's new keys would be reported as misspelt.
        let plain = yaml::value(text)?;
        if let Some(found) = plain["formatVersion"]
            .as_u64()
            .filter(|&found| found != FORMAT_VERSION)
        {
            let message =
                format!("formatVersion is {found}, and this program reads {FORMAT_VERSION}");
            return Err(error_at("formatVersion", message));
        }
        let file: Self = yaml::typed(text).map_err(|mut error| {
            if !plain.is_object() && !plain.is_null() {
                error.message +=
                    " (a target file is a mapping with keys such as `manifests` and `command`)";
            }
            error
        })?;
        // An empty value, such as an unset template variable, would silently test the default
        // instead.
        for key in [
            "extends",
            "name",
            "version",
            "manifests",
            "command",
            "image",
            "capabilities",
            "worker",
            "upgradeFrom",
        ] {
            if plain
                .get(key)
                .is_some_and(|value| value.is_null() || value == "")
            {
                return Err(error_at(key, format!("`{key}` has no value")));
            }
        }
        if let Some(problem) = file.job_kinds.iter().find_map(OwnKind::problem) {
            return Err(error_at("jobKinds", problem));
        }
        if !(file.configuration.is_null() || file.configuration.is_object()) {
            return Err(error_at(
                "configuration",
                "`configuration` must be a mapping".to_owned(),
            ));
        }
        let capabilities: Vec<_> = capability::known()
            .iter()
            .map(|capability| capability.name)
            .collect();
        let listed = file
            .capabilities
            .iter()
            .flatten()
            .map(|name| ("capability", name.as_str(), &capabilities[..]));
        let broken = file
            .expected_failures
            .iter()
            .filter_map(|entry| entry.invariant.as_deref());
        let invariants = invariants::names();
        let mut names = listed.chain(broken.map(|name| ("invariant", name, &invariants[..])));
        if let Some((kind, name, known)) = names.find(|(_, name, known)| !known.contains(name)) {
            return Err(error_at(
                name,
                format!("unknown {kind} `{name}`; {}", text::suggestion(name, known)),
            ));
        }
        for entry in &file.expected_failures {
            if let Some(problem) = entry.problem() {
                let message = format!("the expected failure of `{}` {problem}", entry.scenario);
                return Err(error_at(&entry.scenario, message));
            }
        }
        if !file.fixed.is_empty() && file.extends.is_none() {
            return Err(error_at(
                "fixed",
                "`fixed` goes only with `extends`".to_owned(),
            ));
        }
        for (key, value) in &file.namespace_labels {
            text::label(&format!("{key}={value}")).map_err(|problem| error_at(key, problem))?;
        }
        let mut tolerated = file.tolerated_defects.iter();
        if let Some((defect, _)) = tolerated.find(|(_, cause)| cause.trim().is_empty()) {
            let message = format!("the tolerated defect `{}` needs its cause", defect.name());
            return Err(error_at(defect.name(), message));
        }
        // The untyped value reads numbers in the same way as manifests do.
        Ok(Self {
            configuration: plain["configuration"].clone(),
            ..file
        })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::{implementation::expected::Versions, util::version::Minor};
    use kueue_conformance_checks::defect::Defect;

    fn parse(text: &str) -> Result<TargetFile, TargetFileError> {
        TargetFile::parse("t.yaml", text, Path::new("/targets"))
    }

    #[test]
    fn reads_every_key() {
        let capability = capability::ALL[0].name;
        let file = parse(&format!(
            "formatVersion: 1\nname: 0.10\nmanifests: m.yaml\ncommand: ./manager\nimage: m:1\narguments: [--v, 2]\n\
             configuration: {{clientConnection: {{qps: 1e3}}}}\nwaitForReady: false\ncapabilities: [{capability}]\n\
             standInKinds: [example.com/v1/Run]\nworker: /w.yaml\nupgradeFrom: ../old.yaml\nexpectedFailures:\n\
             - &known {{scenario: a, invariant: quota, kubernetes: [1.30], reason: why, intermittent: true}}\n\
             - {{<<: *known, scenario: b}}\nknownFindings: {{books: why}}\ntoleratedDefects: {{uncounted-head: why}}"
        ));
        let entry = |scenario: &str| ExpectedFailure {
            occurrence: None,
            seen: None,
            scenario: scenario.into(),
            step: None,
            invariant: Some("quota".into()),
            kubernetes: Versions::Listed(vec![Minor::new(1, 30).into()]),
            reason: "why".into(),
            intermittent: true,
        };
        let expected = TargetFile {
            version: None,
            format_version: 1,
            name: Some("0.10".into()),
            manifests: Some("/targets/m.yaml".into()),
            command: Some("/targets/manager".into()),
            image: Some("m:1".into()),
            arguments: vec!["--v".into(), "2".into()],
            configuration: json!({"clientConnection": {"qps": 1000}}),
            wait_for_ready: Some(false),
            capabilities: Some([capability.to_owned()].into()),
            stand_in_kinds: vec!["example.com/v1/Run".to_owned().try_into().unwrap()],
            worker: Some("/w.yaml".into()),
            upgrade_from: Some("/targets/../old.yaml".into()),
            expected_failures: vec![entry("a"), entry("b")],
            tolerated_defects: [(Defect::UncountedHead, "why".into())].into(),
            known_findings: [("books".into(), "why".into())].into(),
            ..TargetFile::default()
        };
        assert_eq!(file.unwrap(), expected);
    }

    #[test]
    fn a_list_or_mapping_may_be_left_empty() {
        let text = "arguments:\nstandInKinds:\nexpectedFailures:\n# none\nknownFindings:\ntoleratedDefects:\nconfiguration:";
        assert_eq!(parse(text).unwrap(), TargetFile::default());
    }

    #[test]
    fn a_bare_command_is_left_for_the_path() {
        let expected = TargetFile {
            command: Some("manager".into()),
            ..TargetFile::default()
        };
        assert_eq!(parse("command: manager").unwrap(), expected);
    }

    #[rstest]
    #[case("", "t.yaml: the document is empty")]
    #[case(
        "- a",
        "t.yaml:1: expected a mapping (a target file is a mapping with keys"
    )]
    #[case(
        "name: a\nmanifest: m",
        "t.yaml:2: unknown key `manifest`; did you mean `manifests`?"
    )]
    #[case(
        "novelty: 1\nformatVersion: 2",
        "t.yaml:2: formatVersion is 2, and this program reads 1"
    )]
    #[case("fixed: [a]", "t.yaml:1: `fixed` goes only with `extends`")]
    #[case("namespaceLabels:\n  a b: c", "t.yaml:2: `a b=c` is not")]
    #[case("name: a\ncommand:", "t.yaml:2: `command` has no value")]
    #[case(
        "standInKinds: [JobSet]",
        "t.yaml:1: standInKinds[0]: `JobSet` is not GROUP/VERSION/Kind"
    )]
    #[case("configuration: c.yaml", "t.yaml:1: `configuration` must be a mapping")]
    #[case(
        "capabilities:\n- telepathy",
        "t.yaml:2: unknown capability `telepathy`"
    )]
    #[case(
        "toleratedDefects:\n  uncounted-heads: why",
        "t.yaml:2: toleratedDefects: unknown key `uncounted-heads`; did you mean `uncounted-head`?"
    )]
    #[case(
        "toleratedDefects:\n  uncounted-head: ' '",
        "t.yaml:2: the tolerated defect `uncounted-head` needs its cause"
    )]
    fn refuses_a_wrong_file(#[case] text: &str, #[case] expected: &str) {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }

    #[rstest]
    #[case("kubernetes: all, reason: r", "needs either `step` or `invariant`")]
    #[case(
        "step: s, invariant: quota, kubernetes: all, reason: r",
        "needs either `step` or `invariant`"
    )]
    #[case("step: Then s, kubernetes: all, reason: r", "without its keyword")]
    #[case(
        "invariant: qouta, kubernetes: all, reason: r",
        "did you mean `quota`?"
    )]
    #[case("step: s, kubernetes: all, reason: ' '", "needs a `reason`")]
    #[case("step: s, reason: r", "missing field `kubernetes`")]
    #[case("step: s, kubernetes: [], reason: r", "names no Kubernetes version")]
    #[case("step: s, kubernetes: 1.30, reason: r", "`all` or a list of versions")]
    #[case(
        "step: s, kubernetes: [latest], reason: r",
        "\"latest\" is not a Kubernetes version"
    )]
    #[case(
        "step: s, kubernetes: all, reason: r, intermitent: true",
        "did you mean `intermittent`?"
    )]
    fn refuses_a_loose_expected_failure(#[case] keys: &str, #[case] expected: &str) {
        let error = parse(&format!("expectedFailures:\n- {{scenario: x, {keys}}}"))
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("t.yaml:2: ") && error.contains(expected),
            "{error}"
        );
    }
}
