//! Tracks the files that this program wrote by their checksums, so that it never overwrites or
//! removes the user's.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use crate::text;

/// The list of checksums, in the format of `sha256sum`. A file gets a new line each time it is
/// written.
pub(crate) const LIST: &str = ".kueue-conformance.sha256";
const TEMPORARY: &str = ".kueue-conformance.draft";
/// How much of a file is read to recognise it.
const HEAD_BYTES: u64 = 64 << 10;

/// The program's files below one folder. Any other file, and any file that was edited, is never
/// replaced or removed.
pub(crate) struct OwnFiles {
    root: PathBuf,
    /// Recognises a file that is not in the list. A copy of a folder often lacks hidden files, and
    /// so the list.
    looks_own: fn(root: &Path, relative: &Path) -> bool,
}

type Sums = HashMap<String, Vec<String>>;

impl OwnFiles {
    pub fn new(root: PathBuf, looks_own: fn(&Path, &Path) -> bool) -> Self {
        Self { root, looks_own }
    }

    /// Fails if a file of the user's has this name.
    pub fn check(&self, relative: &Path) -> io::Result<()> {
        let path = self.root.join(relative);
        match path.symlink_metadata().is_ok() && !self.is_own(relative, &self.sums()) {
            true => Err(not_own(&path)),
            false => Ok(()),
        }
    }

    /// Writes `content` without its credentials.
    pub fn write(&self, relative: &Path, content: &str) -> io::Result<()> {
        self.check(relative)?;
        let content = match relative.extension().and_then(|ending| ending.to_str()) {
            Some("jsonl") => text::json_without_credentials(content),
            _ => text::without_credentials(content),
        };
        let path = self.root.join(relative);
        fs::create_dir_all(path.parent().unwrap_or(&self.root))?;
        // The checksum is written first, so that a kill at any moment leaves no file that looks
        // like the user's.
        let entry = format!("{}  {}\n", sum(content.as_bytes()), name(relative));
        let mut list = (File::options().create(true).append(true)).open(self.root.join(LIST))?;
        list.write_all(entry.as_bytes())?;
        let draft = self.root.join(TEMPORARY);
        write_temporary(&draft, content.as_bytes())?;
        fs::rename(draft, path)
    }

    /// Removes the program's files at or below `relative`, and the folders that this leaves empty.
    pub fn remove(&self, relative: &Path) -> io::Result<()> {
        let (files, sums) = (self.files(relative)?, self.sums());
        let own: Vec<_> = files.iter().filter(|it| self.is_own(it, &sums)).collect();
        own.into_iter().try_for_each(|file| self.discard(file))
    }

    /// Removes the whole folder, or nothing if it has a file of the user's.
    pub fn remove_all(&self) -> io::Result<()> {
        if self.root.symlink_metadata().is_ok_and(|it| !it.is_dir()) {
            return Err(not_own(&self.root));
        }
        let (mut files, sums) = (self.files(Path::new(""))?, self.sums());
        let is_bookkeeping = |file: &Path| {
            (file == Path::new(LIST) || file == Path::new(TEMPORARY))
                && is_file(&self.root.join(file))
        };
        let is_foreign = |file: &&PathBuf| !is_bookkeeping(file) && !self.is_own(file, &sums);
        if let Some(file) = files.iter().find(is_foreign) {
            return Err(not_own(&self.root.join(file)));
        }
        // The list is removed last, so that the next run can finish an interrupted removal.
        files.sort_by_key(|file| is_bookkeeping(file));
        files.iter().try_for_each(|file| self.discard(file))?;
        if !files.is_empty() {
            fs::remove_dir(&self.root).ok();
        }
        Ok(())
    }

    fn discard(&self, relative: &Path) -> io::Result<()> {
        fs::remove_file(self.root.join(relative))?;
        let folders = relative.ancestors().skip(1);
        for folder in folders.take_while(|folder| *folder != Path::new("")) {
            // This fails for a folder that is not empty.
            fs::remove_dir(self.root.join(folder)).ok();
        }
        Ok(())
    }

    /// Everything at or below `relative` that is not a folder. Links are not followed.
    fn files(&self, relative: &Path) -> io::Result<Vec<PathBuf>> {
        let (mut pending, mut files) = (vec![relative.to_owned()], Vec::new());
        while let Some(relative) = pending.pop() {
            let path = self.root.join(&relative);
            match path.symlink_metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
                Ok(found) if !found.is_dir() => files.push(relative),
                Ok(_) => {
                    for entry in fs::read_dir(path)? {
                        pending.push(relative.join(entry?.file_name()));
                    }
                }
            }
        }
        files.sort();
        Ok(files)
    }

    fn sums(&self) -> Sums {
        let list = fs::read_to_string(self.root.join(LIST)).unwrap_or_default();
        let mut sums = Sums::new();
        for (sum, name) in list.lines().filter_map(|line| line.split_once("  ")) {
            let of_name = sums.entry(name.to_owned()).or_default();
            of_name.push(sum.to_owned());
        }
        sums
    }

    fn is_own(&self, relative: &Path, sums: &Sums) -> bool {
        let path = self.root.join(relative);
        is_file(&path)
            && match sums.get(&name(relative)) {
                Some(sums) => fs::read(path).is_ok_and(|content| sums.contains(&sum(&content))),
                None => (self.looks_own)(&self.root, relative),
            }
    }
}

fn sum(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

fn name(relative: &Path) -> String {
    relative.to_string_lossy().escape_debug().to_string()
}

fn is_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file())
}

/// Whether this is a regular file, not a link, and has all these strings near its start.
pub(crate) fn has_marks(path: &Path, marks: &[&str]) -> bool {
    let mut head = Vec::new();
    let mut read = || File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head);
    if !is_file(path) || read().is_err() {
        return false;
    }
    let head = String::from_utf8_lossy(&head);
    marks.iter().all(|mark| head.contains(mark))
}

/// Writes a temporary file for a later rename. An existing link at that path is not followed.
pub(crate) fn write_temporary(draft: &Path, content: &[u8]) -> io::Result<()> {
    fs::remove_file(draft).ok();
    File::create_new(draft)?
        .write_all(content)
        .inspect_err(|_| _ = fs::remove_file(draft))
}

pub(crate) fn not_own(path: &Path) -> io::Error {
    let problem = format!(
        "{} is not as this program wrote it, and would be lost; move it, or give another --out",
        path.display()
    );
    io::Error::new(io::ErrorKind::AlreadyExists, problem)
}
