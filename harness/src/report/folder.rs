//! A report folder on disk.

use std::{fs, io, path::Path};

use super::{EVIDENCE_FOLDER, HTML_FILE, JSON_FILE, JUNIT_FILE, Report, ReportError};

/// Removes the reports and evidence of an earlier run from `out`, and nothing else.
pub fn remove_earlier(out: &Path) -> Result<(), ReportError> {
    [JUNIT_FILE, JSON_FILE, HTML_FILE]
        .map(|name| fs::remove_file(out.join(name)))
        .into_iter()
        .chain([fs::remove_dir_all(out.join(EVIDENCE_FOLDER))])
        .filter_map(Result::err)
        .find(|cause| cause.kind() != io::ErrorKind::NotFound)
        .map_or(Ok(()), |cause| Err(unwritable(out, cause)))
}

pub(super) fn prepare(out: &Path) -> Result<(), ReportError> {
    fs::create_dir_all(out).map_err(|cause| unwritable(out, cause))?;
    remove_earlier(out)
}

impl Report {
    /// Writes what programs read.
    pub(super) fn save(&self, out: &Path) -> Result<(), ReportError> {
        replace(out, JSON_FILE, self.to_json())?;
        replace(out, JUNIT_FILE, self.to_junit())
    }

    /// Writes the page too, for which the evidence in `out` is read.
    pub(super) fn save_all(&self, out: &Path) -> Result<(), ReportError> {
        self.save(out)?;
        replace(out, HTML_FILE, Ok(self.to_html(out).into_bytes()))
    }
}

fn replace(out: &Path, name: &str, content: io::Result<Vec<u8>>) -> Result<(), ReportError> {
    let draft = out.join(format!(".{name}.draft"));
    content
        .and_then(|content| fs::write(&draft, content))
        .and_then(|()| fs::rename(&draft, out.join(name)))
        .map_err(|cause| unwritable(out, cause))
}

pub(super) fn unwritable(out: &Path, cause: io::Error) -> ReportError {
    ReportError::Unwritable {
        path: out.to_owned(),
        cause,
    }
}
