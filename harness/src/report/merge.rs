//! Checks stored runs again and merges them into one report.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use super::{EVIDENCE_FOLDER, Folder, Report, ReportError, folder, terminal};
use crate::{
    evidence,
    implementation::expected::ExpectedFailure,
    outcome::{CaseResult, Requirement, RunInfo},
    util::version::{Version, VersionSpec},
};

/// The options of `report`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct MergeOptions {
    /// Report folders
    #[arg(value_name = "DIR", required = true)]
    pub folders: Vec<PathBuf>,

    /// Versions that must be among the runs, such as 1.32,1.34
    #[arg(long, value_name = "VERSIONS", value_delimiter = ',')]
    pub kubernetes: Vec<VersionSpec>,

    /// Exit with status 1 unless every selected profile has this standing
    #[arg(long, value_enum, value_name = "STANDING")]
    pub require: Option<Requirement>,

    /// The folder for the merged reports and evidence [default: only print the verdict]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

/// The result of [`merge()`].
pub struct Merged {
    /// The merged report.
    pub report: Report,
    /// The summary to print.
    pub output: String,
}

struct StoredRun {
    /// The path as the user gave it.
    name: PathBuf,
    folder: PathBuf,
    report: Report,
}

/// Merges stored runs, and checks their recorded histories against the current invariants. If
/// `expected` gives a list of expected failures, the results are judged anew by that.
pub fn merge<E: From<ReportError>>(
    options: &MergeOptions,
    expected: impl FnOnce() -> Result<Option<Vec<ExpectedFailure>>, E>,
) -> Result<Merged, E> {
    if let Some(out) = &options.out {
        check_inputs_are_safe(out, &options.folders)?;
    }
    // Clear the output folder first, so that an error below cannot leave an earlier pass in it.
    let out = options.out.as_deref().map(Folder::acquire).transpose()?;
    let expected = expected()?;
    let runs = options
        .folders
        .iter()
        .map(|name| StoredRun::read(name))
        .collect::<Result<Vec<_>, _>>()?;
    let mut report = combine(&runs)?;
    report.run.require = options.require.or(report.run.require);
    let (mut checked, mut absent, mut repetitions) = (0, 0, HashMap::new());
    let mut unjudged = 0;
    for stored_run in runs {
        for mut result in stored_run.report.results {
            let seen = repetitions
                .entry((result.case.kubernetes.clone(), result.case.id.clone()))
                .or_insert(0);
            *seen += 1;
            result.case.repetition = *seen;
            if let Some(expected) = &expected {
                unjudged +=
                    usize::from(!result.judge_anew(expected, stored_run.report.run.has_faults));
            }
            let stored = result.evidence_in(&stored_run.folder);
            let history = stored.as_deref().and_then(evidence::history_in);
            absent += usize::from(result.evidence.take().is_some() && history.is_none());
            if let Some(stored) = stored {
                checked += result.recheck(&stored)?;
                copy_evidence(&mut result, &stored, options.out.as_deref())?;
            }
            report.results.push(result);
        }
    }
    let problems: Vec<_> = report
        .aborted
        .take()
        .into_iter()
        .chain(missing_versions(&report, &options.kubernetes))
        .collect();
    report.aborted = Some(problems.join("; ")).filter(|problems| !problems.is_empty());

    let mut output = format!("Stored histories checked again: {checked}\n");
    if absent > 0 {
        output += &format!("Cases whose evidence is missing: {absent}\n");
    }
    if unjudged > 0 {
        output += &format!(
            "Cases that stay failed, since not all their failures are stored: {unjudged}\n"
        );
    }
    output += &terminal::summary(&report);
    if let Some(out) = &out {
        out.save(&mut report)?;
        output += &format!("\n{}", terminal::report_paths(out.path()));
    }
    Ok(Merged {
        report,
        output: output + "\n",
    })
}

impl StoredRun {
    fn read(name: &Path) -> Result<Self, ReportError> {
        Ok(Self {
            report: Report::read(name)?,
            folder: folder_of(name).to_owned(),
            name: name.to_owned(),
        })
    }

    /// Returns the properties that must be equal in all merged runs.
    fn identity(&self) -> [(&'static str, String); 4] {
        let run = &self.report.run;
        [
            ("target", run.target.clone()),
            (
                "target's version",
                run.target_version
                    .as_deref()
                    .unwrap_or("unknown")
                    .to_owned(),
            ),
            ("list of tolerated defects", run.tolerated()),
            (
                "suite",
                format!("{} ({})", run.suite.version, run.suite.digest),
            ),
        ]
    }
}

/// Returns the folder of a report, which the user may have named by its file.
fn folder_of(name: &Path) -> &Path {
    match name.parent().filter(|_| name.is_file()) {
        Some(parent) if parent == Path::new("") => Path::new("."),
        parent => parent.unwrap_or(name),
    }
}

/// Fails if writing to `out` would remove one of the inputs.
pub(crate) fn check_inputs_are_safe(out: &Path, inputs: &[PathBuf]) -> Result<(), ReportError> {
    let Ok(real) = out.canonicalize() else {
        return Ok(());
    };
    let is_at_risk = |input: &&PathBuf| {
        folder_of(input)
            .canonicalize()
            .is_ok_and(|input| input == real || input.starts_with(real.join(EVIDENCE_FOLDER)))
    };
    inputs.iter().find(is_at_risk).map_or(Ok(()), |input| {
        Err(ReportError::WouldOverwrite(input.clone()))
    })
}

/// Creates the merged report, without its results.
fn combine(runs: &[StoredRun]) -> Result<Report, ReportError> {
    let first = runs.first().ok_or(ReportError::NothingToMerge)?;
    for (at, stored_run) in runs.iter().enumerate() {
        let mut pairs = first.identity().into_iter().zip(stored_run.identity());
        if let Some(((what, one), (_, other))) = pairs.find(|(one, other)| one != other) {
            return Err(ReportError::Unrelated {
                paths: [first.name.clone(), stored_run.name.clone()],
                difference: format!("the {what} is {one} in one and {other} in the other"),
            });
        }
        if let Some(duplicate) = runs[..at]
            .iter()
            .find(|earlier| earlier.report == stored_run.report)
        {
            return Err(ReportError::Unrelated {
                paths: [duplicate.name.clone(), stored_run.name.clone()],
                difference: "they are the same run".to_owned(),
            });
        }
    }
    let reports = || runs.iter().map(|stored_run| &stored_run.report);
    let union_of = |list: fn(&RunInfo) -> &Vec<String>| {
        let all: BTreeSet<_> = reports()
            .flat_map(|report| list(&report.run))
            .cloned()
            .collect();
        all.into_iter().collect()
    };
    let unfinished = runs.iter().filter_map(|stored_run| {
        Some(format!(
            "{}: {}",
            stored_run.name.display(),
            stored_run.report.aborted.as_ref()?
        ))
    });
    let problems: Vec<_> = unfinished.chain(missing_shards(runs)).collect();
    let mut run = RunInfo {
        repeat_with: union_of(|run| &run.repeat_with),
        requested_profiles: union_of(|run| &run.requested_profiles),
        filters: union_of(|run| &run.filters),
        require: reports().find_map(|report| report.run.require),
        shard: None,
        has_faults: reports().any(|report| report.run.has_faults),
        upgrades: reports()
            .flat_map(|report| report.run.upgrades.clone())
            .collect(),
        ..first.report.run.clone()
    };
    for changed in reports().flat_map(|report| &report.run.overrides) {
        run.add_override(changed.clone());
    }
    Ok(Report {
        run,
        started: reports()
            .map(|report| report.started)
            .fold(first.report.started, Ord::min),
        duration: reports()
            .map(|report| report.duration)
            .max()
            .unwrap_or_default(),
        aborted: Some(problems.join("; ")).filter(|problems| !problems.is_empty()),
        results: Vec::new(),
    })
}

/// Describes the missing shards. Shards belong together only if they split the same cases in the
/// same way.
fn missing_shards(runs: &[StoredRun]) -> Vec<String> {
    let mut splits = BTreeMap::new();
    for stored_run in runs {
        if let Some(shard) = &stored_run.report.run.shard {
            let (_, present) = splits
                .entry((&shard.plan, shard.count))
                .or_insert((&stored_run.name, BTreeSet::new()));
            present.insert(shard.index);
        }
    }
    let problem = |((_, count), (name, present)): ((_, u32), (&PathBuf, BTreeSet<u32>))| {
        let absent = (1..=count)
            .filter(|index| !present.contains(index))
            .take(20);
        let absent: Vec<_> = absent.map(|index| format!("{index}/{count}")).collect();
        (!absent.is_empty()).then(|| {
            format!(
                "the run in {} lacks its shard {}",
                name.display(),
                absent.join(", ")
            )
        })
    };
    splits.into_iter().filter_map(problem).collect()
}

fn missing_versions(report: &Report, wanted: &[VersionSpec]) -> Vec<String> {
    let present = report.versions();
    let is_there = |wanted: &&VersionSpec| {
        present.iter().any(|label| {
            *label == wanted.to_string()
                || label
                    .parse::<Version>()
                    .is_ok_and(|version| wanted.matches(version))
        })
    };
    wanted
        .iter()
        .filter(|wanted| !is_there(wanted))
        .map(|version| format!("there is no run on Kubernetes {version}"))
        .collect()
}

fn copy_evidence(
    result: &mut CaseResult,
    stored: &Path,
    out: Option<&Path>,
) -> Result<(), ReportError> {
    let Some(out) = out else {
        return Ok(());
    };
    let place = result.evidence.insert(result.case.evidence_folder());
    evidence::import(stored, out, place).map_err(|cause| folder::unwritable(out, cause))
}
