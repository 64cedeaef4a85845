//! Runs the built program as a user would, in a folder of its own.

#![allow(dead_code, reason = "each test program uses a part of this")]

pub mod cores;
pub mod host;
pub mod processes;

use std::{
    env, fs,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::Duration,
};

use cores::Turn;
use kueue_conformance_harness::report::{Outcome, Report, Status};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_kueue-conformance");
/// Only turns a hang into a failure. It allows for a first download on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(600);

/// The settings of a `cargo test` run that say where programs come from. The others must not reach the program.
const INHERITED: [&str; 2] = ["CONDA_CHANNEL", "RELEASE_SERVER"];

/// The first scenario passes at once, and the second runs beside it for as long as it is let.
pub const QUICK_AND_ENDLESS: &str = r#"Feature: Sample
  Background:
    Given a queue "team" with 1 cpu
    When Job "a" is submitted to "team"

  @id.quick
  Scenario: Quick
    Then Job "a" runs 1 pod

  @id.endless
  Scenario: Endless
    Then within 10 minutes, Job "a" runs 2 pods
"#;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::create_dir(folder.path("tmp")).unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Copied into place by a child: a file that this process has open for writing cannot be run while other tests fork.
    pub fn script(&self, name: &str, body: &str) -> &Self {
        self.write("draft", format!("#!/bin/sh\n{body}\n"));
        self.tool("install", &["-D", "draft", name]);
        self
    }

    pub fn tool(&self, program: &str, arguments: &[&str]) -> String {
        let output = Command::new(program)
            .args(arguments)
            .current_dir(&self.0)
            .output()
            .unwrap();
        assert!(output.status.success(), "{program}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Writes the reference controller's manifests to `manifests.yaml`.
    pub fn with_manifests(&self) -> &Self {
        self.write("manifests.yaml", self.tool(PROGRAM, &["manifests"]))
    }

    /// Puts a passing run of the first release, with its evidence, into the folder `out`.
    pub fn with_earlier_pass(&self, out: &str) -> &Self {
        let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/pass-v1/.");
        fs::create_dir_all(self.path(out)).unwrap();
        self.tool("cp", &["-R", stored, out]);
        self
    }

    /// Writes `target.yaml` with these settings, and its manifests.
    pub fn with_target(&self, mut settings: Value, manifests: &[Value]) -> &Self {
        settings["manifests"] = json!("manifests.yaml");
        let list = json!({"kind": "List", "items": manifests});
        self.write("manifests.yaml", list.to_string())
            .write("target.yaml", settings.to_string())
    }

    /// The program with `arguments`, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.0);
        command.env("TMPDIR", self.path("tmp")).env("NO_COLOR", "1");
        for (name, _) in env::vars_os() {
            let setting = name
                .to_str()
                .and_then(|name| name.strip_prefix("KUEUE_CONFORMANCE_"));
            if setting.is_some_and(|setting| !INHERITED.contains(&setting)) {
                command.env_remove(name);
            }
        }
        command.env("KUEUE_CONFORMANCE_CACHE_DIR", cache_folder());
        command
    }

    pub fn start(&self, arguments: &str) -> Running {
        Running::start(self.command(arguments))
    }

    pub fn run(&self, arguments: &str) -> Ended {
        self.start(arguments).finish()
    }

    /// See [`Running::start_alone`].
    pub fn run_alone(&self, arguments: &str) -> Ended {
        Running::start_alone(self.command(arguments)).finish()
    }

    pub fn report(&self) -> Report {
        Report::read(self.path("reports")).unwrap()
    }

    pub fn junit(&self) -> String {
        fs::read_to_string(self.path("reports/junit.xml")).unwrap()
    }

    /// Each result's id and status.
    #[track_caller]
    pub fn assert_results(&self, expected: &[(&str, Status)]) {
        let results = self.report().results;
        let found: Vec<_> = results
            .iter()
            .map(|result| (result.case.id.as_str(), Status::from(&result.outcome)))
            .collect();
        assert_eq!(found, expected, "{results:#?}");
    }

    /// Asserts that no scenario has a verdict, and that both reports give the cause.
    #[track_caller]
    pub fn assert_no_verdict(&self, expected: &str) {
        let report = self.report();
        let names_it = |outcome: &Outcome| matches!(outcome, Outcome::NoVerdict { cause } if cause.contains(expected));
        assert!(
            !report.results.is_empty()
                && report
                    .results
                    .iter()
                    .all(|result| names_it(&result.outcome)),
            "{report:#?}"
        );
        assert!(self.junit().contains("<error") && self.junit().contains(expected));
    }
}

/// The user's cache by its absolute path, so that it is found from any folder and home.
pub fn cache_folder() -> PathBuf {
    let variable = |name| {
        env::var_os(name)
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
    };
    let caches =
        || variable("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap().join(".cache"));
    let cache = variable("KUEUE_CONFORMANCE_CACHE_DIR")
        .unwrap_or_else(|| caches().join("kueue-conformance"));
    std::path::absolute(cache).unwrap()
}

pub fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).unwrap().next().is_none()
}

pub struct Running {
    child: Child,
    lines: Receiver<String>,
    output: String,
    _turn: Turn,
}

impl Running {
    pub fn start(command: Command) -> Self {
        Self::start_in(Turn::shared(), command)
    }

    /// For a run in which a scenario with timers or faults is meant to fail.
    pub fn start_alone(command: Command) -> Self {
        Self::start_in(Turn::alone(), command)
    }

    pub fn start_in(turn: Turn, mut command: Command) -> Self {
        let (reader, writer) = io::pipe().unwrap();
        let child = command
            .stdin(Stdio::null())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .unwrap();
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(reader)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self {
            child,
            lines,
            output: String::new(),
            _turn: turn,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// False once the output has ended.
    fn read_line(&mut self) -> bool {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => self.output += &format!("{line}\n"),
            Err(RecvTimeoutError::Disconnected) => return false,
            Err(RecvTimeoutError::Timeout) => panic!("the program hangs after:\n{}", self.output),
        }
        true
    }

    pub fn wait_for(&mut self, is_wanted: impl Fn(&str) -> bool) {
        while !self.output.lines().any(&is_wanted) {
            let is_going_well =
                !self.output.contains("FAIL") && !self.output.contains("NO VERDICT");
            assert!(
                is_going_well && self.read_line(),
                "the line did not come:\n{}",
                self.output
            );
        }
    }

    /// Like [`Self::wait_for`], for a line that follows a failure.
    pub fn wait_past_failure_for(&mut self, text: &str) {
        while !self.output.contains(text) {
            assert!(self.read_line(), "the line did not come:\n{}", self.output);
        }
    }

    /// Waits until a scenario has passed, and its result is saved.
    pub fn wait_for_pass(&mut self, id: &str) {
        self.wait_for(|line| line.contains("PASS") && line.ends_with(id));
    }

    pub fn finish(mut self) -> Ended {
        while self.read_line() {}
        Ended {
            status: self.child.wait().unwrap().code(),
            output: std::mem::take(&mut self.output),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub struct Ended {
    pub status: Option<i32>,
    /// Standard output and standard error together.
    pub output: String,
}

impl Ended {
    #[track_caller]
    pub fn assert(&self, status: i32, phrases: &[&str]) {
        assert_eq!(self.status, Some(status), "{}", self.output);
        for phrase in phrases {
            assert!(
                self.output.contains(phrase),
                "{phrase:?} is not in:\n{}",
                self.output
            );
        }
    }
}
