//! Tests of the comparison of two runs.

use super::*;

fn changes(old: &Report, new: &Report) -> Vec<Change> {
    let differences = Comparison::of(old, new).differences;
    differences
        .iter()
        .map(|difference| difference.change)
        .collect()
}

#[rstest]
#[case("p", "p", None, Exit::Conformant)]
#[case("x", "x", None, Exit::Conformant)]
#[case("s", "", None, Exit::Conformant)]
#[case("p", "f", Some(Change::NewFailure), Exit::Failed)]
#[case("p", "pf", Some(Change::NewFailure), Exit::Failed)]
#[case("p", "x", Some(Change::NewFailure), Exit::Failed)]
#[case("", "f", Some(Change::NewFailure), Exit::Failed)]
#[case("p", "s", Some(Change::StoppedRunning), Exit::Failed)]
#[case("p", "n", Some(Change::StoppedRunning), Exit::Failed)]
#[case("f", "", Some(Change::StoppedRunning), Exit::Failed)]
#[case("f", "p", Some(Change::Fixed), Exit::Conformant)]
#[case("x", "p", Some(Change::Fixed), Exit::Conformant)]
#[case("f", "f", Some(Change::StillFailing), Exit::Conformant)]
#[case("s", "p", Some(Change::StartedRunning), Exit::Conformant)]
#[case("n", "n", None, Exit::NoVerdict)]
#[case("n", "p", Some(Change::StartedRunning), Exit::Conformant)]
#[case("n", "x", Some(Change::StartedRunning), Exit::NoVerdict)]
#[case("f", "fx", Some(Change::NewFailure), Exit::Failed)]
fn a_change_of_status_has_its_kind(
    #[case] old: &str,
    #[case] new: &str,
    #[case] change: Option<Change>,
    #[case] exit: Exit,
) {
    let [old, new] = [old, new].map(|scenario| report(&format!("p {scenario}")));
    assert_eq!(changes(&old, &new), Vec::from_iter(change));
    assert_eq!(Comparison::of(&old, &new).exit(), exit);
}

#[test]
fn a_failure_at_another_place_is_new() {
    let mut new = report("f");
    if let Outcome::Failed(failure) = &mut new.results[0].outcome {
        failure.at = FailedAt::Invariant {
            name: "quota".into(),
        };
    }
    assert_eq!(changes(&report("f"), &new), [Change::NewFailure]);
}

#[rstest]
#[case("0 pods", Change::StillFailing)]
#[case("9 pods", Change::NewFailure)]
fn a_failure_that_is_no_longer_expected_is_new_if_it_looks_different(
    #[case] seen: &str,
    #[case] change: Change,
) {
    let (old, mut new) = (report("x"), report("x"));
    let mut failure = old.results[0].outcome.failure().unwrap().clone();
    failure.last_seen = seen.into();
    new.results[0].outcome = Outcome::Failed(failure);
    assert_eq!(changes(&old, &new), [change]);
}

#[rstest]
#[case::only_ones("1.33.4", "1.34.3", &[])]
#[case::patches("1.33.4 1.34.3", "1.33.4 1.34.5", &[])]
#[case::dropped("1.33.4 1.34.3", "1.34.3", &[Change::StoppedRunning])]
#[case::dropped_patch("1.34.1 1.34.3", "1.34.3", &[Change::StoppedRunning])]
#[case::added("1.34.3", "1.33.4 1.34.3", &[Change::StartedRunning])]
fn versions_are_paired(#[case] old: &str, #[case] new: &str, #[case] expected: &[Change]) {
    let on = |versions: &str| {
        let on_one = |version: &str| {
            let mut result = result("a", 'p');
            result.case.kubernetes = version.into();
            result
        };
        Report {
            results: versions.split(' ').map(on_one).collect(),
            ..stored()
        }
    };
    assert_eq!(changes(&on(old), &on(new)), expected);
}

#[test]
fn the_text_leads_with_the_regressions() {
    let expected = "2 regressions

Old: sample v1.0 on Kubernetes 1.34.3: 2 passed, 1 failed as expected
New: sample v1.0 on Kubernetes 1.34.3: 1 passed, 1 failed, 1 skipped

New failures (1)
  1.34.3 2: step failed: it runs

Stopped running (1)
  1.34.3 1: needs 1.35

Fixed (1)
  1.34.3 0: passed
";
    assert_eq!(
        Comparison::of(&report("x p p"), &report("p s f")).render(Format::Text),
        expected
    );
}

#[test]
fn a_fall_in_standing_is_a_regression_and_a_rise_is_not() {
    let (full, partial) = (standing::profiled("p v"), standing::profiled("p s"));
    let (fall, rise) = (
        Comparison::of(&full, &partial),
        Comparison::of(&partial, &full),
    );
    assert_eq!((fall.exit(), rise.exit()), (Exit::Failed, Exit::Conformant));
    let page = fall.render(Format::Text) + &rise.render(Format::Text);
    assert!(
        page.contains("Lower standing (1)\n  1.34.3 profile core: was conformant, is partial")
            && page.contains("Profile core on 1.34.3: was partial, is conformant"),
        "{page}"
    );
}

#[rstest]
#[case::same_step_further_down(1, 20, Change::StillFailing)]
#[case::earlier_twin(0, 0, Change::NewFailure)]
#[case::earlier_twin_on_the_same_line(0, 1, Change::NewFailure)]
fn a_step_is_told_from_another_with_the_same_text(
    #[case] failed: usize,
    #[case] shift: usize,
    #[case] change: Change,
) {
    let failing_at = |failed: usize, shift: usize| {
        let mut report = report("f");
        let result = &mut report.results[0];
        let step = |(text, line): (&str, usize)| StepResult {
            text: text.into(),
            line: line + shift,
            ..result.steps[0].clone()
        };
        result.steps = [("Then it runs", 5), ("And it runs", 6)].map(step).into();
        result.steps[failed].status = StepStatus::Failed;
        if let Outcome::Failed(failure) = &mut result.outcome {
            let (text, line) = ("it runs".into(), result.steps[failed].line);
            failure.at = FailedAt::Step { text, line };
        }
        report
    };
    assert_eq!(
        changes(&failing_at(1, 0), &failing_at(failed, shift)),
        [change]
    );
}

#[test]
fn markdown_keeps_text_as_text() {
    let page = Comparison::of(
        &report(""),
        &with_text_everywhere("a|b\n<img> [x](http://y) @me"),
    )
    .render(Format::Markdown);
    let cell = "a\\|b \\<img\\> \\[x\\](http:\u{2060}//y) @\u{2060}me";
    assert!(
        page.contains(&format!("| {cell} | {cell} | step failed: {cell} |\n")),
        "{page}"
    );
}
