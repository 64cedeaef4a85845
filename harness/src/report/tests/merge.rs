//! Tests of merging stored runs.

use std::path::PathBuf;

use super::*;

struct Runs {
    root: tempfile::TempDir,
    options: MergeOptions,
}

impl Runs {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let options = MergeOptions {
            out: Some(root.path().join("out")),
            ..MergeOptions::default()
        };
        Self { root, options }
    }

    /// Stores a run of one scenario, and returns its folder.
    fn add(&mut self, id: &str, letter: char, change: impl FnOnce(&mut Report)) -> PathBuf {
        let folder = self
            .root
            .path()
            .join(self.options.folders.len().to_string());
        let mut report = Report {
            results: vec![result(id, letter)],
            ..stored()
        };
        report.results[0].case.profile = Some("core".into());
        report.results[0].evidence = Some("evidence/e".into());
        change(&mut report);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(JSON_FILE), report.to_json().unwrap()).unwrap();
        self.options.folders.push(folder.clone());
        folder
    }

    fn add_shard(&mut self, index: u32, count: u32, plan: &str) {
        self.add(&index.to_string(), 'p', |report| {
            report.run.shard = Some(ShardInfo {
                index,
                count,
                plan: plan.into(),
            })
        });
    }

    fn out(&self) -> PathBuf {
        self.root.path().join("out")
    }

    /// Merges the runs, and checks that the result is what was written to disk.
    fn merged(&self) -> Report {
        let merged = merge::<ReportError>(&self.options, || Ok(None))
            .unwrap()
            .report;
        assert_eq!(Report::read(self.out()).unwrap(), merged);
        merged
    }

    fn error(&self) -> String {
        merge::<ReportError>(&self.options, || Ok(None))
            .err()
            .unwrap()
            .to_string()
    }
}

#[rstest]
#[case(&[(2, "a"), (1, "a")], None)]
#[case(&[(1, "a")], Some("lacks its shard 2/2"))]
#[case(&[(1, "a"), (2, "b")], Some("lacks its shard 1/2"))]
fn only_all_shards_of_one_plan_give_a_verdict(
    #[case] shards: &[(u32, &str)],
    #[case] gap: Option<&str>,
) {
    let mut runs = Runs::new();
    shards
        .iter()
        .for_each(|(index, plan)| runs.add_shard(*index, 2, plan));
    let merged = runs.merged();
    let verdict = (merged.exit(), merged.profiles()[0].standing);
    match gap {
        None => assert_eq!(verdict, (Exit::Conformant, Standing::Conformant)),
        Some(gap) => {
            assert_eq!(verdict, (Exit::NoVerdict, Standing::Partial));
            assert!(merged.aborted.unwrap().contains(gap));
        }
    }
}

#[rstest]
#[case("1.34", None)]
#[case("1.33", Some("there is no run on Kubernetes 1.33"))]
fn a_missing_version_is_no_verdict(#[case] version: &str, #[case] gap: Option<&str>) {
    let mut runs = Runs::new();
    runs.add("a", 'p', |_| {});
    runs.options.kubernetes = vec![version.parse().unwrap()];
    assert_eq!(runs.merged().aborted.as_deref(), gap);
}

#[test]
fn an_abort_or_a_filter_in_one_run_applies_to_the_merged_report() {
    let mut runs = Runs::new();
    runs.add("a", 'p', |_| {});
    runs.add("b", 'p', |report| {
        (report.aborted, report.run.filters) = (Some("killed".into()), vec!["--name".into()])
    });
    let merged = runs.merged();
    assert_eq!(
        (merged.exit(), merged.profiles()),
        (Exit::NoVerdict, Vec::new())
    );
}

#[test]
fn the_overrides_and_the_requirement_of_each_run_are_kept() {
    let mut runs = Runs::new();
    runs.add("a", 'p', |report| {
        report.run.overrides = vec![changed("one")]
    });
    runs.add("b", 'p', |report| {
        report.run.overrides = vec![changed("one"), changed("two")];
        report.run.require = Some(Requirement::Conformant);
    });
    let run = runs.merged().run;
    assert_eq!(run.overrides, [changed("one"), changed("two")]);
    assert_eq!(run.require, Some(Requirement::Conformant));
}

#[test]
fn runs_that_disagree_are_flaky_and_each_keeps_its_evidence() {
    let mut runs = Runs::new();
    for letter in ['p', 'f'] {
        let evidence = runs.add("a", letter, |_| {}).join("evidence/e");
        fs::create_dir_all(&evidence).unwrap();
        fs::write(evidence.join("manager.log"), letter.to_string()).unwrap();
    }
    let merged = runs.merged();
    let log = |result: &CaseResult| {
        fs::read_to_string(
            runs.out()
                .join(result.evidence.as_ref().unwrap())
                .join("manager.log"),
        )
        .unwrap()
    };
    assert_eq!(merged.results.iter().map(log).collect::<String>(), "pf");
    assert_eq!(merged.counts().flaky, 1);
}

#[rstest]
#[case(|report: &mut Report| report.run.target = "other".into(), "the target is sample in one and other in the other")]
#[case(|report: &mut Report| report.run.target_version = None, "the target's version is v1.0")]
#[case(|report: &mut Report| report.run.suite.digest.push('0'), "the suite is")]
#[case(|report: &mut Report| report.run.tolerated_defects = [("flaw".into(), "why".into())].into(), "is none in one and flaw in the other")]
#[case(|_: &mut Report| {}, "they are the same run")]
fn unrelated_runs_are_refused_and_leave_no_pass(
    #[case] change: fn(&mut Report),
    #[case] expected: &str,
) {
    let mut runs = Runs::new();
    runs.add("a", 'p', |_| {});
    runs.merged();
    runs.add("a", 'p', change);
    assert!(runs.error().contains(expected), "{}", runs.error());
    assert!(!runs.out().join(JUNIT_FILE).exists());
}

#[test]
fn an_input_is_never_overwritten() {
    let mut runs = Runs::new();
    let input = runs.add("a", 'p', |_| {});
    runs.options.out = Some(input.join("../0"));
    assert!(runs.error().contains("--out would replace"));
    Report::read(input).unwrap();
}

#[rstest]
#[case('p', true, Status::Passed)]
#[case('p', false, Status::Failed)]
#[case('x', false, Status::Failed)]
#[case('n', false, Status::NoVerdict)]
fn stored_histories_are_checked_again(
    #[case] letter: char,
    #[case] by_harness: bool,
    #[case] status: Status,
    #[values("", "worker-east")] cluster: &str,
) {
    let mut runs = Runs::new();
    store_history(
        &runs
            .add("a", letter, |_| {})
            .join("evidence/e")
            .join(cluster),
        by_harness,
    );
    let outcome = runs.merged().results.remove(0).outcome;
    assert_eq!(Status::from(&outcome), status);
    if let Outcome::Failed(failure) = outcome {
        assert_eq!(
            (failure.at.to_string(), failure.moment.unwrap().to_string()),
            (
                "invariant broken: gate".into(),
                "2026-01-02T03:04:07Z".into()
            )
        );
    }
}

#[rstest]
fn no_path_or_link_leads_out_of_a_report_folder(
    #[values("evidence/../../private", "evidence/link", "evidence")] path: &str,
) {
    let mut runs = Runs::new();
    let private = runs.root.path().join("private");
    store_history(&private, false);
    let evidence = runs
        .add("a", 'p', |report| {
            report.results[0].evidence = Some(path.into())
        })
        .join("evidence");
    fs::create_dir(&evidence).unwrap();
    std::os::unix::fs::symlink(&private, evidence.join("link")).unwrap();
    std::os::unix::fs::symlink(
        private.join("history.jsonl"),
        evidence.join("history.jsonl"),
    )
    .unwrap();
    assert_eq!(runs.merged().exit(), Exit::Conformant);
    assert!(!runs.out().join("evidence/1.34.3/a/history.jsonl").exists());
}
