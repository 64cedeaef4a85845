//! Reads the objects in a file, a kustomization, a chart, or the YAML files below a folder.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{Helm, MAX_STREAM_ENTRIES, YamlError, render::Source};
use crate::text::{self, TextError};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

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
    /// A folder further down is the input of Kustomize or Helm.
    #[error("{} is a kustomization or chart, so its files are not what gets installed; name it by itself to have it rendered", .0.display())]
    Unrendered(PathBuf),
    /// Kustomize or Helm failed.
    #[error("cannot render {} with `{tool}`: {problem}", .path.display())]
    Render {
        /// The kustomization or chart.
        path: PathBuf,
        /// The program.
        tool: &'static str,
        /// What it said.
        problem: String,
    },
    /// Helm's settings were given for something else.
    #[error("{} is no Helm chart, so it takes no release name, namespace or values", .0.display())]
    NoChart(PathBuf),
    /// A document is no object that could be applied.
    #[error("{}: a document has no {missing}", .path.display())]
    NoObject {
        /// The file.
        path: PathBuf,
        /// The field.
        missing: &'static str,
    },
    /// The files hold only comments or empty documents.
    #[error("there is no object in {}", .0.display())]
    NoObjects(PathBuf),
    /// The files together exceed the limits of one file.
    #[error("the files in {} are together larger than one file may be", .0.display())]
    TooLarge(PathBuf),
}

/// What a path holds.
#[derive(Default)]
pub struct Files {
    /// Each file's objects, in the order of the file names.
    pub read: Vec<(PathBuf, Vec<Value>)>,
    /// The kustomizations and charts further down. Which of them are installed is not known.
    pub unrendered: Vec<PathBuf>,
}

impl Files {
    /// The size limits of one file apply to a folder as a whole.
    pub fn read(path: &Path, helm: &Helm) -> Result<Self, FilesError> {
        let (mut found, mut files, source) = (Self::default(), Vec::new(), Source::of(path));
        if *helm != Helm::default() && !matches!(source, Some((Source::Chart, _))) {
            return Err(FilesError::NoChart(path.to_owned()));
        }
        match source.is_none() && path.is_dir() {
            true => search(path, &mut HashSet::new(), &mut files, &mut found.unrendered)?,
            false => files.push(path.to_owned()),
        }
        if files.is_empty() && found.unrendered.is_empty() {
            return Err(FilesError::Empty(path.to_owned()));
        }
        let (mut bytes, mut entries) = (0, 0);
        for file in files {
            let text = match source {
                Some((source, path)) => source.render(path, helm)?,
                None => text::read(&file)?,
            };
            let objects = super::documents(&text).map_err(|source| FilesError::Yaml {
                path: file.clone(),
                source,
            })?;
            bytes += text.len();
            entries += objects.iter().map(count_entries).sum::<usize>();
            if !found.read.is_empty() && (bytes > text::MAX_BYTES || entries > MAX_STREAM_ENTRIES) {
                return Err(FilesError::TooLarge(path.to_owned()));
            }
            found.read.push((file, objects));
        }
        Ok(found)
    }
}

/// Reads each file's objects, and fails if any would be left out.
pub fn objects_in(path: &Path, helm: &Helm) -> Result<Vec<(PathBuf, Vec<Value>)>, FilesError> {
    let Files { read, unrendered } = Files::read(path, helm)?;
    let first = unrendered.into_iter().next();
    first.map_or(Ok(read), |folder| Err(FilesError::Unrendered(folder)))
}

/// Reads objects to apply. There must be some, and each needs a kind, a version and a name.
pub fn kubernetes_objects_in(path: &Path) -> Result<Vec<Value>, FilesError> {
    documents_in(path, |_| false)
}

/// Like [`kubernetes_objects_in`], but a document that `is_settings` needs no name.
pub fn documents_in(
    path: &Path,
    is_settings: fn(&Value) -> bool,
) -> Result<Vec<Value>, FilesError> {
    let mut all = Vec::new();
    for (path, objects) in objects_in(path, &Helm::default())? {
        for object in objects.iter().filter(|it| !is_settings(it)) {
            let metadata = &object["metadata"];
            let name = metadata.get("name").unwrap_or(&metadata["generateName"]);
            let fields = [
                ("kind", &object["kind"]),
                ("apiVersion", &object["apiVersion"]),
                ("metadata.name", name),
            ];
            if let Some((missing, _)) = fields
                .iter()
                .find(|(_, it)| it.as_str().is_none_or(str::is_empty))
            {
                return Err(FilesError::NoObject { path, missing });
            }
        }
        all.extend(objects);
    }
    match all.is_empty() {
        true => Err(FilesError::NoObjects(path.to_owned())),
        false => Ok(all),
    }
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
    unrendered: &mut Vec<PathBuf>,
) -> Result<(), FilesError> {
    let unreadable = |cause| TextError::Unreadable {
        name: folder.display().to_string(),
        cause,
    };
    if !visited.insert(folder.canonicalize().map_err(unreadable)?) {
        return Ok(());
    }
    if Source::of(folder).is_some() {
        unrendered.push(folder.to_owned());
        return Ok(());
    }
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.map_err(unreadable)?;
    // Editors and archivers leave hidden files with the same extension.
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    for path in entries.iter().map(fs::DirEntry::path) {
        let extension = path.extension().unwrap_or_default();
        if path.is_dir() {
            search(&path, visited, files, unrendered)?;
        } else if EXTENSIONS
            .iter()
            .any(|it| extension.eq_ignore_ascii_case(it))
        {
            files.push(path);
        }
    }
    Ok(())
}
