//! Describes a run for its report: what was tested, with which suite, and how to repeat it.

use std::{collections::BTreeMap, path::PathBuf};

use serde_json::{Map, Value, json};

use super::{Bundle, Options};
use crate::{
    backend::BackendName,
    implementation::Target,
    outcome::{Requirement, RunInfo, SuiteInfo},
    suite::Source,
    util::version::VersionSpec,
};

pub fn describe(options: &Options, target: &Target, suite: SuiteInfo) -> RunInfo {
    let selection = &options.selection;
    let filters = [
        (!options.features.is_empty(), "feature files"),
        (selection.tags.is_some(), "--tags"),
        (selection.name.is_some(), "--name"),
    ];
    RunInfo {
        target: target.name.clone(),
        target_version: target.version.clone(),
        tolerated_defects: (target.tolerated_defects.iter())
            .map(|(defect, cause)| (defect.name().to_owned(), cause.trim().to_owned()))
            .collect(),
        target_options: target_options(options),
        has_faults: !options.faults.is_empty(),
        overrides: target.overrides(),
        suite,
        command: std::env::args_os()
            .map(|word| word.to_string_lossy().into_owned())
            .collect(),
        requested_profiles: selection
            .profile
            .iter()
            .map(|profile| profile.name.to_owned())
            .collect(),
        require: options.require,
        filters: filters
            .into_iter()
            .filter(|(is_given, _)| *is_given)
            .map(|(_, filter)| filter.to_owned())
            .collect(),
        ..RunInfo::default()
    }
}

/// The options that chose the target, under the keys that a target file has for them.
fn target_options(options: &Options) -> Map<String, Value> {
    let path = |path: &Option<PathBuf>| json!(path.as_ref().map(|it| it.display().to_string()));
    let labels = BTreeMap::from_iter(options.namespace_label.clone());
    let all = [
        ("extends", path(&options.target)),
        ("manifests", path(&options.manifests)),
        (
            "helm",
            serde_json::to_value(&options.helm).unwrap_or_default(),
        ),
        ("command", path(&options.command)),
        ("image", json!(options.image)),
        ("namespaceLabels", json!(labels)),
        ("upgradeFrom", path(&options.upgrade_from)),
    ];
    let given = all
        .into_iter()
        .filter(|(_, it)| !it.is_null() && *it != json!({}));
    given.map(|(key, value)| (key.to_owned(), value)).collect()
}

/// Identifies the suite. The digest covers the text of the scenarios and CRDs, but not their paths.
pub fn suite(sources: &[Source], bundle: &Bundle) -> SuiteInfo {
    let files = sources.iter().chain(bundle.crd_files());
    let mut texts: Vec<_> = files
        .map(|file| crate::text::normalise(&file.text))
        .collect();
    texts.sort();
    SuiteInfo {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        digest: crate::util::digest(texts),
    }
}

/// Returns a shell command with every option that affects the verdict, whether it was given as a
/// flag or as an environment variable.
pub fn repeat_command(
    subcommand: &[String],
    options: &Options,
    versions: &[VersionSpec],
) -> String {
    let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
    let list = |values: Vec<String>| Some(values.join(",")).filter(|list| !list.is_empty());
    let (selection, existing) = (&options.selection, &options.existing);
    let chosen = versions
        .iter()
        .filter(|_| options.backend != BackendName::Existing);
    let flags = [
        (
            "backend",
            Some(options.backend)
                .filter(|backend| *backend != BackendName::Process)
                .map(|backend| backend.to_string()),
        ),
        ("kubeconfig", path(&existing.kubeconfig)),
        ("context", existing.context.clone()),
        (
            "kubernetes",
            list(chosen.map(ToString::to_string).collect()),
        ),
        ("kubernetes-dir", path(&options.programs.kubernetes_dir)),
        ("target", path(&options.target)),
        ("manifests", path(&options.manifests)),
        ("helm-release", options.helm.release.clone()),
        ("helm-namespace", options.helm.namespace.clone()),
        (
            "helm-values",
            list(
                options
                    .helm
                    .values
                    .iter()
                    .map(|it| it.display().to_string())
                    .collect(),
            ),
        ),
        (
            "namespace-label",
            list(
                options
                    .namespace_label
                    .iter()
                    .map(|(key, value)| format!("{key}={value}"))
                    .collect(),
            ),
        ),
        ("command", path(&options.command)),
        ("image", options.image.clone()),
        (
            "node-image",
            list(options.node_image.iter().map(ToString::to_string).collect()),
        ),
        ("pod-image", options.pod_image.clone()),
        ("config", path(&options.config)),
        ("upgrade-from", path(&options.upgrade_from)),
        (
            "profile",
            list(
                selection
                    .profile
                    .iter()
                    .map(|profile| profile.name.to_owned())
                    .collect(),
            ),
        ),
        (
            "require",
            options
                .require
                .map(|Requirement::Conformant| "conformant".to_owned()),
        ),
        (
            "tags",
            selection.tags.as_ref().map(|tags| tags.as_str().to_owned()),
        ),
        ("name", selection.name.as_ref().map(ToString::to_string)),
        (
            "repeat",
            (options.repeat > 1).then(|| options.repeat.to_string()),
        ),
        (
            "faults",
            list(options.faults.iter().map(ToString::to_string).collect()),
        ),
        ("seed", options.seed.map(|seed| seed.to_string())),
        (
            "timeout-scale",
            (options.timeout_scale != 1.0).then(|| options.timeout_scale.to_string()),
        ),
    ];
    let mut words = [&["kueue-conformance".to_owned()], subcommand].concat();
    for (flag, value) in flags {
        match value {
            Some(value) if value.starts_with('-') => words.push(format!("--{flag}={value}")),
            Some(value) => words.extend([format!("--{flag}"), value]),
            None => {}
        }
    }
    words.extend(
        options
            .features
            .iter()
            .map(|file| file.display().to_string()),
    );
    // Quoting fails only on a NUL byte, which no argument or variable can contain.
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;

    const WITHOUT_EFFECT_ON_VERDICT: [&str; 11] = [
        "pause-on-failure",
        "github-server",
        "out",
        "keep",
        "lanes",
        "yes",
        "shard",
        "cache-dir",
        "conda-channel",
        "release-server",
        "help",
    ];

    #[test]
    fn the_command_keeps_every_option_that_bears_on_the_verdict() {
        let lines = [
            "--backend kind --kubernetes 1.30 --target t.yaml --manifests 'my manifests.yaml' --helm-release acme --helm-namespace q --helm-values 'a.yaml,b.yaml' --namespace-label 'a=b,c=d' --image a/b:1 --node-image '1.30.3=mine:1' --pod-image sh:1 --config c.yaml --upgrade-from old.yaml --profile 'core,upgrades' --require conformant --repeat 3 --timeout-scale 2.5",
            "--backend existing --kubeconfig k --context c --tags '@a and not @b' '--name=-x$' a.feature b",
            "--kubernetes 1.30 --kubernetes-dir bin --command ./manager --faults 'lag,lost-answer' --seed 7",
        ];
        for line in lines {
            let given = shlex::split(&format!("run {line}")).unwrap();
            let repeated = repeat_command(
                &given[..1],
                &Options::parse_from(&given),
                &["1.30".parse().unwrap()],
            );
            assert_eq!(shlex::split(&repeated).unwrap()[1..], given);
        }
        let command = Options::command();
        let flags = command.get_arguments().filter_map(clap::Arg::get_long);
        let is_covered = |flag: &&str| {
            WITHOUT_EFFECT_ON_VERDICT.contains(flag)
                || lines.concat().contains(&format!("--{flag}"))
        };
        assert_eq!(
            flags.filter(|flag| !is_covered(flag)).collect::<Vec<_>>(),
            [""; 0]
        );
    }

    #[test]
    fn the_digest_follows_the_texts_and_nothing_else() {
        let digest = |files: &[(&str, &str)]| {
            let source = |(path, text): &(&str, &str)| Source {
                path: (*path).to_owned(),
                text: (*text).to_owned(),
            };
            suite(
                &files.iter().map(source).collect::<Vec<_>>(),
                &Bundle::default(),
            )
            .digest
        };
        let plain = digest(&[("a", "one\n"), ("b", "two\n")]);
        assert_eq!(plain, digest(&[("x", "two\r\n"), ("y", "one\n")]));
        assert_ne!(plain, digest(&[("a", "one\n"), ("b", "tw0\n")]));
        assert_ne!(plain, digest(&[("a", "one\ntwo\n")]));
    }
}
