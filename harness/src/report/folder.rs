//! A report folder on disk, which only one run may use at a time.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use super::{
    HTML_FILE, JSON_FILE, JUNIT_FILE, REHEARSAL_FEATURE, REHEARSAL_SUMMARY, Report, ReportError,
};
use crate::evidence::{
    self,
    own_files::{OwnFiles, has_marks, not_own, write_temporary},
};

struct Format {
    file: &'static str,
    /// Strings that distinguish this program's file from a user's file with the same name.
    markers: &'static [&'static str],
    render: fn(&Report, &Path) -> io::Result<Vec<u8>>,
}

/// The machine-readable formats come first, because only they are saved during a run.
const FORMATS: [Format; 3] = [
    Format {
        file: JSON_FILE,
        markers: &["\"formatVersion\"", "\"exitStatus\"", "\"implementation\""],
        render: |report, _| report.to_json(),
    },
    Format {
        file: JUNIT_FILE,
        markers: &["<testsuites name=\"kueue-conformance\""],
        render: |report, _| report.to_junit(),
    },
    Format {
        file: HTML_FILE,
        markers: &[": Kueue conformance</title>", "default-src 'none'"],
        render: |report, out| Ok(report.to_html(out).into_bytes()),
    },
];

/// Removes the reports and evidence of an earlier run from `out`, and nothing else.
pub fn remove_earlier(out: &Path) -> Result<(), ReportError> {
    Folder::acquire_existing(out).map(drop)
}

/// A locked report folder. The lock is on the directory itself, so the operating system releases it
/// when the process ends.
pub(crate) struct Folder {
    path: PathBuf,
    lock: File,
}

impl Folder {
    /// Creates and locks the folder, and removes an earlier run from it.
    pub fn acquire(out: &Path) -> Result<Self, ReportError> {
        let lock = fs::create_dir_all(out)
            .and_then(|()| File::open(out))
            .map_err(|cause| unwritable(out, cause))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => ReportError::InUse(out.to_owned()),
            TryLockError::Error(cause) => unwritable(out, cause),
        })?;
        let path = out.to_owned();
        let folder = Self { path, lock };
        folder
            .remove_reports()
            .and_then(|()| evidence::files_in(out).remove_all())
            .map_err(|cause| unwritable(out, cause))?;
        Ok(folder)
    }

    /// Like [`Self::acquire`], but does not create a missing folder, since there may be nothing to
    /// write.
    pub(crate) fn acquire_existing(out: &Path) -> Result<Option<Self>, ReportError> {
        out.exists().then(|| Self::acquire(out)).transpose()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Tries every file even after an error, so that no stale report is left behind.
    fn remove_reports(&self) -> io::Result<()> {
        let removed = FORMATS.each_ref().map(|format| self.remove(format));
        let summary = self.rehearsal().remove(Path::new(REHEARSAL_SUMMARY));
        removed.into_iter().chain([summary]).collect()
    }

    fn remove(&self, format: &Format) -> io::Result<()> {
        match self.has_own_file(format)? {
            true => fs::remove_file(self.path.join(format.file)),
            false => Ok(()),
        }
    }

    /// Whether this program's report exists. Fails if a file of the user's has that name.
    fn has_own_file(&self, format: &Format) -> io::Result<bool> {
        let path = self.path.join(format.file);
        match path.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error),
            Ok(_) if has_marks(&path, format.markers) => Ok(true),
            Ok(_) => Err(not_own(&path)),
        }
    }

    /// Writes the machine-readable reports of a run that is still in progress.
    pub(super) fn save_progress(&self, report: &Report) -> Result<(), ReportError> {
        let saved = self.replace(&FORMATS[..2], report);
        saved.map_err(|cause| unwritable(&self.path, cause))
    }

    /// Writes all three reports. If one fails, the run has no verdict, and each of the others is
    /// rewritten to say so or is removed.
    pub(super) fn save(&self, report: &mut Report) -> Result<(), ReportError> {
        let Err(cause) = self.replace(&FORMATS, report) else {
            return Ok(());
        };
        let error = unwritable(&self.path, cause);
        report.aborted = Some(error.to_string());
        for format in FORMATS.chunks(1) {
            if self.replace(format, report).is_err() {
                self.remove(&format[0]).ok();
            }
        }
        Err(error)
    }

    /// Writes all files as drafts before it renames any of them into place.
    fn replace(&self, formats: &[Format], report: &Report) -> io::Result<()> {
        let draft = |format: &Format| self.path.join(format!(".{}.draft", format.file));
        let write = |format: &Format| {
            self.has_own_file(format)?;
            write_temporary(&draft(format), &(format.render)(report, &self.path)?)
        };
        let rename = |format: &Format| fs::rename(draft(format), self.path.join(format.file));
        let replaced =
            (formats.iter().try_for_each(write)).and_then(|()| formats.iter().try_for_each(rename));
        for format in formats.iter().filter(|_| replaced.is_err()) {
            fs::remove_file(draft(format)).ok();
        }
        replaced
    }

    /// Fails if a rehearsal would overwrite a file of the user's.
    pub(crate) fn check_rehearsal(&self) -> Result<(), ReportError> {
        [REHEARSAL_FEATURE, REHEARSAL_SUMMARY]
            .iter()
            .try_for_each(|name| self.rehearsal().check(Path::new(name)))
            .map_err(|cause| unwritable(&self.path, cause))
    }

    /// Writes one of a rehearsal's files. If that fails, the reports are removed so that none shows
    /// a pass.
    pub(crate) fn write_rehearsal(&self, name: &str, content: &str) -> Result<(), ReportError> {
        let written = self.rehearsal().write(Path::new(name), content);
        written
            .inspect_err(|_| _ = self.remove_reports())
            .map_err(|cause| unwritable(&self.path, cause))
    }

    fn rehearsal(&self) -> OwnFiles {
        OwnFiles::new(self.path.clone(), |root, file| {
            let path = root.join(file);
            match file.to_str() {
                Some(REHEARSAL_FEATURE) => has_marks(&path, &["\n  @id.rehearsal\n  Scenario: "]),
                Some(REHEARSAL_SUMMARY) => has_marks(&path, &["Admission paused  Running Jobs"]),
                _ => false,
            }
        })
    }
}

impl Drop for Folder {
    /// Unlocks explicitly, because a child that was just forked may still share the descriptor.
    fn drop(&mut self) {
        self.lock.unlock().ok();
    }
}

pub(super) fn unwritable(out: &Path, cause: io::Error) -> ReportError {
    ReportError::Unwritable {
        path: out.to_owned(),
        cause,
    }
}
