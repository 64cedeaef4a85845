//! Tests of verdicts and report formats, and the fixtures that the other report tests share.

mod compare;
mod consistency;
mod folder;
mod merge;
mod page;
mod reporter;
mod standing;

use std::{fs, path::Path, process::Command};

use proptest::prelude::*;
use rstest::rstest;

use super::{compare::Change, *};
use crate::{exit::Exit, outcome::NAMED_VERSIONS};

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data");

fn stored() -> Report {
    Report::read(format!("{DATA}/report-v1.json")).unwrap()
}

/// Returns the stored report's result for a letter: `p`assed, `f`ailed, e`x`pected failure,
/// `s`kipped or `n`o verdict. A capital letter makes it a platform case.
fn result(id: &str, letter: char) -> CaseResult {
    let mut result = stored()
        .results
        .swap_remove("pfxsn".find(letter.to_ascii_lowercase()).unwrap());
    result.case.id = id.to_owned();
    result.case.platform = letter.is_uppercase();
    result.case.profile = None;
    result
}

/// Builds a report with one scenario for each word, and one repetition for each letter.
fn report(scenarios: &str) -> Report {
    let results = scenarios
        .split_whitespace()
        .enumerate()
        .flat_map(|(id, word)| {
            word.chars().zip(1..).map(move |(letter, repetition)| {
                let mut result = result(&id.to_string(), letter);
                result.case.repetition = repetition;
                result
            })
        });
    Report {
        results: results.collect(),
        ..stored()
    }
}

/// Stores a history in which a Job is unsuspended without a Workload, by the harness or by the implementation.
fn store_history(folder: &Path, by_harness: bool) {
    let write = |revision: u8, suspend: bool| {
        let job = serde_json::json!({"kind": "Job", "metadata": {"name": "train", "uid": "u"}, "spec": {"suspend": suspend}});
        serde_json::json!({"revision": revision, "at": format!("2026-01-02T03:04:0{revision}Z"), "deleted": false, "byHarness": by_harness, "object": job})
    };
    let header = r#"{"formatVersion":1,"completeThrough":9,"restarts":[]}"#;
    fs::create_dir_all(folder).unwrap();
    fs::write(
        folder.join("history.jsonl"),
        format!("{header}\n{}\n{}\n", write(6, true), write(7, false)),
    )
    .unwrap();
}

fn junit(report: &Report) -> String {
    String::from_utf8(report.to_junit().unwrap()).unwrap()
}

fn assert_valid(xml: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, xml).unwrap();
    let schema = format!("{DATA}/junit-10.xsd");
    match Command::new("xmllint")
        .args(["--noout", "--schema", &schema])
        .arg(file.path())
        .output()
    {
        Ok(output) => assert!(
            output.status.success(),
            "{}\n{xml}",
            String::from_utf8_lossy(&output.stderr)
        ),
        Err(error) if std::env::var("CI").is_ok_and(|ci| ci == "true") => {
            panic!("CI needs xmllint (libxml2-utils) to validate junit.xml: {error}")
        }
        Err(_) => eprintln!("junit.xml was not validated: xmllint is not installed"),
    }
}

#[rstest]
#[case::all_pass("p p", Verdict::Passed, Exit::Conformant)]
#[case::some_skipped("p s", Verdict::Passed, Exit::Conformant)]
#[case::expected_failure("x", Verdict::Passed, Exit::Conformant)]
#[case::intermittent("xp", Verdict::Passed, Exit::Conformant)]
#[case::nothing("", Verdict::NoVerdict, Exit::NoVerdict)]
#[case::all_skipped("s S", Verdict::NoVerdict, Exit::NoVerdict)]
#[case::one_unknown("p n", Verdict::NoVerdict, Exit::NoVerdict)]
#[case::one_repetition_unknown("pn", Verdict::NoVerdict, Exit::NoVerdict)]
#[case::failure_outranks("n f p", Verdict::Failed, Exit::Failed)]
#[case::flaky("pfp", Verdict::Failed, Exit::Failed)]
#[case::platform_fails("p F", Verdict::Passed, Exit::Failed)]
#[case::platform_unknown("p N", Verdict::Passed, Exit::NoVerdict)]
#[case::only_platform_selected("P", Verdict::NoVerdict, Exit::Conformant)]
#[case::only_platform_ran("s P", Verdict::NoVerdict, Exit::NoVerdict)]
fn results_decide_the_verdict_and_junit_agrees(
    #[case] scenarios: &str,
    #[case] verdict: Verdict,
    #[case] exit: Exit,
) {
    let report = report(scenarios);
    assert_eq!((report.verdict(), report.exit()), (verdict, exit));
    let xml = junit(&report);
    assert_eq!(xml.contains("<failure"), exit == Exit::Failed, "{xml}");
    assert_eq!(
        !xml.contains("<failure") && !xml.contains("<error"),
        exit == Exit::Conformant,
        "{xml}"
    );
    assert_valid(&xml);
}

#[rstest]
#[case("p", Exit::NoVerdict)]
#[case("f", Exit::Failed)]
fn an_aborted_run_never_passes(#[case] scenarios: &str, #[case] exit: Exit) {
    let report = Report {
        aborted: Some("interrupted".into()),
        ..report(scenarios)
    };
    assert_eq!(report.exit(), exit);
    assert!(junit(&report).contains(r#"<error type="no verdict" message="interrupted">"#));
}

#[test]
fn a_flaky_scenario_is_one_failed_case() {
    let report = report("pfp");
    assert_eq!(
        report.counts(),
        Counts {
            flaky: 1,
            ..Counts::default()
        }
    );
    let xml = junit(&report);
    assert_eq!(xml.matches("<testcase").count(), 1);
    assert!(xml.contains(
        r#"<failure type="flaky" message="flaky, failed 1 of 3 times: step failed: it runs">"#
    ));
}

#[test]
fn junit_has_a_suite_per_version_and_one_for_the_platform() {
    let mut report = report("p s x P p");
    report.results[4].case.kubernetes = "1.29.4".into();
    let xml = junit(&report);
    let suites: Vec<_> = xml
        .lines()
        .filter(|line| line.contains("<testsuite "))
        .collect();
    let expected = [
        ("1.34.3", 3, 2),
        ("1.34.3 (platform)", 1, 0),
        ("1.29.4", 1, 0),
    ];
    assert_eq!(suites.len(), expected.len());
    for (suite, (name, tests, skipped)) in suites.iter().zip(expected) {
        for part in [
            format!(r#"name="Kubernetes {name}""#),
            format!(r#"tests="{tests}""#),
            format!(r#"skipped="{skipped}""#),
        ] {
            assert!(suite.contains(&part), "{part} is not in {suite}");
        }
    }
    assert!(
        xml.contains(r#"<testcase name="0: A Job runs [Kubernetes 1.34.3]" time="1.100" classname="jobs.Jobs v1_2"/>"#),
        "{xml}"
    );
    assert!(
        xml.contains(r#"message="needs 1.35""#)
            && xml.contains(r#"message="expected failure: known""#)
    );
}

fn with_text_everywhere(text: &str) -> Report {
    let mut report = report("f");
    let result = &mut report.results[0];
    let at = FailedAt::Step {
        text: text.into(),
        line: 1,
    };
    result.outcome = Outcome::Failed(Failure {
        at,
        expected: text.into(),
        last_seen: text.into(),
        waiting: vec![text.into()],
        moment: None,
    });
    let case = &mut result.case;
    for field in [
        &mut case.id,
        &mut case.name,
        &mut case.feature,
        &mut case.file,
        &mut case.kubernetes,
        &mut report.run.target,
    ] {
        text.clone_into(field);
    }
    report.aborted = Some(text.into());
    report
}

#[test]
fn markup_and_control_characters_stay_text() {
    let report = with_text_everywhere("]]></failure><x a=\"&\">\x1b[2J\0\u{ffff}é");
    let xml = junit(&report);
    assert_valid(&xml);
    assert!(
        xml.contains(r#"]]]]><![CDATA[></failure><x a="&">\u{0}\u{ffff}é"#),
        "{xml}"
    );
    let shown = terminal::result_lines(&report.results[0], false, Path::new(""))
        + &terminal::summary(&report);
    assert!(
        !shown.contains("\x1b[2J") && !shown.contains('\0'),
        "{shown}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]
    #[test]
    fn any_text_gives_valid_junit(text in r#"(\]\]>|\]|\x1b\[|[\x00-\x7f]|\PC){0,12}"#) {
        assert_valid(&junit(&with_text_everywhere(&text)));
    }
}

#[test]
fn a_failure_is_shown_with_all_that_is_needed_to_follow_it() {
    let lines = terminal::result_lines(&result("b", 'f'), false, Path::new("out"));
    let expected = "      FAIL [  2.2s] 1.34.3 b
           scenario:  A Job runs (features/jobs/run.feature:4)
           step:      Then it runs (features/jobs/run.feature:6)
           expected:  2 pods
           last seen: 0 pods
           waiting:   train: no quota
           evidence:  out/evidence/b";
    assert_eq!(console::strip_ansi_codes(&lines), expected);
}

#[test]
fn a_cause_that_cases_share_is_shown_once() {
    let mut terminal = terminal::Terminal::new(Path::new(""), &[]);
    let [first, second] = ["a", "b"].map(|id| terminal.finished_lines(&result(id, 'n')));
    assert!(first.ends_with("cause:     etcd ended"), "{first}");
    assert!(second.ends_with("1.34.3 b: for the same cause"), "{second}");
}

#[test]
fn the_summary_keeps_the_platform_apart() {
    let expected = "
      FAIL 1.34.3 3: step failed: it runs
Kubernetes 1.34.3: 1 passed, 1 failed as expected, 1 skipped
Kubernetes 1.34.3 (platform): 0 passed, 1 failed
sample passed, apart from its expected failures; the platform failed (9.0 s)";
    assert_eq!(
        console::strip_ansi_codes(&terminal::summary(&report("p x s F"))),
        expected
    );
}

#[test]
fn format_1_is_written_as_it_is_stored() {
    let json = |bytes: Vec<u8>| serde_json::from_slice::<serde_json::Value>(&bytes).unwrap();
    assert_eq!(
        json(stored().to_json().unwrap()),
        json(fs::read(format!("{DATA}/report-v1.json")).unwrap())
    );
}

#[test]
fn the_schema_accepts_a_report_and_refuses_a_wrong_one() {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler
        .add_resource("urn:report", serde_json::from_str(&schema()).unwrap())
        .unwrap();
    let index = compiler.compile("urn:report", &mut schemas).unwrap();
    let mut json: serde_json::Value = serde_json::from_slice(&stored().to_json().unwrap()).unwrap();
    schemas.validate(&json, index).unwrap();
    json["profiles"][0]["standing"] = "splendid".into();
    assert!(schemas.validate(&json, index).is_err());
}

#[rstest]
#[case(
    r#"{"formatVersion": 2}"#,
    "has format version 2, and this program reads version 1"
)]
#[case(r#"{"results": []}"#, "missing field `formatVersion`")]
#[case(r#"{"formatVersion": 1, "res"#, "EOF")]
fn another_file_is_not_read_as_a_report(#[case] json: &str, #[case] expected: &str) {
    let out = tempfile::tempdir().unwrap();
    fs::write(out.path().join(JSON_FILE), json).unwrap();
    let error = Report::read(out.path()).unwrap_err().to_string();
    assert!(error.contains(expected), "{error}");
}

fn open(out: &Path, ids: &[&str]) -> Result<Reporter, ReportError> {
    let planned = ids.iter().map(|id| result(id, 'p').case).collect();
    let run = RunInfo {
        target: "sample".into(),
        command: vec!["--mirror=https://me:secret@host".into()],
        ..RunInfo::default()
    };
    Reporter::open(Folder::acquire(out)?.into(), run, planned, Display::Quiet)
}

fn changed(what: &str) -> Override {
    Override {
        target: "sample".into(),
        what: what.into(),
        given: Some("theirs".into()),
        used: Some("ours".into()),
        reason: "it is needed".into(),
    }
}
