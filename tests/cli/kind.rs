//! `--backend kind`, as far as it goes without a node.
//!
//! No test here can reach a Docker engine: `PATH` holds nothing but stand-ins, kind and the
//! backend talk to Docker only through the `docker` in `PATH`, and `DOCKER_HOST` leads nowhere.

use std::{fs, os::unix::fs::symlink, process::Command};

use kueue_conformance_checks::{Object, kind};
use kueue_conformance_harness::{
    binaries::{ProgramOptions, ProgramStore},
    report::Status,
    util::{version::Minor, yaml},
};
use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Ended, Folder, Running, host::Host};

/// Enough of an engine for the real kind to write its kubeadm files, each to `CONTAINER.conf`. kubeadm then fails.
const DOCKER_FOR_KIND: &str = r#"echo "docker $*" >> calls
case "$*" in
  -v) echo "Docker version 28.0.0" ;;
  info*json*) echo "{}" ;;
  "network ls"*) echo kind ;;
  "network inspect kind") echo '[{"Id": "kind"}]' ;;
  run*) echo "$3" >> containers ;;
  logs*) echo "Reached target Multi-User System" ;;
  ps*) [ ! -f containers ] || /bin/cat containers ;;
  inspect*kind.role*control-plane) echo control-plane ;;
  inspect*kind.role*) echo worker ;;
  inspect*IPAddress*) echo "192.0.2.1," ;;
  exec*/kind/version) echo v1.34.0 ;;
  exec*/dev/stdin*) /bin/cat > "$4.conf" ;;
  exec*"kubeadm init"*) echo "no kubeadm here"; exit 1 ;;
esac"#;

const AGREEABLE_DOCKER: &str = r#"echo "docker $*" >> calls
[ "$1" != save ] || : > "$3""#;
/// Hands out a cluster that exists already.
const LENDING_KIND: &str = r#"echo "kind $*" >> calls
[ "$1" != get ] || echo node
[ "$1" != create ] || /bin/cat kubeconfig > "$KUBECONFIG""#;

/// A stand-in for kind, which is new enough for any node image.
fn kind_that(body: &str) -> String {
    format!("[ \"$1\" != version ] || {{ echo kind v0.99.0; exit; }}\n{body}")
}

fn sealed(folder: &Folder, mut command: Command) -> Ended {
    let nowhere = format!("unix://{}", folder.path("no.sock").display());
    command
        .current_dir(folder.path(""))
        .env("PATH", folder.path("bin"))
        .env("DOCKER_HOST", nowhere)
        .env("KUBECONFIG", folder.path("users-own"));
    Running::start(command).finish()
}

fn run(folder: &Folder, arguments: &str) -> Ended {
    sealed(
        folder,
        folder.command(&format!("run --backend kind --lanes 1 {arguments}")),
    )
}

fn calls(folder: &Folder, start: &str) -> Vec<String> {
    let all = fs::read_to_string(folder.path("calls")).unwrap();
    all.lines()
        .filter(|call| call.starts_with(start))
        .map(str::to_owned)
        .collect()
}

fn with_real_kind() -> Folder {
    let store = ProgramStore::new(ProgramOptions {
        cache_dir: Some(crate::support::cache_folder()),
        ..ProgramOptions::default()
    });
    let program = tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(store.kind(Minor::new(0, 31)))
        .unwrap();
    let folder = Folder::new();
    folder.script("bin/docker", DOCKER_FOR_KIND);
    symlink(program, folder.path("bin/kind")).unwrap();
    folder
}

#[test]
#[ignore = "needs the kind program"]
fn kind_accepts_every_file_in_kind_configs() {
    let create = |text: &str| {
        let folder = with_real_kind();
        let mut command = Command::new(folder.write("shape.yaml", text).path("bin/kind"));
        command.args(["create", "cluster", "--config", "shape.yaml"]);
        (sealed(&folder, command), folder)
    };
    let files: Vec<_> = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/kind-configs"))
        .unwrap()
        .collect();
    assert!(!files.is_empty());
    for file in files {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        let (ended, folder) = create(&text);
        ended.assert(1, &["no kubeadm here"]);
        assert_eq!(
            calls(&folder, "docker run").len(),
            text.matches("role:").count()
        );
        create(&text.replace("role: control-plane", "role: boss"))
            .0
            .assert(1, &["not a valid node role"]);
    }
}

#[test]
#[ignore = "needs the kind program"]
fn kind_builds_what_a_scenario_needs_and_a_failure_leaves_logs_but_no_cluster() {
    let folder = with_real_kind();
    folder.write(
        "nodes.feature",
        r#"Feature: Sample
  @id.nodes
  Scenario: Nodes
    Given a cluster with the feature gates "JobManagedBy=true"
    And the cluster has these nodes:
      | name | kubelet |
      | old  | 1.33    |
    And a queue "team" with 1 cpu
    When Job "a" is submitted to "team"
    And a node of Job "a" is lost
    Then Job "a" waits
"#,
    );

    run(&folder, "nodes.feature --node-image mine:v1.34.0")
        .assert(3, &["no kubeadm here", "--backend process"]);

    let nodes = calls(&folder, "docker run");
    let node = |role: &str| {
        nodes
            .iter()
            .find(|call| call.contains(&format!("role={role}")))
            .unwrap()
    };
    assert!(node("control-plane").ends_with(" mine:v1.34.0"));
    assert!(node("worker").contains(" kindest/node:v1.33.1@sha256:"));
    let worker = node("worker").split(' ').nth(3).unwrap();
    let written =
        yaml::documents(&fs::read_to_string(folder.path(&format!("{worker}.conf"))).unwrap())
            .unwrap();
    let part = |name: &str| written.iter().find(|part| part["kind"] == name).unwrap();
    let api_server = &part("ClusterConfiguration")["apiServer"]["extraArgs"];
    assert_eq!(api_server["etcd-compaction-interval"], "0");
    assert_eq!(api_server["default-unreachable-toleration-seconds"], "1");
    assert_eq!(api_server["feature-gates"], "JobManagedBy=true");
    assert_eq!(part("JoinConfiguration")["nodeRegistration"]["name"], "old");
    assert_eq!(part("KubeletConfiguration")["nodeLeaseDurationSeconds"], 8);

    let cluster = worker.strip_suffix("-worker").unwrap();
    assert!(
        folder
            .path(&format!("reports/evidence/{cluster}/{worker}"))
            .is_dir()
    );
    assert!(calls(&folder, "docker rm").concat().contains(worker));
    assert!(!folder.path("users-own").exists() && crate::support::is_empty(&folder.path("tmp")));
}

/// The host's simulated kubelet runs the Deployment's pods, and the host's manager does their work.
#[test]
fn a_release_is_deployed_configured_and_rolled() {
    let host = Host::start();
    let folder = host.visitor();
    folder
        .script("bin/docker", AGREEABLE_DOCKER)
        .script("bin/kind", &kind_that(LENDING_KIND));
    let release = yaml::documents(&folder.tool(crate::support::PROGRAM, &["manifests"])).unwrap();
    // The host's webhooks must keep leading to the host's manager.
    let release = release
        .into_iter()
        .filter(|object| !object["kind"].text().contains("Webhook"));
    let release = release.map(|object| {
        let mut installed = host.list(kind::CRD).into_iter();
        installed
            .find(|crd| crd.name() == object.name())
            .map_or(object, |mut crd| {
                crd["metadata"] = json!({"name": crd.name()});
                crd
            })
    });
    let release =
        json!({"apiVersion": "v1", "kind": "List", "items": release.collect::<Vec<Value>>()});
    folder.write("manifests.yaml", release.to_string()).write(
        "roll.feature",
        r#"Feature: Sample
  @id.roll
  Scenario: Roll
    Given a queue "team" with 1 cpu
    When the implementation is killed and restarted
    And the implementation is reconfigured with:
      """
      clientConnection: {qps: 123}
      featureGates: {PartialAdmission: true}
      """
    And Job "a" is submitted to "team"
    Then Job "a" runs 1 pod
    And the pod of "a" has:
      | spec.nodeName | kueue-conformance-simulated |
"#,
    );
    let version = host.list(kind::NODE)[0]["status"]["nodeInfo"]["kubeletVersion"].clone();

    let arguments = format!(
        "roll.feature --manifests manifests.yaml --image mine:1 --kubernetes {}",
        version.text()
    );
    run(&folder, &arguments).assert(0, &[]);

    folder.assert_results(&[("roll", Status::Passed)]);
    let verbs: Vec<_> = calls(&folder, "kind")
        .iter()
        .map(|call| call.split(' ').nth(1).unwrap().to_owned())
        .collect();
    assert_eq!(verbs, ["create", "get", "delete"]);
    let loads = calls(&folder, "docker exec --interactive");
    assert_eq!(
        loads,
        ["docker exec --interactive node ctr --namespace=k8s.io images import -"]
    );
    let signals: Vec<_> = calls(&folder, "docker exec kueue")
        .iter()
        .map(|call| call.split(' ').nth(8).unwrap().to_owned())
        .collect();
    assert_eq!(signals, ["SIGSTOP", "SIGKILL"]);
    let pod = host.wait_for(kind::POD, |pod| pod.namespace() == "kueue-system");
    let manager = &pod["spec"]["containers"][0];
    assert_eq!(manager["image"], "mine:1");
    assert!(
        manager["args"]
            .to_string()
            .contains("PartialAdmission=true"),
        "{manager}"
    );
    let maps = host.list(kind::CONFIG_MAP);
    assert!(
        maps.iter()
            .any(|map| map["data"].to_string().contains(r#"qps\": 123"#))
    );
}

#[rstest]
#[case::missing(None, "there is no `docker` in PATH")]
#[case::stopped(
    Some("echo 'Cannot connect to the Docker daemon' >&2; exit 1"),
    "Cannot connect to the Docker daemon"
)]
fn without_docker_the_process_backend_is_named(
    #[case] docker: Option<&str>,
    #[case] problem: &str,
) {
    let folder = Folder::new();
    if let Some(body) = docker {
        folder.script("bin/docker", body);
    }
    run(&folder, "--name ^admission.fits$").assert(3, &[problem, "--backend process"]);
    folder.assert_no_verdict("needs a running Docker engine");
}

#[rstest]
#[case::left("", 1)]
#[case::kept("--keep", 0)]
fn the_next_run_deletes_the_cluster_of_a_killed_one(#[case] keep: &str, #[case] deletions: usize) {
    let folder = Folder::new();
    let arguments = "--name ^admission.fits$";
    folder.script("bin/docker", AGREEABLE_DOCKER).script(
        "bin/kind",
        &kind_that(r#"echo "kind $*" >> calls; [ "$1" != create ] || kill -s KILL $PPID"#),
    );
    assert_eq!(run(&folder, &format!("{arguments} {keep}")).status, None);
    let created = calls(&folder, "kind create").remove(0);
    let deletion = format!(
        "kind delete cluster --name {}",
        created.split(' ').nth(4).unwrap()
    );

    // What cannot be deleted now is left for the run after.
    folder.script("bin/kind", &kind_that("exit 1"));
    run(&folder, arguments).assert(3, &[]);
    folder.script(
        "bin/kind",
        &kind_that(r#"echo "kind $*" >> calls; [ "$1" = delete ]"#),
    );
    run(&folder, arguments).assert(3, &[]);

    assert_eq!(calls(&folder, &deletion).len(), deletions);
    assert!(crate::support::is_empty(&folder.path("tmp")));
}

#[test]
fn the_reference_image_must_have_been_built() {
    let folder = Folder::new();
    folder.script("bin/docker", r#"[ "$1" = info ]"#);
    run(&folder, "--name ^admission.fits$").assert(3, &["docker build --tag kueue-conformance:"]);
}

#[rstest]
#[case("--command manager", "--command does not go with --backend kind")]
#[case("--node-image mine:latest", "write 1.30.3=IMAGE")]
#[case("--kubernetes 1.20", "unknown Kubernetes version 1.20")]
fn what_kind_cannot_use_is_refused(#[case] arguments: &str, #[case] complaint: &str) {
    run(&Folder::new(), arguments).assert(2, &[complaint]);
}

#[test]
fn real_containers_are_skipped_elsewhere() {
    let folder = Folder::new();
    folder.run("run --tags @containers").assert(3, &[]);
    assert!(
        folder
            .junit()
            .contains("--backend process cannot run real containers")
    );
}
