//! Tests of the standing of profiles.

use super::*;

/// Like [`report`], with every scenario in the profile `core`. A `?` makes a scenario optional. `c`
/// is a skip for a capability, and `v` one for a version.
pub fn profiled(scenarios: &str) -> Report {
    let mut report = report(&scenarios.replace('?', "").replace(['c', 'v'], "s"));
    let words: Vec<_> = scenarios.split_whitespace().collect();
    for CaseResult { case, outcome, .. } in &mut report.results {
        let word = words[case.id.parse::<usize>().unwrap()];
        case.profile = Some("core".to_owned());
        case.optional = Vec::from_iter(word.contains('?').then(|| "extra".to_owned()));
        if let Outcome::Skipped { lacks, .. } = outcome {
            *lacks = match word.trim_end_matches('?') {
                "c" => Lack::Capability,
                "v" => Lack::Version,
                _ => Lack::Means,
            };
        }
    }
    report
}

fn standings(report: &Report) -> Vec<Standing> {
    report
        .profiles()
        .iter()
        .map(|result| result.standing)
        .collect()
}

#[rstest]
#[case::all_pass("p p?", Standing::Conformant, Some(Support::Passed))]
#[case::does_not_apply("p v", Standing::Conformant, None)]
#[case::option_unclaimed("p c?", Standing::Conformant, Some(Support::Untested))]
#[case::option_half_run("p p? s?", Standing::Conformant, Some(Support::Untested))]
#[case::option_fails("p p? x?", Standing::Partial, Some(Support::Failed))]
#[case::option_unknown("p n?", Standing::Partial, Some(Support::Untested))]
#[case::backend_cannot("p s", Standing::Partial, None)]
#[case::unknown("p n", Standing::Partial, None)]
#[case::nothing_applies("v p?", Standing::Partial, Some(Support::Passed))]
#[case::unclaimed("c", Standing::NotConformant, None)]
#[case::fails("p f n", Standing::NotConformant, None)]
#[case::fails_as_expected("p x", Standing::NotConformant, None)]
#[case::flaky("p pfp", Standing::NotConformant, None)]
#[case::fails_and_unknown("p xn", Standing::NotConformant, None)]
fn results_decide_the_standing(
    #[case] scenarios: &str,
    #[case] standing: Standing,
    #[case] support: Option<Support>,
) {
    let [result] = &profiled(scenarios).profiles()[..] else {
        panic!("one profile is due");
    };
    assert_eq!(
        (result.standing, result.capabilities.get("extra").copied()),
        (standing, support)
    );
}

#[rstest]
#[case("p x", Exit::Conformant)]
#[case("p x?", Exit::Conformant)]
#[case("p f", Exit::Failed)]
fn a_provisional_scenario_sets_the_exit_status_and_not_the_standing(
    #[case] scenarios: &str,
    #[case] exit: Exit,
) {
    let mut report = profiled(scenarios);
    report.results[1].case.tags.push("provisional".into());
    report.run.require = Some(Requirement::Conformant);
    report.run.tolerated_defects = [("flaw".into(), "why".into())].into();
    let result = report.profiles().remove(0);
    assert_eq!(
        (result.standing, result.deviations.len(), report.exit()),
        (Standing::Conformant, 1, exit)
    );
    assert!(junit(&report).contains(r#"<property name="deviations from core" value="1"/>"#));
}

#[test]
fn a_stored_report_that_a_tolerated_defect_made_partial_still_opens() {
    let mut report = profiled("p p");
    report.run.tolerated_defects = [("flaw".into(), "why".into())].into();
    let json = String::from_utf8(report.to_json().unwrap()).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json.replace("\"conformant\"", "\"partial\"")).unwrap();
    assert_eq!(
        standings(&Report::read(&file).unwrap()),
        [Standing::Conformant]
    );
}

#[test]
fn obstacles_and_skips_come_with_their_reasons() {
    let result = profiled("p v x").profiles().remove(0);
    let stated = |remarks: &[Remark]| {
        remarks
            .iter()
            .map(|remark| format!("{}: {}", remark.scenario, remark.reason))
            .collect::<Vec<_>>()
    };
    assert_eq!(stated(&result.obstacles), ["2: expected failure: known"]);
    assert_eq!(stated(&result.skipped), ["1: needs 1.35"]);
}

#[rstest]
#[case::filtered(|report: &mut Report| report.run.filters.push("--tags".into()), None)]
#[case::one_shard(|report: &mut Report| report.run.shard = Some(ShardInfo { index: 1, count: 2, plan: String::new() }), None)]
#[case::cut_short(|report: &mut Report| report.aborted = Some("killed".into()), Some(Standing::Partial))]
fn a_part_of_a_run_is_never_conformant(
    #[case] change: fn(&mut Report),
    #[case] standing: Option<Standing>,
) {
    let mut report = profiled("p p");
    change(&mut report);
    assert_eq!(standings(&report), Vec::from_iter(standing));
}

#[rstest]
#[case("1.29.4", [Standing::Conformant, Standing::NotConformant])]
#[case(NAMED_VERSIONS, [Standing::NotConformant, Standing::NotConformant])]
fn a_failure_counts_on_its_version_or_else_on_all(
    #[case] label: &str,
    #[case] expected: [Standing; 2],
    #[values(false, true)] is_crash: bool,
) {
    let mut report = profiled("p p f");
    report.results[1].case.kubernetes = "1.29.4".into();
    let CaseResult { case, outcome, .. } = &mut report.results[2];
    case.kubernetes = label.into();
    if let (true, Outcome::Failed(failure)) = (is_crash, outcome) {
        (case.profile, case.file, failure.at) = (None, String::new(), FailedAt::Crash);
    }
    assert_eq!(standings(&report), expected);
}

#[rstest]
#[case("p c", Exit::Conformant)]
#[case("p? c", Exit::NoVerdict)]
fn a_profile_that_was_asked_for_must_have_run(#[case] scenarios: &str, #[case] exit: Exit) {
    let mut report = profiled(scenarios);
    report.run.requested_profiles = vec!["core".into()];
    assert_eq!(report.exit(), exit);
}

#[rstest]
#[case::conformant("p v c?", Exit::Conformant)]
#[case::partial("p s", Exit::Failed)]
#[case::expected_failure("p x", Exit::Failed)]
#[case::unclaimed("c", Exit::Failed)]
#[case::incomplete("p n", Exit::NoVerdict)]
#[case::incomplete_and_refuted("x n", Exit::Failed)]
fn a_required_standing_decides_the_exit_status_and_junit_agrees(
    #[case] scenarios: &str,
    #[case] exit: Exit,
) {
    let mut report = profiled(scenarios);
    report.run.require = Some(Requirement::Conformant);
    assert_eq!(report.exit(), exit);
    let xml = junit(&report);
    assert_valid(&xml);
    assert_eq!(
        xml.contains(r#"<failure type="standing""#),
        exit == Exit::Failed
    );
    let standing = standings(&report)[0];
    assert!(
        xml.contains(&format!(
            r#"<property name="standing of core" value="{standing}"/>"#
        )),
        "{xml}"
    );
}

#[test]
fn a_required_profile_must_have_a_standing_on_every_version() {
    let mut report = profiled("p p");
    let case = &mut report.results[1].case;
    (case.kubernetes, case.profile) = ("1.25.3".into(), None);
    report.run.requested_profiles = vec!["core".into()];
    report.run.require = Some(Requirement::Conformant);
    let why = report.unmet_requirement().unwrap();
    assert!(why.ends_with("core has no standing on 1.25.3"), "{why}");
}
