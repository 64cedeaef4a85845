//! The implementation under test: what it is, and how it is installed and run.

mod configuration;
pub mod expected;
pub mod file;
mod manager;
mod manifests;

use std::{
    collections::BTreeSet,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

pub use configuration::overlay;
use file::{ExpectedFailure, TargetFile};
pub use manager::Manager;
use manifests::{Manifests, ManifestsError};

use crate::{capability, text};

pub struct Target {
    pub name: String,
    pub capabilities: BTreeSet<String>,
    pub expected_failures: Vec<ExpectedFailure>,
    command: PathBuf,
    arguments: Vec<String>,
    wait_for_ready: bool,
    manifests: Manifests,
    configuration: Value,
}

#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error("target {name} has no {missing}: give --{missing}, or `{missing}` in its target file")]
    Incomplete { name: String, missing: &'static str },
    #[error("the manager program {} does not exist", .0.display())]
    NoProgram(PathBuf),
    #[error("the manager program {} is not an executable file", .0.display())]
    NotExecutable(PathBuf),
    #[error("the reference controller did not print its manifests: {0}")]
    Reference(String),
    #[error("{origin}: {source}")]
    Manifests {
        origin: String,
        source: ManifestsError,
    },
    #[error("{}: not a Configuration: {problem}", path.display())]
    Configuration { path: PathBuf, problem: String },
    #[error(transparent)]
    Text(#[from] text::TextError),
}

impl Target {
    /// A file that names neither manifests nor a program describes the reference controller, if
    /// `reference` is given. `configuration` replaces the one in the manifests.
    pub fn assemble(
        mut file: TargetFile,
        configuration: Option<&Path>,
        reference: Option<&Path>,
    ) -> Result<Self, TargetError> {
        let program_name = file
            .command
            .as_deref()
            .and_then(Path::file_name)
            .map(|name| name.to_string_lossy().into_owned());
        let name = file
            .name
            .take()
            .or(program_name)
            .unwrap_or_else(|| "unnamed".to_owned());
        let (command, origin, manifests) = match (file.command, file.manifests, reference) {
            (Some(command), Some(path), _) => (
                locate(&command)?,
                path.display().to_string(),
                text::read(&path)?,
            ),
            (None, None, Some(program)) => {
                file.arguments.insert(0, "controller".to_owned());
                file.capabilities.get_or_insert_with(capability::all);
                overlay(
                    &mut file.configuration,
                    &serde_json::json!({"internalCertManagement": {"enable": false}}),
                );
                (
                    locate(program)?,
                    name.clone(),
                    reference_manifests(program)?,
                )
            }
            (None, ..) => {
                return Err(TargetError::Incomplete {
                    name,
                    missing: "command",
                });
            }
            (_, None, _) => {
                return Err(TargetError::Incomplete {
                    name,
                    missing: "manifests",
                });
            }
        };
        let manifests = Manifests::parse(&manifests)
            .map_err(|source| TargetError::Manifests { origin, source })?;
        let mut configuration = match configuration {
            Some(path) => configuration::read(path)?,
            None => manifests.configuration.clone(),
        };
        overlay(&mut configuration, &file.configuration);
        Ok(Self {
            capabilities: file.capabilities.unwrap_or_else(capability::assumed),
            expected_failures: file.expected_failures,
            arguments: file.arguments,
            wait_for_ready: file.wait_for_ready,
            name,
            command,
            manifests,
            configuration,
        })
    }
}

/// The absolute path of a program. A bare name is looked for on `PATH`, as a shell would.
fn locate(program: &Path) -> Result<PathBuf, TargetError> {
    let search_path = std::env::var_os("PATH")
        .filter(|_| program.components().count() == 1)
        .unwrap_or_default();
    let candidates = std::env::split_paths(&search_path)
        .map(|folder| folder.join(program))
        .chain([program.to_owned()]);
    let found = candidates
        .filter(|path| path.exists())
        .find_map(|path| std::path::absolute(path).ok());
    let path = found.ok_or_else(|| TargetError::NoProgram(program.to_owned()))?;
    match path.metadata() {
        Ok(file) if file.is_file() && file.permissions().mode() & 0o111 != 0 => Ok(path),
        _ => Err(TargetError::NotExecutable(path)),
    }
}

fn reference_manifests(program: &Path) -> Result<String, TargetError> {
    match Command::new(program).arg("manifests").output() {
        Ok(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        }
        Ok(output) => Err(TargetError::Reference(
            String::from_utf8_lossy(&output.stderr).into_owned(),
        )),
        Err(error) => Err(TargetError::Reference(error.to_string())),
    }
}
