//! The report folder, stored reports and credentials, through the command line.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::symlink,
    thread,
};

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Folder, QUICK_AND_ENDLESS, Running};

const CASE: &str = "evidence/1.34.3/runs";
/// Writes reports, and needs no cluster.
const EMPTY_RUN: &str = "run --name ^nothing$";

impl Folder {
    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn has_reports(&self, out: &str) -> bool {
        let names = ["junit.xml", "report.json", "report.html"];
        names.iter().any(|name| self.path(out).join(name).is_file())
    }

    fn edit(&self, name: &str, change: impl FnOnce(&mut Value)) {
        let mut json = serde_json::from_str(&self.read(name)).unwrap();
        change(&mut json);
        self.write(name, json.to_string());
    }
}

#[rstest]
#[case("run --profile coer", "reports")]
#[case("run --repeat 0 --out there", "there")]
#[case("run --out=there --shard 3/2", "there")]
#[case("--unknown run", "reports")]
#[case("explore --duration soon", "reports")]
#[case("rehearse --out there", "there")]
#[case("report --out there", "there")]
#[case("run --require conformant --shard 1/2", "reports")]
fn a_refused_command_line_leaves_no_pass(#[case] arguments: &str, #[case] out: &str) {
    let folder = Folder::new();
    folder.with_earlier_pass(out).run(arguments).assert(2, &[]);
    assert!(crate::support::is_empty(&folder.path(out)));
}

#[test]
fn a_refused_variable_leaves_no_pass_in_the_folder_that_another_names() {
    let folder = Folder::new();
    folder
        .with_earlier_pass("there")
        .with_earlier_pass("reports");
    let mut command = folder.command(EMPTY_RUN);
    command
        .env("KUEUE_CONFORMANCE_REQUIRE", "splendid")
        .env("KUEUE_CONFORMANCE_OUT", "there");
    Running::start(command).finish().assert(2, &["splendid"]);
    assert!(!folder.has_reports("there") && folder.has_reports("reports"));
}

#[rstest]
#[case("run --help", 0, "conformant only with --require")]
#[case("run --unknown --help", 2, "--unknown")]
#[case("lint --unknown", 2, "--unknown")]
#[case("report reports --unknown", 2, "--unknown")]
#[case("report reports --out reports --unknown", 2, "--unknown")]
fn help_and_inputs_touch_nothing(#[case] arguments: &str, #[case] status: i32, #[case] says: &str) {
    let folder = Folder::new();
    let ended = folder.with_earlier_pass("reports").run(arguments);
    ended.assert(status, &[says]);
    assert!(folder.has_reports("reports"));
}

#[rstest]
fn a_file_of_the_users_is_never_lost(
    #[values("junit.xml", "report.json", "report.html", "evidence/photo.txt")] file: &str,
    #[values("run typo.feature", "report nowhere")] command: &str,
) {
    let folder = Folder::new();
    let ended = folder
        .write(file, "mine")
        .run(&format!("{command} --out ."));
    assert_eq!(folder.read(file), "mine");
    ended.assert(2, &[file, "would be lost"]);
}

#[rstest]
fn a_file_of_the_users_among_earlier_evidence_is_kept_and_the_pass_is_not(
    #[values("notes.txt", "mine.log", "../../copy/history.jsonl")] name: &str,
) {
    let (folder, file) = (Folder::new(), format!("reports/{CASE}/{name}"));
    folder.with_earlier_pass("reports").write(&file, "mine");
    folder.run(EMPTY_RUN).assert(2, &["would be lost"]);
    assert_eq!(folder.read(&file), "mine");
    assert!(!folder.has_reports("reports"));
    fs::remove_file(folder.path(&file)).unwrap();
    folder.run(EMPTY_RUN).assert(3, &["no scenario ran"]);
}

#[rstest]
fn a_link_is_neither_followed_nor_replaced(#[values("junit.xml", "evidence")] name: &str) {
    let folder = Folder::new();
    folder.with_earlier_pass("kept");
    symlink(folder.path("kept").join(name), folder.path(name)).unwrap();
    let ended = folder.run(&format!("{EMPTY_RUN} --out ."));
    ended.assert(2, &["would be lost"]);
    assert!(folder.path(name).is_symlink());
    folder.run("report kept").assert(0, &["checked again: 1"]);
}

#[test]
fn one_run_at_a_time_has_a_folder_until_it_is_killed() {
    let folder = Folder::new();
    folder.with_earlier_pass("reports").with_earlier_pass("old");
    folder.tool("mkfifo", &["slow.feature"]);
    let first = folder.start("run slow.feature");
    // This returns once the run reads its feature, which never comes.
    let pipe = fs::File::create(folder.path("slow.feature")).unwrap();
    for second in [EMPTY_RUN, "report old --out reports"] {
        folder.run(second).assert(2, &["another run is writing"]);
    }
    drop((first, pipe));
    for _ in 0..2 {
        folder.run("report old --out reports").assert(0, &[]);
    }
}

#[test]
fn a_summary_that_the_rows_contradict_is_refused() {
    let folder = Folder::new();
    folder.with_earlier_pass("old").with_earlier_pass("new");
    folder.edit("new/report.json", |report| {
        report["exitStatus"] = json!(1);
        report["implementation"]["counts"]["failed"] = json!(1);
    });
    for command in ["report new", "compare old new", "compare new old"] {
        folder.run(command).assert(2, &["contradicts itself"]);
    }
}

#[rstest]
fn a_history_that_is_cut_short_is_refused(#[values(1, 4)] lines: usize) {
    let (folder, file) = (Folder::new(), format!("old/{CASE}/history.jsonl"));
    let history = folder.with_earlier_pass("old").read(&file);
    let kept: String = history.split_inclusive('\n').take(lines).collect();
    let ended = folder.write(&file, kept).run("report old");
    ended.assert(2, &["history.jsonl: it is cut short"]);
}

#[test]
fn an_invariant_that_is_expected_to_break_hides_no_other_in_a_stored_history() {
    let folder = Folder::new();
    folder
        .with_earlier_pass("old")
        .edit("old/report.json", |report| {
            let at = json!({"kind": "invariant", "name": "checks"});
            let failure = json!({"at": at, "expected": "", "lastSeen": "", "waiting": []});
            report["results"][0]["outcome"] =
                json!({"status": "expectedFailure", "failure": failure, "reason": "known"});
            report["implementation"]["counts"]["passed"] = json!(0);
            report["implementation"]["counts"]["expectedFailures"] = json!(1);
        });
    let job = |suspend| json!({"kind": "Job", "metadata": {"name": "a", "uid": "u"}, "spec": {"suspend": suspend}});
    let unreserved = json!({"kind": "Workload", "metadata": {"name": "b"}, "status": {"conditions": [{"type": "Admitted", "status": "True"}]}});
    let mut history =
        r#"{"formatVersion":1,"completeThrough":9,"restarts":[],"writes":1}"#.to_owned();
    for (revision, (object, status)) in
        (1..).zip([(unreserved, 0), (job(true), 0), (job(false), 1)])
    {
        let write = json!({"revision": revision, "at": "2026-01-02T03:04:05Z", "deleted": false, "byHarness": false, "object": object});
        history += &format!("\n{write}");
        folder.write(&format!("old/{CASE}/history.jsonl"), &history);
        folder.run("report old").assert(status, &[]);
    }

    folder.edit("old/report.json", |report| {
        report["results"][0]["outcome"]["also"] = json!([{"kind": "invariant", "name": "gate"}]);
    });
    folder.run("report old").assert(0, &[]);
}

#[test]
fn a_version_with_only_skips_is_no_verdict_and_no_baseline() {
    let folder = Folder::new();
    let feature = "Feature: New\n@id.new @kubernetes.min.1.30\nScenario: New\n\
        Given a queue \"team\" with 1 cpu\nWhen Job \"a\" is submitted to \"team\"\nThen Job \"a\" runs 1 pod\n";
    folder.with_earlier_pass("new").write("a.feature", feature);
    folder.run("run a.feature --kubernetes 1.25").assert(3, &[]);
    let suite = json!(folder.report().run.suite);
    let version = json!(folder.report().run.target_version);
    folder.edit("new/report.json", |report| {
        (report["suite"], report["targetVersion"]) = (suite, version);
    });
    let merged = folder.run("report reports new");
    merged.assert(3, &["nothing was tested on Kubernetes 1.25"]);
    let compared = folder.run("compare reports new");
    compared.assert(2, &["nothing to compare with"]);
}

#[test]
fn a_pass_that_claims_no_profile_does_not_meet_a_requirement() {
    let folder = Folder::new();
    folder
        .with_earlier_pass("old")
        .run("report old --require conformant --out reports")
        .assert(1, &["claims no profile"]);
    assert!(folder.junit().contains(r#"<failure type="standing""#));
    assert!(folder.junit().contains("runs: Runs [Kubernetes 1.34.3]"));
}

#[test]
fn a_run_fails_if_a_required_profile_is_not_conformant() {
    let folder = Folder::new();
    let target = "manifests: manifests.yaml\ncommand: /bin/false\ncapabilities: []";
    folder.with_manifests().write("target.yaml", target);
    let mut command = folder.command("run --target target.yaml --profile cohorts");
    command.env("KUEUE_CONFORMANCE_REQUIRE", "conformant");
    let ended = Running::start(command).finish();
    ended.assert(1, &["--require conformant is not met: cohorts on"]);
    let standing = r#"<property name="standing of cohorts" value="not conformant"/>"#;
    assert!(folder.junit().contains(standing));
}

/// cargo finds a commit or a tag in its bare clone, but not `HEAD`.
#[rstest]
fn the_ci_templates_give_cargo_a_revision_only_if_one_is_set(
    #[values(include_str!("../../docs/ci/github.yaml"), include_str!("../../docs/ci/gitlab.yaml"))]
    template: &str,
    #[values("", "v1")] revision: &str,
) {
    assert!(!template.contains("HEAD"));
    let (_, arguments) = template.split_once("cargo install").unwrap();
    let arguments = arguments.lines().next().unwrap();
    let script =
        format!("REVISION={revision}; KUEUE_CONFORMANCE_REVISION={revision}; echo {arguments}");
    let words = Folder::new().tool("sh", &["-c", &script]);
    assert_eq!(words.contains("--rev"), !revision.is_empty(), "{words}");
    assert!(
        words.ends_with(&format!("{revision} kueue-conformance\n")),
        "{words}"
    );
}

#[test]
fn runs_that_name_their_own_versions_are_compared_without_one() {
    let folder = Folder::new();
    folder
        .with_earlier_pass("old")
        .edit("old/report.json", |report| {
            report["results"][0]["case"]["kubernetes"] = json!("named versions");
        });
    let ended = folder.run("compare old old");
    ended.assert(0, &["No regression"]);
    assert!(!ended.output.contains("on Kubernetes"), "{}", ended.output);
}

#[rstest]
#[case::one_path("at 12:00.feature", "at 12:00.feature")]
#[case::a_list("a.feature", "a.feature:a.feature")]
fn run_and_lint_read_a_colon_alike(#[case] file: &str, #[case] argument: &str) {
    let folder = Folder::new();
    folder.write(file, QUICK_AND_ENDLESS);
    for (command, status) in [("lint", 0), (EMPTY_RUN, 3)] {
        let mut command = folder.command(command);
        command.arg(argument);
        Running::start(command).finish().assert(status, &[]);
    }
}

#[test]
fn the_log_of_a_manager_that_does_not_start_loses_its_credentials() {
    let folder = Folder::new();
    let manager = "for word; do [ \"$last\" = --kubeconfig ] && cat \"$word\"; last=$word; done\n\
        echo; echo 'password: s3cret'; echo 'Authorization: Bearer s3cret'; echo no licence; exit 4";
    let target = "manifests: manifests.yaml\ncommand: ./manager";
    let ended = folder
        .with_manifests()
        .script("manager", manager)
        .write("target.yaml", target)
        .write("a.feature", QUICK_AND_ENDLESS)
        .run("run a.feature --target target.yaml");
    ended.assert(3, &["no licence"]);
    let reports = ["junit.xml", "report.json", "report.html"];
    let reports = reports.map(|name| folder.read(&format!("reports/{name}")));
    for text in reports.iter().chain([&ended.output]) {
        assert!(text.contains("password: ***"), "{text}");
        assert!(!text.contains("s3cret") && !text.contains("eyJ"), "{text}");
    }
}

#[rstest]
#[case("run --help", 0)]
#[case("run --repeat token=s3cret", 2)]
#[case("lint password=s3cret", 2)]
fn help_and_errors_quote_no_credential(#[case] arguments: &str, #[case] status: i32) {
    let folder = Folder::new();
    let mut command = folder.command(arguments);
    command.env("KUEUE_CONFORMANCE_TARGET", "https://me:s3cret@localhost/a");
    let ended = Running::start(command).finish();
    ended.assert(status, &["***"]);
    assert!(!ended.output.contains("s3cret"), "{}", ended.output);
}

#[test]
fn a_kubeconfigs_token_is_hidden_when_the_server_quotes_it() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request = BufReader::new(&stream).lines().map_while(Result::ok);
            request.take_while(|line| !line.is_empty()).for_each(drop);
            let status = json!({"kind": "Status", "status": "Failure", "code": 403, "reason": "Forbidden", "message": "who is open-sesame?"});
            write!(
                stream,
                "HTTP/1.1 403 Forbidden\r\nconnection: close\r\n\r\n{status}"
            )
            .ok();
        }
    });
    let kubeconfig = json!({
        "current-context": "a",
        "clusters": [{"name": "a", "cluster": {"server": server}}],
        "users": [{"name": "a", "user": {"token": "open-sesame"}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
    });
    let folder = Folder::new();
    let mut command = folder
        .write("kubeconfig", kubeconfig.to_string())
        .command("cleanup --kubeconfig kubeconfig --yes");
    command.env("NO_PROXY", "127.0.0.1");
    Running::start(command).finish().assert(3, &["who is ***?"]);
}
