//! Renders a kustomization or a Helm chart, with the user's own `kubectl` or `helm`.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde::{Deserialize, Serialize};

use super::FilesError;
use crate::text;

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const CHART: &str = "Chart.yaml";

/// How a Helm chart is rendered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[command(about = None, long_about = None)]
pub struct Helm {
    /// The release name, if the manifests are a Helm chart [default: kueue]
    #[arg(
        id = "helm_release",
        long = "helm-release",
        value_name = "NAME",
        env = "KUEUE_CONFORMANCE_HELM_RELEASE"
    )]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,

    /// The namespace of that release [default: kueue-system]
    #[arg(
        id = "helm_namespace",
        long = "helm-namespace",
        value_name = "NAME",
        env = "KUEUE_CONFORMANCE_HELM_NAMESPACE"
    )]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,

    /// Files of values for that release
    #[arg(
        id = "helm_values",
        long = "helm-values",
        value_name = "FILES",
        env = "KUEUE_CONFORMANCE_HELM_VALUES",
        value_delimiter = ','
    )]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<PathBuf>,
}

impl Helm {
    /// These settings over earlier ones. The files of values add up, as they do in Helm.
    pub(crate) fn over(self, earlier: Self) -> Self {
        Self {
            release: self.release.or(earlier.release),
            namespace: self.namespace.or(earlier.namespace),
            values: [earlier.values, self.values].concat(),
        }
    }
}

/// The input of a tool, which has to be rendered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source {
    Kustomization,
    Chart,
}

impl Source {
    /// What a path is the source of, with the path to give to the tool.
    pub fn of(path: &Path) -> Option<(Self, &Path)> {
        let is_named = |name: &&str| path.file_name().is_some_and(|it| it == *name);
        let parent = path.parent().filter(|it| *it != Path::new(""));
        let folder = match KUSTOMIZATIONS.iter().chain([&CHART]).any(is_named) {
            true => parent.unwrap_or(Path::new(".")),
            false => path,
        };
        if KUSTOMIZATIONS.iter().any(|it| folder.join(it).is_file()) {
            return Some((Self::Kustomization, folder));
        }
        let is_packaged = path.extension().is_some_and(|it| it == "tgz");
        (is_packaged || folder.join(CHART).is_file()).then_some((Self::Chart, folder))
    }

    pub fn render(self, path: &Path, helm: &Helm) -> Result<String, FilesError> {
        // Helm would take a relative path such as `charts/kueue` for a chart in a repository.
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let tool = if self == Self::Chart {
            "helm"
        } else {
            "kubectl"
        };
        let mut command = Command::new(tool);
        match self {
            Self::Kustomization => command.arg("kustomize").arg(absolute),
            Self::Chart => {
                command.args(["template", "--include-crds", "--skip-tests", "--namespace"]);
                command.arg(helm.namespace.as_deref().unwrap_or("kueue-system"));
                for file in &helm.values {
                    command.arg("--values").arg(file);
                }
                command
                    .args(["--", helm.release.as_deref().unwrap_or("kueue")])
                    .arg(absolute)
            }
        };
        let failed = |problem: String| FilesError::Render {
            path: path.to_owned(),
            tool,
            problem,
        };
        let output = command.stdin(Stdio::null()).output();
        let output =
            output.map_err(|error| failed(format!("it cannot be run from PATH: {error}")))?;
        if !output.status.success() {
            return Err(failed(
                String::from_utf8_lossy(&output.stderr).trim().to_owned(),
            ));
        }
        if output.stdout.len() > text::MAX_BYTES {
            return Err(FilesError::TooLarge(path.to_owned()));
        }
        String::from_utf8(output.stdout).map_err(|error| failed(error.to_string()))
    }
}
