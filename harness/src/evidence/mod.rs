//! The evidence files that are saved for a scenario. They may come from another machine, so no path
//! or link in them is followed out of their folder.

pub(crate) mod own_files;

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use kueue_conformance_checks::history::stored;
use own_files::{LIST, OwnFiles, has_marks};
use regex::Regex;

/// The name of the folder for evidence within a report folder.
pub const EVIDENCE_FOLDER: &str = "evidence";
/// The start of the name of a worker cluster's evidence folder.
pub const WORKER_PREFIX: &str = "worker-";

/// The evidence in the report folder `out`.
pub(crate) fn files_in(out: &Path) -> OwnFiles {
    OwnFiles::new(out.join(EVIDENCE_FOLDER), |root, file| {
        !root.join(LIST).exists() && is_laid_out_as_evidence(root, file)
    })
}

/// Whether the file has a name that this program uses, and is next to a history that this program
/// wrote.
fn is_laid_out_as_evidence(root: &Path, file: &Path) -> bool {
    static LAYOUT: LazyLock<Regex> = LazyLock::new(|| {
        let cluster = r"(?:[0-9]+\.[0-9.]+|named-versions)/[^/]+(?:/worker-[^/]+)?";
        let program = "etcd|manager|kube-apiserver|kube-controller-manager|kube-scheduler";
        let container = r"[a-z0-9-]+-[a-z0-9]{5}\.[a-z0-9-]+";
        let plain =
            format!(r"objects\.yaml|events\.txt|history\.jsonl|(?:{program}|{container})\.log");
        let kind = r"(?:kind-version|docker-info|podman-info)\.txt|kueue-conformance-[^/]+/.+";
        let layout = format!(
            "^(?:({cluster})/(?:{plain}|kind/(?:{kind}))|kueue-conformance-[0-9a-f]{{8}}/(?:{kind}))$"
        );
        Regex::new(&layout).expect("the pattern is valid")
    });
    let has_history = |cluster: regex::Match| {
        let history = root.join(cluster.as_str()).join(stored::FILE);
        has_marks(&history, &["\"formatVersion\"", "\"completeThrough\""])
    };
    (file.to_str().and_then(|file| LAYOUT.captures(file)))
        .is_some_and(|parts| parts.get(1).is_none_or(has_history))
}

fn below_evidence(path: &Path) -> &Path {
    path.strip_prefix(EVIDENCE_FOLDER).unwrap_or(path)
}

/// Writes an evidence file. `file` is relative to the report folder `out`.
pub fn write(out: &Path, file: &Path, content: &str) -> io::Result<()> {
    files_in(out).write(below_evidence(file), content)
}

/// Copies the files below `from` into `folder`, which is relative to the report folder `out`.
pub fn import(from: &Path, out: &Path, folder: &Path) -> io::Result<()> {
    let destination = |path: &Path| folder.join(path.file_name().unwrap_or_default());
    for file in files(from) {
        write(
            out,
            &destination(&file),
            &String::from_utf8_lossy(&fs::read(&file)?),
        )?;
    }
    (folders(from).iter()).try_for_each(|below| import(below, out, &destination(below)))
}

/// Removes the evidence in `folder`, which is relative to the report folder `out`.
pub fn remove(out: &Path, folder: &Path) -> io::Result<()> {
    files_in(out).remove(below_evidence(folder))
}

/// The folder of the cluster under test, and those of its workers with their names.
pub(crate) fn clusters(evidence: &Path) -> Vec<(Option<String>, PathBuf)> {
    let workers = folders(evidence).into_iter().filter_map(|folder| {
        let name = folder.file_name()?.to_str()?.strip_prefix(WORKER_PREFIX)?;
        Some((Some(name.to_owned()), folder.clone()))
    });
    [(None, evidence.to_owned())]
        .into_iter()
        .chain(workers)
        .collect()
}

pub(crate) fn history_in(folder: &Path) -> Option<PathBuf> {
    files(folder)
        .into_iter()
        .find(|file| file.ends_with(stored::FILE))
}

pub(crate) fn files(folder: &Path) -> Vec<PathBuf> {
    listed(folder, fs::FileType::is_file)
}

fn folders(folder: &Path) -> Vec<PathBuf> {
    listed(folder, fs::FileType::is_dir)
}

fn listed(folder: &Path, is_wanted: fn(&fs::FileType) -> bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let wanted = entries.filter(|entry| entry.file_type().is_ok_and(|kind| is_wanted(&kind)));
    let mut paths: Vec<_> = wanted.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Copies a directory tree, calling `copy_file` for each file.
pub fn copy(
    from: &Path,
    to: &Path,
    copy_file: &dyn Fn(&Path, &Path) -> io::Result<()>,
) -> io::Result<()> {
    let destination = |path: &Path| to.join(path.file_name().unwrap_or_default());
    fs::create_dir_all(to)?;
    files(from)
        .iter()
        .try_for_each(|file| copy_file(file, &destination(file)))?;
    folders(from)
        .iter()
        .try_for_each(|folder| copy(folder, &destination(folder), copy_file))
}
