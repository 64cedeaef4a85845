//! Reads the objects in a file, or in the YAML files below a folder.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{MAX_STREAM_ENTRIES, YamlError};
use crate::text::{self, TextError};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
/// The files that mark a folder as the input of a tool, and that tool.
const UNRENDERED: [(&str, &str); 4] = [
    ("kustomization.yaml", "kubectl kustomize"),
    ("kustomization.yml", "kubectl kustomize"),
    ("Kustomization", "kubectl kustomize"),
    ("Chart.yaml", "helm template"),
];

/// Why a file or folder of manifests cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum FilesError {
    /// A file cannot be read as text.
    #[error(transparent)]
    Text(#[from] TextError),
    /// A file is not valid YAML.
    #[error("{}: {source}", .path.display())]
    Yaml {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        source: YamlError,
    },
    /// The folder has no YAML files.
    #[error("there is no .yaml, .yml or .json file in {}", .0.display())]
    Empty(PathBuf),
    /// The folder is the input of Kustomize or Helm.
    #[error("{} has a {marker}, so its files are not what gets installed; give the output of `{tool}`", .folder.display())]
    Unrendered {
        /// The folder.
        folder: PathBuf,
        /// The file that shows this.
        marker: &'static str,
        /// The command that renders the folder.
        tool: &'static str,
    },
    /// The files together exceed the limits of one file.
    #[error("the files in {} are together larger than one file may be", .0.display())]
    TooLarge(PathBuf),
}

/// Reads each file's objects, in the order of the file names. The size limits of one file apply to
/// a folder as a whole.
pub fn objects_in(path: &Path) -> Result<Vec<(PathBuf, Vec<Value>)>, FilesError> {
    let mut files = Vec::new();
    if path.is_dir() {
        search(path, &mut HashSet::new(), &mut files)?;
    } else {
        files.push(path.to_owned());
    }
    if files.is_empty() {
        return Err(FilesError::Empty(path.to_owned()));
    }
    let (mut read, mut bytes, mut entries) = (Vec::new(), 0, 0);
    for file in files {
        let text = text::read(&file)?;
        let objects = super::documents(&text).map_err(|source| FilesError::Yaml {
            path: file.clone(),
            source,
        })?;
        bytes += text.len();
        entries += objects.iter().map(count_entries).sum::<usize>();
        if !read.is_empty() && (bytes > text::MAX_BYTES || entries > MAX_STREAM_ENTRIES) {
            return Err(FilesError::TooLarge(path.to_owned()));
        }
        read.push((file, objects));
    }
    Ok(read)
}

fn count_entries(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.len() + items.iter().map(count_entries).sum::<usize>(),
        Value::Object(fields) => fields.len() + fields.values().map(count_entries).sum::<usize>(),
        _ => 0,
    }
}

fn search(
    folder: &Path,
    visited: &mut HashSet<PathBuf>,
    files: &mut Vec<PathBuf>,
) -> Result<(), FilesError> {
    let unreadable = |cause| TextError::Unreadable {
        name: folder.display().to_string(),
        cause,
    };
    if !visited.insert(folder.canonicalize().map_err(unreadable)?) {
        return Ok(());
    }
    if let Some((marker, tool)) = (UNRENDERED.into_iter()).find(|(it, _)| folder.join(it).exists())
    {
        let folder = folder.to_owned();
        return Err(FilesError::Unrendered {
            folder,
            marker,
            tool,
        });
    }
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.map_err(unreadable)?;
    // Editors and archivers leave hidden files with the same extension.
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    for path in entries.iter().map(fs::DirEntry::path) {
        let extension = path.extension().unwrap_or_default();
        if path.is_dir() {
            search(&path, visited, files)?;
        } else if EXTENSIONS
            .iter()
            .any(|it| extension.eq_ignore_ascii_case(it))
        {
            files.push(path);
        }
    }
    Ok(())
}
