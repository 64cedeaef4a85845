//! `report`: stored runs, judged again and made into one.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use super::{EVIDENCE_FOLDER, Folder, Report, ReportError, folder, terminal};
use crate::{
    evidence,
    outcome::{CaseResult, Requirement, RunInfo},
    util::version::{Version, VersionSpec},
};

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

pub struct Merged {
    pub report: Report,
    /// What to tell the user.
    pub account: String,
}

struct Part {
    /// As the user named it.
    name: PathBuf,
    folder: PathBuf,
    report: Report,
}

pub fn merge(options: &MergeOptions) -> Result<Merged, ReportError> {
    if let Some(out) = &options.out {
        spare_inputs(out, &options.folders)?;
    }
    // First, so that no error below leaves an earlier pass standing.
    let out = options.out.as_deref().map(Folder::claim).transpose()?;
    let parts = options
        .folders
        .iter()
        .map(|name| Part::read(name))
        .collect::<Result<Vec<_>, _>>()?;
    let mut report = combine(&parts)?;
    report.run.require = options.require.or(report.run.require);
    let (mut checked, mut absent, mut repetitions) = (0, 0, HashMap::new());
    for part in parts {
        for mut result in part.report.results {
            let seen = repetitions
                .entry((result.case.kubernetes.clone(), result.case.id.clone()))
                .or_insert(0);
            *seen += 1;
            result.case.repetition = *seen;
            let stored = result.evidence_in(&part.folder);
            let history = stored.as_deref().and_then(evidence::history_in);
            absent += usize::from(result.evidence.take().is_some() && history.is_none());
            if let Some(stored) = stored {
                checked += result.recheck(&stored)?;
                carry_over(&mut result, &stored, options.out.as_deref())?;
            }
            report.results.push(result);
        }
    }
    let gaps: Vec<_> = report
        .aborted
        .take()
        .into_iter()
        .chain(missing_versions(&report, &options.kubernetes))
        .collect();
    report.aborted = Some(gaps.join("; ")).filter(|gaps| !gaps.is_empty());

    let mut account = format!("Stored histories checked again: {checked}\n");
    if absent > 0 {
        account += &format!("Cases whose evidence is missing: {absent}\n");
    }
    account += &terminal::summary(&report);
    if let Some(out) = &out {
        out.save(&mut report)?;
        account += &format!("\n{}", terminal::whereabouts(out.path()));
    }
    Ok(Merged {
        report,
        account: account + "\n",
    })
}

impl Part {
    fn read(name: &Path) -> Result<Self, ReportError> {
        Ok(Self {
            report: Report::read(name)?,
            folder: folder_of(name).to_owned(),
            name: name.to_owned(),
        })
    }

    /// What all runs must have in common.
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

/// A report may be named by its file.
fn folder_of(name: &Path) -> &Path {
    match name.parent().filter(|_| name.is_file()) {
        Some(parent) if parent == Path::new("") => Path::new("."),
        parent => parent.unwrap_or(name),
    }
}

pub(crate) fn spare_inputs(out: &Path, inputs: &[PathBuf]) -> Result<(), ReportError> {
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

/// The report of all parts together, as yet without results.
fn combine(parts: &[Part]) -> Result<Report, ReportError> {
    let first = parts.first().ok_or(ReportError::NothingToMerge)?;
    for (at, part) in parts.iter().enumerate() {
        let mut pairs = first.identity().into_iter().zip(part.identity());
        if let Some(((what, one), (_, other))) = pairs.find(|(one, other)| one != other) {
            return Err(ReportError::Unrelated {
                paths: [first.name.clone(), part.name.clone()],
                difference: format!("the {what} is {one} in one and {other} in the other"),
            });
        }
        if let Some(twin) = parts[..at]
            .iter()
            .find(|earlier| earlier.report == part.report)
        {
            return Err(ReportError::Unrelated {
                paths: [twin.name.clone(), part.name.clone()],
                difference: "they are the same run".to_owned(),
            });
        }
    }
    let reports = || parts.iter().map(|part| &part.report);
    let united = |list: fn(&RunInfo) -> &Vec<String>| {
        let all: BTreeSet<_> = reports()
            .flat_map(|report| list(&report.run))
            .cloned()
            .collect();
        all.into_iter().collect()
    };
    let unfinished = parts.iter().filter_map(|part| {
        Some(format!(
            "{}: {}",
            part.name.display(),
            part.report.aborted.as_ref()?
        ))
    });
    let gaps: Vec<_> = unfinished.chain(missing_shards(parts)).collect();
    let mut run = RunInfo {
        repeat_with: united(|run| &run.repeat_with),
        requested_profiles: united(|run| &run.requested_profiles),
        filters: united(|run| &run.filters),
        require: reports().find_map(|report| report.run.require),
        shard: None,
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
        aborted: Some(gaps.join("; ")).filter(|gaps| !gaps.is_empty()),
        results: Vec::new(),
    })
}

/// Shards complete each other only if they split the same cases in the same way.
fn missing_shards(parts: &[Part]) -> Vec<String> {
    let mut splits = BTreeMap::new();
    for part in parts {
        if let Some(shard) = &part.report.run.shard {
            let (_, present) = splits
                .entry((&shard.plan, shard.count))
                .or_insert((&part.name, BTreeSet::new()));
            present.insert(shard.index);
        }
    }
    let gap = |((_, count), (name, present)): ((_, u32), (&PathBuf, BTreeSet<u32>))| {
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
    splits.into_iter().filter_map(gap).collect()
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

fn carry_over(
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
