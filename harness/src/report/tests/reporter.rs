//! Tests of what the reporter writes during and after a run.

use super::*;

fn statuses(report: &Report) -> Vec<(&str, Status)> {
    report
        .results
        .iter()
        .map(|result| (result.case.id.as_str(), Status::from(&result.outcome)))
        .collect()
}

#[test]
fn the_reports_on_disk_pass_only_once_the_run_has_finished() {
    let out = tempfile::tempdir().unwrap();
    let mut reporter = open(out.path(), &["a", "b"]).unwrap();
    reporter.record(Event::CaseFinished(result("b", 'p')));
    assert_eq!(
        statuses(&Report::read(&out).unwrap()),
        [("a", Status::NoVerdict), ("b", Status::Passed)]
    );
    reporter.record(Event::CaseFinished(result("a", 'p')));
    assert_eq!(Report::read(&out).unwrap().exit(), Exit::NoVerdict);
    assert!(
        fs::read_to_string(out.path().join(JUNIT_FILE))
            .unwrap()
            .contains("<error")
    );
    reporter.finish(None).unwrap();
    let report = Report::read(&out).unwrap();
    assert_eq!(report.exit(), Exit::Conformant);
    assert_eq!(report.run.command, ["--mirror=https://***@host"]);
}

#[test]
fn unfinished_cases_get_the_cause_and_unplanned_ones_are_kept() {
    let out = tempfile::tempdir().unwrap();
    let mut reporter = open(out.path(), &["a"]).unwrap();
    reporter.record(Event::CaseFinished(result("manager", 'f')));
    let report = reporter.finish(Some("it crashed".into())).unwrap();
    assert_eq!(
        statuses(&report),
        [("a", Status::NoVerdict), ("manager", Status::Failed)]
    );
    assert_eq!(
        report.results[0].outcome,
        Outcome::NoVerdict {
            cause: "it crashed".into()
        }
    );
}

#[test]
fn a_forgotten_case_keeps_a_finished_run_from_passing() {
    let out = tempfile::tempdir().unwrap();
    let mut reporter = open(out.path(), &["a", "b"]).unwrap();
    reporter.record(Event::CaseFinished(result("a", 'p')));
    assert_eq!(reporter.finish(None).unwrap().exit(), Exit::NoVerdict);
}

#[test]
fn overrides_reach_every_report_once_and_without_credentials() {
    let out = tempfile::tempdir().unwrap();
    let mut reporter = open(out.path(), &[]).unwrap();
    for what in ["--webhook-port", "--webhook-port", "--api-token"] {
        reporter.record(Event::Override(changed(what)));
    }
    let report = reporter.finish(None).unwrap();
    assert_eq!(Report::read(&out).unwrap().run.overrides.len(), 2);
    let read = |name| fs::read_to_string(out.path().join(name)).unwrap();
    for text in [
        terminal::summary(&report),
        read(JUNIT_FILE),
        read(HTML_FILE),
    ] {
        let line = "sample: --webhook-port is ours in place of theirs: it is needed";
        assert!(text.contains(line), "{text}");
        assert!(
            text.contains("--api-token is *** in place of ***"),
            "{text}"
        );
    }
}

#[test]
fn no_field_takes_a_credential_into_a_report() {
    let report = with_text_everywhere("it said token=s3cret-value");
    let texts = [
        String::from_utf8(report.to_json().unwrap()).unwrap(),
        junit(&report),
        report.to_html(Path::new("")),
        terminal::summary(&report),
    ];
    // Ids and versions are left as they are, because other programs match on them.
    let is_identifier = |line: &&str| line.contains("\"id\"") || line.contains("\"kubernetes\"");
    for line in texts.iter().flat_map(|text| text.lines()) {
        assert!(!line.contains("s3cret") || is_identifier(&line), "{line}");
    }
}

#[test]
fn an_unwritable_folder_is_refused_at_the_start() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = open(&file.path().join("out"), &["a"])
        .err()
        .unwrap()
        .to_string();
    assert!(
        error.starts_with("cannot write reports to") && error.contains("Not a directory"),
        "{error}"
    );
}
