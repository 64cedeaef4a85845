//! Rapid edits, deactivations and reactivations never leave more than the quota held.

use std::{collections::BTreeMap, fmt::Write, fs};

use kueue_conformance_checks::{Object, items};
use proptest::{
    collection::vec,
    strategy::{Strategy, ValueTree},
    test_runner::TestRunner,
};
use serde_json::Value;

use crate::support::Folder;

const QUOTA: i64 = 24;
const JOBS: usize = 12;
const WORKLOADS: usize = 4;

fn feature() -> Result<String, std::fmt::Error> {
    let mut text = format!(
        "Feature: Edits\n@id.edits\nScenario: Edits\nGiven these queues:\n| name | cpu | preemption |\n| team | {QUOTA} | LowerPriority |\n"
    );
    let mut subjects = Vec::new();
    for job in 0..JOBS {
        writeln!(
            text,
            r#"And Job "j{job}" is submitted to "team" with {} cpu"#,
            2 + job % 3
        )?;
        subjects.push(format!(r#"the Workload of "j{job}""#));
    }
    for own in 0..WORKLOADS {
        let pod = "{containers: [{name: main, image: none, resources: {requests: {cpu: 3}}}]}";
        let spec = format!(
            "{{queueName: team, priority: 9, podSets: [{{name: main, count: 1, template: {{spec: {pod}}}}}]}}"
        );
        writeln!(
            text,
            "And this is created:\n\"\"\"\n{{kind: Workload, metadata: {{name: w{own}}}, spec: {spec}}}\n\"\"\""
        )?;
        subjects.push(format!(r#"Workload "w{own}""#));
    }
    let moves = vec((0..subjects.len(), 0..3, 0..9), 100);
    let moves = moves.new_tree(&mut TestRunner::deterministic()).unwrap();
    for (at, action, priority) in moves.current() {
        let subject = &subjects[at];
        match action {
            0 if at < JOBS => writeln!(
                text,
                "When {subject} is changed:\n| spec.priority | {priority} |"
            )?,
            1 => writeln!(text, "When {subject} is reactivated")?,
            _ => writeln!(
                text,
                "When {subject} is deactivated\nAnd {subject} is reactivated"
            )?,
        }
    }
    Ok(text + "Then the queues settle\n")
}

fn cpu_held(workload: &Value) -> i64 {
    let assignments = items(&workload["status"]["admission"]["podSetAssignments"]);
    let cpu = |it: &Value| it["resourceUsage"]["cpu"].text().parse::<i64>().unwrap();
    match workload.holds_quota() {
        true => assignments.iter().map(cpu).sum(),
        false => 0,
    }
}

#[test]
fn no_more_than_the_quota_is_ever_held() {
    let folder = Folder::new();
    folder.write("a.feature", feature().unwrap());
    folder.run("run a.feature --keep").assert(0, &[]);

    let evidence = folder.report().results[0].evidence.clone().unwrap();
    let history = fs::read_to_string(folder.path("reports").join(evidence).join("history.jsonl"));
    let (mut held, mut most) = (BTreeMap::new(), 0);
    for line in history.unwrap().lines().skip(1) {
        let write: Value = serde_json::from_str(line).unwrap();
        let object = &write["object"];
        if object["kind"] == "Workload" {
            let cpu = if write["deleted"] == true {
                0
            } else {
                cpu_held(object)
            };
            held.insert(object.uid().to_owned(), cpu);
            most = most.max(held.values().sum());
        }
    }
    assert!((QUOTA - 1..=QUOTA).contains(&most), "{most} cpu were held");
}
