//! The options of `run`. Each has an environment variable, so that it can be set under `cargo
//! test`.

use std::{num::NonZero, path::PathBuf};

use super::{FaultKind, Shard};
use crate::{
    backend::{BackendName, ExistingOptions, NodeImage},
    binaries::ProgramOptions,
    outcome::Requirement,
    suite::Selection,
    text,
    util::yaml::Helm,
};

pub(super) const OUT_VARIABLE: &str = "KUEUE_CONFORMANCE_OUT";
pub(super) const DEFAULT_OUT: &str = "reports";

/// The options of a run.
#[derive(Clone, Debug, clap::Parser)]
pub struct Options {
    /// Feature files and folders [default: the built-in suite]
    #[arg(
        value_name = "FEATURE",
        env = "KUEUE_CONFORMANCE_FEATURES",
        conflicts_with = "profile"
    )]
    pub features: Vec<PathBuf>,

    /// Where clusters come from
    #[arg(long, value_enum, env = "KUEUE_CONFORMANCE_BACKEND", default_value_t)]
    pub backend: BackendName,

    /// How to reach an existing cluster.
    #[command(flatten)]
    pub existing: ExistingOptions,

    /// Kubernetes versions, such as 1.29,1.34 or all [default: the newest pinned]
    #[arg(long, value_name = "VERSIONS", env = "KUEUE_CONFORMANCE_KUBERNETES")]
    pub kubernetes: Vec<String>,

    /// A target file, or the name of a built-in one such as kueue-v0.19 [default: the reference controller]
    #[arg(long, value_name = "FILE", env = "KUEUE_CONFORMANCE_TARGET")]
    pub target: Option<PathBuf>,

    /// The implementation's released manifests: a file, a folder, a kustomization or a Helm chart
    #[arg(long, value_name = "PATH", env = "KUEUE_CONFORMANCE_MANIFESTS")]
    pub manifests: Option<PathBuf>,

    /// How a chart is rendered.
    #[command(flatten)]
    pub helm: Helm,

    /// Put this label on every namespace that the harness makes
    #[arg(long, value_name = "KEY=VALUE", env = "KUEUE_CONFORMANCE_NAMESPACE_LABEL", value_delimiter = ',', value_parser = text::label)]
    pub namespace_label: Vec<(String, String)>,

    /// The implementation's manager program
    #[arg(long, value_name = "PATH", env = "KUEUE_CONFORMANCE_COMMAND")]
    pub command: Option<PathBuf>,

    /// The implementation's manager as a container image
    #[arg(long, value_name = "REF", env = "KUEUE_CONFORMANCE_IMAGE", conflicts_with = "command", value_parser = text::image)]
    pub image: Option<String>,

    /// A kind node image to use instead of the published one. Give the version if the tag does not
    /// show it
    #[arg(
        long,
        value_name = "[VERSION=]REF",
        env = "KUEUE_CONFORMANCE_NODE_IMAGE",
        value_delimiter = ','
    )]
    pub node_image: Vec<NodeImage>,

    /// The image of real containers on kind, which needs a shell [default: busybox:1.37]
    #[arg(long, value_name = "REF", env = "KUEUE_CONFORMANCE_POD_IMAGE", value_parser = text::image)]
    pub pod_image: Option<String>,

    /// A Configuration to use instead of the one in the manifests
    #[arg(long, value_name = "FILE", env = "KUEUE_CONFORMANCE_CONFIG")]
    pub config: Option<PathBuf>,

    /// The target file of the older release, for scenarios that upgrade the implementation
    #[arg(long, value_name = "FILE", env = "KUEUE_CONFORMANCE_UPGRADE_FROM")]
    pub upgrade_from: Option<PathBuf>,

    /// Which scenarios to run.
    #[command(flatten)]
    pub selection: Selection,

    /// Exit with status 1 unless every selected profile has this standing
    #[arg(
        long,
        value_enum,
        value_name = "STANDING",
        env = "KUEUE_CONFORMANCE_REQUIRE"
    )]
    pub require: Option<Requirement>,

    /// Run only part I of N, which `report` merges with the others
    #[arg(long, value_name = "I/N", env = "KUEUE_CONFORMANCE_SHARD")]
    pub shard: Option<Shard>,

    /// The folder for junit.xml, report.json, report.html and evidence
    #[arg(
        long,
        value_name = "DIR",
        env = OUT_VARIABLE,
        default_value = DEFAULT_OUT
    )]
    pub out: PathBuf,

    /// Run each scenario this many times
    #[arg(long, value_name = "N", env = "KUEUE_CONFORMANCE_REPEAT", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub repeat: u32,

    /// Inject these kinds of fault into the manager's own requests
    #[arg(
        long,
        value_enum,
        value_name = "KINDS",
        env = "KUEUE_CONFORMANCE_FAULTS",
        value_delimiter = ','
    )]
    pub faults: Vec<FaultKind>,

    /// The same seed gives the same faults and plans [default: a random one]
    #[arg(long, value_name = "N", env = "KUEUE_CONFORMANCE_SEED")]
    pub seed: Option<u64>,

    /// Multiply every deadline by this, for a slow machine
    #[arg(long, value_name = "X", env = "KUEUE_CONFORMANCE_TIMEOUT_SCALE", default_value_t = 1.0, value_parser = scale)]
    pub timeout_scale: f64,

    /// How many scenarios that need a cluster to themselves run at once [default: by cores and memory]
    #[arg(long, value_name = "N", env = "KUEUE_CONFORMANCE_LANES")]
    pub lanes: Option<NonZero<usize>>,

    /// Keep the evidence of passing scenarios too, and kind clusters
    #[arg(long, env = "KUEUE_CONFORMANCE_KEEP", value_parser = clap::builder::BoolishValueParser::new())]
    pub keep: bool,

    /// At a failure, keep the cluster and the scenario's objects until Enter is pressed
    #[arg(long, env = "KUEUE_CONFORMANCE_PAUSE_ON_FAILURE", value_parser = clap::builder::BoolishValueParser::new())]
    pub pause_on_failure: bool,

    /// Where the Kubernetes programs come from.
    #[command(flatten)]
    pub programs: ProgramOptions,
}

impl Options {
    /// The seed. If none was given, one is drawn and kept for the command that repeats the run.
    pub(crate) fn choose_seed(&mut self) -> u64 {
        *self
            .seed
            .get_or_insert_with(|| rand::random::<u32>().into())
    }

    /// Returns the first given option that does not apply to generated scenarios.
    pub(super) fn scenario_option(&self) -> Option<&'static str> {
        let selection = &self.selection;
        let given = [
            ("--features", !self.features.is_empty()),
            ("--profile", !selection.profile.is_empty()),
            ("--tags", selection.tags.is_some()),
            ("--name", selection.name.is_some()),
            ("--require", self.require.is_some()),
            ("--shard", self.shard.is_some()),
            ("--repeat", self.repeat > 1),
            ("--backend existing", self.backend == BackendName::Existing),
        ];
        let found = given.into_iter().find(|(_, is_given)| *is_given);
        found.map(|(option, _)| option)
    }
}

/// Hides the options that do not apply to a subcommand which generates its own scenarios and starts
/// its own clusters.
pub fn without_scenario_options(option: clap::Arg) -> clap::Arg {
    match option.get_id().as_str() {
        "features" => option.long("features").hide(true).env(None),
        "profile" | "tags" | "name" | "require" | "shard" | "repeat" | "kubeconfig" | "context"
        | "yes" => option.hide(true).env(None),
        _ => option,
    }
}

fn scale(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|scale| (0.01..=1000.0).contains(scale))
        .ok_or("expected a number from 0.01 to 1000")
}
