//! Tests of locking, clearing and writing a report folder.

use super::*;
use crate::evidence::{self, own_files::OwnFiles};

const LOG: &str = "evidence/1.34.3/a/anything.log";

fn names(out: &Path) -> Vec<String> {
    let entries = fs::read_dir(out).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

/// Creates a folder with a passed run, its evidence and a rehearsal summary.
fn earlier_pass() -> tempfile::TempDir {
    let out = tempfile::tempdir().unwrap();
    let folder = Folder::acquire(out.path()).unwrap();
    evidence::write(out.path(), Path::new(LOG), "logged").unwrap();
    folder.save(&mut report("p")).unwrap();
    folder.write_rehearsal(REHEARSAL_SUMMARY, "fine").unwrap();
    out
}

#[test]
fn acquiring_a_folder_removes_an_earlier_run_and_nothing_else() {
    let out = earlier_pass();
    fs::write(out.path().join("notes.txt"), "mine").unwrap();
    Folder::acquire(out.path()).unwrap();
    assert_eq!(
        names(out.path()),
        [crate::evidence::own_files::LIST, "notes.txt"]
    );
}

#[rstest]
fn a_file_that_the_user_added_or_edited_is_kept_and_no_pass_is(
    #[values(LOG, "evidence/1.34.3/a/manager.log", "evidence/.hidden")] file: &str,
) {
    let out = earlier_pass();
    fs::write(out.path().join(file), "mine").unwrap();
    let error = remove_earlier(out.path()).unwrap_err().to_string();
    assert!(error.contains(file), "{error}");
    assert_eq!(fs::read_to_string(out.path().join(file)).unwrap(), "mine");
    assert_eq!(
        names(out.path()),
        [crate::evidence::own_files::LIST, EVIDENCE_FOLDER]
    );
}

#[test]
fn a_file_is_written_without_credentials_and_never_over_the_users() {
    let out = tempfile::tempdir().unwrap();
    let (files, name) = (
        OwnFiles::new(out.path().into(), |_, _| false),
        Path::new("a.log"),
    );
    let content = || fs::read_to_string(out.path().join(name)).unwrap();
    files.write(name, "first").unwrap();
    files.write(name, "password=s3cret").unwrap();
    assert_eq!(content(), "password=***");
    fs::write(out.path().join(name), "mine").unwrap();
    files.write(name, "third").unwrap_err();
    files.remove(name).unwrap();
    assert_eq!(content(), "mine");
}

#[test]
fn a_folder_has_one_owner_at_a_time() {
    let out = tempfile::tempdir().unwrap();
    let first = open(out.path(), &["a"]).unwrap();
    assert!(matches!(
        remove_earlier(out.path()),
        Err(ReportError::InUse(_))
    ));
    assert_eq!(names(out.path()), [JUNIT_FILE, JSON_FILE]);
    drop(first);
    remove_earlier(out.path()).unwrap();
}

#[rstest]
fn when_one_report_cannot_be_written_no_other_says_pass(
    #[values(JSON_FILE, JUNIT_FILE, HTML_FILE)] blocked: &str,
) {
    let out = tempfile::tempdir().unwrap();
    let mut reporter = open(out.path(), &["a"]).unwrap();
    reporter.record(Event::CaseFinished(result("a", 'p')));
    fs::create_dir(out.path().join(format!(".{blocked}.draft"))).unwrap();
    reporter.finish(None).unwrap_err();
    for name in [JSON_FILE, JUNIT_FILE, HTML_FILE] {
        let text = fs::read_to_string(out.path().join(name)).ok();
        let says_why = text.map(|text| text.contains("cannot write reports"));
        assert_eq!(says_why, (name != blocked).then_some(true), "{name}");
    }
}

#[test]
fn when_a_rehearsals_summary_cannot_be_written_no_report_is_left() {
    let out = tempfile::tempdir().unwrap();
    let folder = Folder::acquire(out.path()).unwrap();
    folder.save(&mut report("p")).unwrap();
    fs::write(out.path().join(REHEARSAL_SUMMARY), "mine").unwrap();
    folder.check_rehearsal().unwrap_err();
    folder
        .write_rehearsal(REHEARSAL_SUMMARY, "fine")
        .unwrap_err();
    assert_eq!(names(out.path()), [REHEARSAL_SUMMARY]);
}
