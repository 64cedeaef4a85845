//! Finds feature files.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use super::Source;
use crate::text::{self, TextError};

/// Why feature files cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// A file or folder cannot be read as text.
    #[error(transparent)]
    Text(#[from] TextError),
    /// A folder has no feature file.
    #[error("there is no .feature file in {}", .0.display())]
    NoFeatures(PathBuf),
}

/// Reads the named files, and the `.feature` files below the named folders. Each file is read once.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Source>, ReadError> {
    let mut sources = Vec::new();
    let mut already_read = HashSet::new();
    for path in &paths
        .iter()
        .flat_map(|path| listed(path))
        .collect::<Vec<_>>()
    {
        let mut files = Vec::new();
        if path.is_dir() {
            search(path, &mut HashSet::new(), &mut files)?;
        } else {
            files.push(path.clone());
        }
        if files.is_empty() {
            return Err(ReadError::NoFeatures(path.clone()));
        }
        for file in files {
            if already_read.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
                sources.push(Source {
                    text: text::read(&file)?,
                    path: file.display().to_string(),
                });
            }
        }
    }
    Ok(sources)
}

/// Splits a list of paths at its colons, since an environment variable has no other way to name
/// several. A path that exists is not split.
fn listed(path: &Path) -> Vec<PathBuf> {
    let parts: Vec<_> = std::env::split_paths(path).collect();
    match !path.exists() && parts.iter().any(|part| part.exists()) {
        true => parts,
        false => vec![path.to_owned()],
    }
}

fn search(
    folder: &Path,
    visited: &mut HashSet<PathBuf>,
    files: &mut Vec<PathBuf>,
) -> Result<(), TextError> {
    let unreadable = |cause| TextError::Unreadable {
        name: folder.display().to_string(),
        cause,
    };
    if !visited.insert(folder.canonicalize().map_err(unreadable)?) {
        return Ok(());
    }
    let list = || {
        fs::read_dir(folder)?
            .map(|entry| Ok(entry?.path()))
            .collect::<io::Result<Vec<_>>>()
    };
    let mut entries = list().map_err(unreadable)?;
    entries.sort();
    // Editors and archivers leave hidden files with the same extension.
    entries.retain(|path| {
        !path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    });
    for path in entries {
        if path.is_dir() {
            search(&path, visited, files)?;
        } else if path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("feature"))
        {
            files.push(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_feature_below_a_folder_once_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        fs::create_dir(root.join("a")).unwrap();
        std::os::unix::fs::symlink(root, root.join("a/loop")).unwrap();
        for name in ["b.feature", "a/c.FEATURE", "._b.feature", "notes.txt"] {
            fs::write(root.join(name), format!("\u{feff}{name}\r\n")).unwrap();
        }
        let sources = read(&[root.to_owned(), root.join("a/../b.feature")]).unwrap();
        let texts: Vec<_> = sources.iter().map(|source| source.text.as_str()).collect();
        assert_eq!(texts, ["a/c.FEATURE\n", "b.feature\n"]);
    }

    #[test]
    fn refuses_an_empty_folder_and_a_missing_file() {
        let folder = tempfile::tempdir().unwrap();
        assert!(matches!(
            read(&[folder.path().to_owned()]),
            Err(ReadError::NoFeatures(_))
        ));
        let error = read(&[folder.path().join("x.feature")])
            .unwrap_err()
            .to_string();
        assert!(error.contains("x.feature: No such file"), "{error}");
    }
}
