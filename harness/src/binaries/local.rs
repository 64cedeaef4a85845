//! The user's own programs, from `--kubernetes-dir`.

use std::{
    io::{Read, Seek},
    path::{Path, PathBuf},
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use super::{ETCD, KUBERNETES, ProgramError, cache::is_program};
use crate::{
    text,
    util::version::{Minor, Version},
};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const ANSWER_POLL: Duration = Duration::from_millis(10);
const MAX_ANSWER_BYTES: u64 = 500;

pub(super) struct Folder {
    pub path: PathBuf,
    pub version: Version,
    pub etcd: Option<PathBuf>,
}

impl Folder {
    pub fn inspect(path: &Path) -> Result<Self, ProgramError> {
        let invalid = |problem: String| ProgramError::Folder {
            path: path.to_owned(),
            problem,
        };
        let folder = path
            .canonicalize()
            .map_err(|cause| invalid(cause.to_string()))?;
        let version_of = |name: &str| {
            reported_version(&folder.join(name))
                .map_err(|problem| invalid(format!("{name} {problem}")))
        };
        let [api_server, others @ ..] = KUBERNETES;
        let version = version_of(api_server)?;
        for name in others {
            let other = version_of(name)?;
            if other != version {
                return Err(invalid(format!(
                    "{api_server} is {version}, but {name} is {other}"
                )));
            }
        }
        let etcd = Some(folder.join(ETCD)).filter(|etcd| etcd.exists());
        if etcd.as_deref().is_some_and(|etcd| !is_program(etcd)) {
            return Err(invalid(format!("{ETCD} is not executable")));
        }
        Ok(Self {
            path: folder,
            version,
            etcd,
        })
    }
}

/// Reads the first line of `etcd --version`, such as `etcd Version: 3.6.4`.
pub(super) fn etcd_version(program: &Path) -> Option<Minor> {
    let answer = ask_version(program).ok()?;
    let word = answer
        .split_whitespace()
        .skip_while(|word| *word != "Version:")
        .nth(1)?;
    Some(Version::from_reported(word).ok()?.minor_version())
}

fn reported_version(program: &Path) -> Result<Version, String> {
    if !is_program(program) {
        return Err(if program.exists() {
            "is not executable"
        } else {
            "is missing"
        }
        .to_owned());
    }
    let answer =
        ask_version(program).map_err(|cause| format!("cannot be asked its version: {cause}"))?;
    let reported = answer
        .split_whitespace()
        .skip_while(|&word| word != "Kubernetes")
        .nth(1);
    reported
        .and_then(|word| Version::from_reported(word).ok())
        .ok_or_else(|| format!("answers --version with {:?}", text::one_line(&answer)))
}

fn ask_version(program: &Path) -> std::io::Result<String> {
    let mut output = tempfile::tempfile()?;
    let mut child = super::command(program)
        .arg("--version")
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?)
        .spawn()?;
    let started = Instant::now();
    while child.try_wait()?.is_none() {
        if started.elapsed() > ANSWER_TIMEOUT {
            child.kill()?;
            child.wait()?;
            return Err(std::io::ErrorKind::TimedOut.into());
        }
        thread::sleep(ANSWER_POLL);
    }
    let mut answer = Vec::new();
    output.rewind()?;
    output.take(MAX_ANSWER_BYTES).read_to_end(&mut answer)?;
    Ok(String::from_utf8_lossy(&answer).into_owned())
}
