//! Tests that a stored report must agree with its own summary.

use super::*;

#[rstest]
#[case::failed_row_deleted("/results/1", None, "its summary says a failure")]
#[case::skipped_row_deleted("/results/3", None, "1 skipped")]
#[case::status("/exitStatus", Some(0.into()), "says exit status 0, and its results give 1")]
#[case::verdict("/implementation/verdict", Some("passed".into()), "its summary says a pass")]
#[case::platform("/platform/counts/failed", Some(1.into()), "1 failed")]
#[case::standing("/profiles/0/standing", Some("conformant".into()), "the profile core on 1.34.3")]
#[case::profile_deleted("/profiles/0", None, "the profile core on 1.34.3")]
#[case::failed_step(
    "/results/0/steps",
    Some(serde_json::json!(result("b", 'f').steps)),
    "`Then it runs` did not pass"
)]
fn a_report_that_contradicts_itself_is_refused(
    #[case] pointer: &str,
    #[case] value: Option<serde_json::Value>,
    #[case] expected: &str,
) {
    let mut json: serde_json::Value = serde_json::from_slice(&stored().to_json().unwrap()).unwrap();
    match (value, pointer.rsplit_once('/').unwrap()) {
        (Some(value), _) => *json.pointer_mut(pointer).unwrap() = value,
        (None, (list, index)) => {
            let list = json.pointer_mut(list).unwrap().as_array_mut().unwrap();
            list.remove(index.parse().unwrap());
        }
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json.to_string()).unwrap();
    let error = Report::read(&file).unwrap_err().to_string();
    assert!(
        error.contains("contradicts itself") && error.contains(expected),
        "{error}"
    );
}

#[rstest]
#[case("1.29.4", None, Exit::NoVerdict)]
#[case("1.29.4", Some(ShardInfo { index: 1, count: 2, plan: String::new() }), Exit::Conformant)]
#[case(NAMED_VERSIONS, None, Exit::Conformant)]
fn a_selected_version_with_only_skips_is_no_verdict(
    #[case] version: &str,
    #[case] shard: Option<ShardInfo>,
    #[case] exit: Exit,
) {
    let mut report = report("p s");
    report.results[1].case.kubernetes = version.into();
    report.run.shard = shard;
    let json = String::from_utf8(report.to_json().unwrap()).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &file,
        json.replace(r#""exitStatus": 3"#, r#""exitStatus": 0"#),
    )
    .unwrap();
    assert_eq!(Report::read(&file).unwrap().exit(), exit);
    assert_eq!(junit(&report).contains("<error"), exit == Exit::NoVerdict);
}
