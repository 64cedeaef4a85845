//! Writes and reads `report.json`, and generates its schema.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    path::Path,
};

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};

use super::{Counts, JSON_FILE, ProfileResult, Report, ReportError, Verdict, consistency::Summary};
use crate::text;

/// Increase this when a field is removed or changes its meaning, but not when one is added.
pub(super) const FORMAT_VERSION: u64 = 1;

/// The largest report that is read. A run on all versions writes about 10 MiB.
const MAX_BYTES: u64 = 1 << 30;

/// The report of a run, preceded by a summary that is computed from its results.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "kueue-conformance report.json")]
struct Document<'a> {
    #[schemars(extend("const" = FORMAT_VERSION))]
    format_version: u64,
    exit_status: u8,
    implementation: Conclusion,
    platform: Conclusion,
    /// The standing of each profile. It is empty if the run was filtered, or is one of several
    /// shards.
    profiles: Vec<ProfileResult>,
    #[serde(flatten)]
    report: &'a Report,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) struct Conclusion {
    verdict: Verdict,
    counts: Counts,
}

impl fmt::Display for Conclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.verdict {
            Verdict::Passed => "a pass",
            Verdict::Failed => "a failure",
            Verdict::NoVerdict => "no verdict",
        };
        write!(f, "{verdict} ({})", self.counts)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    format_version: u64,
}

/// Returns the JSON Schema of `report.json`.
pub fn schema() -> String {
    let schema = SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<Document>();
    format!("{:#}\n", schema.as_value())
}

impl Report {
    /// Returns the conclusions on the implementation and on the platform.
    pub(super) fn conclusions(&self) -> [Conclusion; 2] {
        [
            (self.verdict(), self.counts()),
            (self.platform_verdict(), self.platform_counts()),
        ]
        .map(|(verdict, counts)| Conclusion { verdict, counts })
    }

    pub(super) fn to_json(&self) -> io::Result<Vec<u8>> {
        let [implementation, platform] = self.conclusions();
        let json = serde_json::to_string_pretty(&Document {
            format_version: FORMAT_VERSION,
            exit_status: self.exit() as u8,
            implementation,
            platform,
            profiles: self.profiles(),
            report: self,
        })?;
        Ok((text::json_without_credentials(&json) + "\n").into_bytes())
    }

    /// Reads a `report.json`, given its path or its folder. Fails if its summary does not match its
    /// results.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ReportError> {
        let mut path = path.as_ref().to_owned();
        if path.is_dir() {
            path.push(JSON_FILE);
        }
        let unreadable = |cause: &dyn std::error::Error| ReportError::Unreadable {
            path: path.clone(),
            cause: cause.to_string(),
        };
        let json = read_limited(&path).map_err(|error| unreadable(&error))?;
        let header: Header = serde_json::from_slice(&json).map_err(|error| unreadable(&error))?;
        if header.format_version > FORMAT_VERSION {
            return Err(ReportError::NewerFormat {
                path,
                found: header.format_version,
            });
        }
        let report = serde_json::from_slice(&json).map_err(|error| unreadable(&error))?;
        let summary: Summary = serde_json::from_slice(&json).map_err(|error| unreadable(&error))?;
        match summary.contradiction(&report) {
            Some(contradiction) => Err(ReportError::Contradictory {
                path,
                contradiction,
            }),
            None => Ok(report),
        }
    }
}

fn read_limited(path: &Path) -> io::Result<Vec<u8>> {
    let too_large = || {
        io::Error::other(format!(
            "it is larger than the limit of {} MiB",
            MAX_BYTES >> 20
        ))
    };
    let (file, mut json) = (File::open(path)?, Vec::new());
    if file.metadata()?.len() > MAX_BYTES
        || file.take(MAX_BYTES + 1).read_to_end(&mut json)? as u64 > MAX_BYTES
    {
        return Err(too_large());
    }
    // Editors on Windows may add a byte-order mark.
    Ok(json
        .strip_prefix("\u{feff}".as_bytes())
        .map(<[u8]>::to_vec)
        .unwrap_or(json))
}
