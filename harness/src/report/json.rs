//! `report.json`.

use std::{fs, io, path::Path};

use serde::{Deserialize, Serialize};

use super::{Counts, JSON_FILE, Report, ReportError, Verdict};

/// Raised when a field is removed or changes its meaning. New fields do not raise it.
pub const FORMAT_VERSION: u64 = 1;

/// The report, headed by conclusions for readers that do not want to draw their own.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    format_version: u64,
    exit_status: u8,
    implementation: Conclusion,
    platform: Conclusion,
    #[serde(flatten)]
    report: &'a Report,
}

#[derive(Serialize)]
struct Conclusion {
    verdict: Verdict,
    counts: Counts,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    format_version: u64,
}

impl Report {
    pub(super) fn to_json(&self) -> io::Result<Vec<u8>> {
        let mut json = serde_json::to_vec_pretty(&Document {
            format_version: FORMAT_VERSION,
            exit_status: self.exit() as u8,
            implementation: Conclusion {
                verdict: self.verdict(),
                counts: self.counts(),
            },
            platform: Conclusion {
                verdict: self.platform_verdict(),
                counts: self.platform_counts(),
            },
            report: self,
        })?;
        json.push(b'\n');
        Ok(json)
    }

    /// Reads a `report.json`, or the one in a report folder.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ReportError> {
        let mut path = path.as_ref().to_owned();
        if path.is_dir() {
            path.push(JSON_FILE);
        }
        let unreadable = |cause: &dyn std::error::Error| ReportError::Unreadable {
            path: path.clone(),
            cause: cause.to_string(),
        };
        let json = fs::read(&path).map_err(|error| unreadable(&error))?;
        let header: Header = serde_json::from_slice(&json).map_err(|error| unreadable(&error))?;
        if header.format_version > FORMAT_VERSION {
            return Err(ReportError::NewerFormat {
                path,
                found: header.format_version,
            });
        }
        serde_json::from_slice(&json).map_err(|error| unreadable(&error))
    }
}
