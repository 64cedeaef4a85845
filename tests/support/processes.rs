//! The processes that a run has started, as Linux shows them.

use std::{
    fs,
    path::Path,
    process::Command,
    thread,
    time::{Duration, Instant},
};

/// The children of one thread, given by its folder in `/proc`.
pub fn children_of_thread(thread: &Path) -> Vec<u32> {
    let listed = fs::read_to_string(thread.join("children")).unwrap_or_default();
    listed
        .split_whitespace()
        .map(|id| id.parse().unwrap())
        .collect()
}

pub fn children_of(process: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).unwrap();
    threads
        .flat_map(|thread| children_of_thread(&thread.unwrap().path()))
        .collect()
}

/// A zombie has ended: in a container nobody may be there to reap it.
pub fn is_running(process: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    status
        .rsplit_once(") ")
        .is_some_and(|(_, state)| !state.starts_with(['Z', 'X']))
}

/// Only a parent is told when a process ends, so this has to ask.
pub fn wait_until_gone(processes: &[u32]) {
    let started = Instant::now();
    while let Some(process) = processes.iter().find(|&&process| is_running(process)) {
        assert!(
            started.elapsed() < super::PATIENCE,
            "process {process} outlives the run"
        );
        thread::sleep(Duration::from_millis(20));
    }
}

pub fn signal(name: &str, process: u32) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -s {name} {process}")])
            .status()
            .unwrap()
            .success()
    );
}
