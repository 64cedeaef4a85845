//! `--backend existing` and `cleanup`, against a control plane that another run keeps going.

use std::{collections::BTreeSet, fs};

use kueue_conformance_checks::{Object, kind, label};
use kueue_conformance_harness::{
    client::{Access, Api, Deletion, Write},
    report::{Outcome, Status},
};
use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{
    Folder, Running,
    host::{ENDLESS, Host},
    processes,
};

const RUN: &str = "run --backend existing --kubeconfig kubeconfig";

/// Passes once the test has labelled its Job.
const WAKING: &str = r#"Feature: Sample
  @id.waking
  Scenario: Waking
    Given a queue "team" with 1 cpu
    When Job "first" is submitted to "team"
    Then Job "first" runs 1 pod
    When Job "second" is submitted to "team"
    Then Job "second" waits
    When Job "first" succeeds
    Then within 10 minutes, Job "second" has:
      | metadata.labels.go | now |
"#;

/// Every object, without what Kubernetes changes by itself.
fn inventory(host: &Host) -> BTreeSet<String> {
    let served = host
        .runtime
        .block_on(async { host.api.served(kind::all()).await.unwrap() });
    let kinds = served.into_iter().filter(|kind| *kind != kind::EVENT);
    let objects = kinds.flat_map(|kind| host.list(kind));
    let describe = |object: Value| {
        let spec = match object["kind"].text() {
            "Lease" => &Value::Null,
            "Node" => &object["spec"]["unschedulable"],
            _ => &object["spec"],
        };
        let (labels, phase) = (&object["metadata"]["labels"], &object["status"]["phase"]);
        json!([
            object["kind"],
            object.name(),
            object.uid(),
            object.is_terminating(),
            labels,
            spec,
            phase
        ])
        .to_string()
    };
    objects
        .filter(|object| object.name() != "kube-root-ca.crt")
        .map(describe)
        .collect()
}

#[track_caller]
fn assert_unchanged(host: &Host, before: &BTreeSet<String>) {
    let after = inventory(host);
    let changed: Vec<_> = before.symmetric_difference(&after).collect();
    assert!(changed.is_empty(), "{changed:#?}");
}

fn run_of(object: &Value) -> &str {
    object["metadata"]["labels"][label::RUN].text()
}

/// Starts a run that does not end by itself, and gives its node once its Job runs there.
fn start_endless(host: &Host, folder: &Folder) -> (Running, Value) {
    let earlier = host.list(kind::NODE);
    let run = folder
        .write("endless.feature", ENDLESS)
        .start(&format!("{RUN} --yes endless.feature"));
    let node = host.wait_for(kind::NODE, |node| {
        earlier.iter().all(|known| known.uid() != node.uid())
    });
    host.wait_for(kind::POD, |pod| {
        pod.is_running() && pod["spec"]["nodeName"] == node.name() && !pod.owners().is_empty()
    });
    (run, node)
}

#[test]
fn part_of_the_suite_runs_and_leaves_the_cluster_as_it_was() {
    let host = Host::start();
    let (folder, before) = (host.visitor(), inventory(&host));
    let passing = [
        "admission.fits",
        "starting.placement",
        "flavors.in-order",
        "taints.own-toleration",
        "preemption.lower-priority",
        "indexed.succeeded-index-frees-quota",
        "events.run",
        "local-queue-flavors.listed",
        "provisioning.provisioned",
        "validation.job.queue-name",
        "admission.waits-for-quota",
    ];
    let skipped = [
        ("upgrades.node-loss", "cannot replace, drain or lose nodes"),
        ("upgrades.control-plane", "cannot upgrade the control plane"),
        (
            "restart.finished",
            "cannot stop, start or replace the implementation",
        ),
        ("pods-ready.timeout", "cannot configure the implementation"),
        ("multikueue.dispatch", "cannot start worker clusters"),
        (
            "priority.global-default",
            "cannot change what the whole cluster shares",
        ),
    ];
    let ids: Vec<_> = passing
        .into_iter()
        .chain(skipped.map(|(id, _)| id))
        .collect();

    let ended = folder.run(&format!(
        "{RUN} --yes --target reference --name ^({})$",
        ids.join("|")
    ));

    ended.assert(0, &[&host.access.server, "context conformance"]);
    let results = folder.report().results;
    assert_eq!(results.len(), ids.len());
    for result in results {
        match (
            skipped.iter().find(|(id, _)| *id == result.case.id),
            &result.outcome,
        ) {
            (None, Outcome::Passed) => {}
            (Some((_, why)), Outcome::Skipped { reason, .. }) if reason.contains(why) => {}
            _ => panic!("{result:#?}"),
        }
    }
    assert_unchanged(&host, &before);
}

#[test]
fn nothing_is_written_without_consent_and_rights() {
    let host = Host::start();
    let reader = json!({
        "metadata": {"name": "reader"},
        "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}],
    });
    let binding = json!({
        "metadata": {"name": "reader"},
        "roleRef": {"apiGroup": kind::ROLE.group, "kind": "ClusterRole", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "name": "reader", "namespace": "default"}],
    });
    host.write(Write::Create, kind::CLUSTER_ROLE, reader);
    host.write(Write::Create, kind::CLUSTER_ROLE_BINDING, binding);
    host.write(
        Write::Create,
        kind::SERVICE_ACCOUNT,
        json!({"metadata": {"name": "reader", "namespace": "default"}}),
    );
    let (folder, before) = (host.visitor(), inventory(&host));

    let unasked = folder.run(&format!("{RUN} --name ^admission.fits$"));
    unasked.assert(2, &[&host.access.server, "give --yes"]);

    let token = host
        .runtime
        .block_on(host.api.token("default", "reader"))
        .unwrap();
    let reader = Access {
        token,
        ..host.access.clone()
    };
    folder.write("kubeconfig", reader.kubeconfig().to_string());
    let powerless = folder.run(&format!("{RUN} --yes --name ^admission.fits$"));
    powerless.assert(3, &["create, delete nodes", "create pods/binding"]);
    folder.assert_no_verdict("lacks these rights");
    assert_unchanged(&host, &before);
}

#[test]
fn cleanup_removes_a_killed_run_and_spares_a_live_one() {
    let host = Host::start();
    let (folder, other, before) = (host.visitor(), host.visitor(), inventory(&host));
    let (killed, dead_node) = start_endless(&host, &folder);
    let (live, live_node) = start_endless(&host, &other);
    processes::signal("KILL", killed.id());
    killed.finish();
    let left_by = |node: &Value| {
        let all = inventory(&host);
        all.into_iter()
            .filter(|object| object.contains(run_of(node)))
            .collect::<Vec<_>>()
    };

    folder
        .run("cleanup --kubeconfig kubeconfig")
        .assert(2, &["give --yes"]);
    assert!(left_by(&dead_node).len() > 5);
    let spared = format!("Run {} is still going", run_of(&live_node));
    folder
        .run("cleanup --kubeconfig kubeconfig --yes")
        .assert(0, &["Removed", &spared]);
    assert_eq!(left_by(&dead_node), [""; 0]);
    assert!(left_by(&live_node).len() > 5);

    processes::signal("TERM", live.id());
    live.finish().assert(3, &["interrupted"]);
    assert_unchanged(&host, &before);
    folder
        .run("cleanup --kubeconfig kubeconfig")
        .assert(0, &["nothing to remove"]);
}

fn has_tcp_socket(process: u32) -> bool {
    let tables = ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/net/{name}")));
    let tables: String = tables.into_iter().flatten().collect();
    let inodes = tables
        .lines()
        .filter_map(|row| row.split_whitespace().nth(9));
    let sockets: Vec<_> = inodes.map(|inode| format!("socket:[{inode}]")).collect();
    let open = fs::read_dir(format!("/proc/{process}/fd")).unwrap();
    open.filter_map(|file| fs::read_link(file.ok()?.path()).ok())
        .any(|file| sockets.contains(&file.display().to_string()))
}

#[test]
fn a_control_plane_admits_no_stranger() {
    let host = Host::start();
    let own_children = processes::children_of(std::process::id());
    let programs = |name: &str| -> Vec<u32> {
        let is_named = |process: &u32| {
            fs::read_to_string(format!("/proc/{process}/comm")).is_ok_and(|it| it.trim() == name)
        };
        let has_our_token = |process: &u32| {
            fs::read_to_string(format!("/proc/{process}/cwd/tokens.csv"))
                .is_ok_and(|tokens| tokens.contains(&host.access.token))
        };
        let threads = own_children
            .iter()
            .flat_map(|run| fs::read_dir(format!("/proc/{run}/task")));
        let threads = threads.flatten().flatten();
        let children = threads.flat_map(|thread| processes::children_of_thread(&thread.path()));
        children.filter(is_named).filter(has_our_token).collect()
    };
    let reachable = |name| {
        programs(name)
            .into_iter()
            .map(has_tcp_socket)
            .collect::<Vec<_>>()
    };
    assert_eq!(reachable("kube-apiserver"), [true]);
    assert_eq!(reachable("etcd"), [false]);

    let nobody = Access {
        token: String::new(),
        ..host.access.clone()
    };
    let answer = host.runtime.block_on(async {
        let api = Api::connect(&nobody, crate::support::PATIENCE)
            .await
            .unwrap();
        api.text("/version").await
    });
    assert_eq!(answer.unwrap_err().code(), Some(401));
}

#[test]
fn the_next_run_removes_the_folder_of_a_killed_one_and_spares_a_live_one() {
    let host = Host::start();
    let folder = host.visitor();
    let folders = || -> BTreeSet<_> {
        let entries = fs::read_dir(folder.path("tmp")).unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    };
    let (killed, _) = start_endless(&host, &folder);
    let left = folders();
    let other = host.visitor();
    let next = || {
        let mut command = other.command(&format!("{RUN} --yes --name ^validation.job.queue-name$"));
        command.env("TMPDIR", folder.path("tmp"));
        Running::start(command).finish()
    };

    next().assert(0, &[]);
    assert!(!left.is_empty() && folders() == left);

    processes::signal("KILL", killed.id());
    killed.finish();
    next().assert(0, &["which a killed run left"]);
    assert_eq!(folders(), BTreeSet::new());
}

#[test]
fn the_simulated_node_takes_no_real_pod_and_its_loss_is_no_verdict() {
    let host = Host::start();
    let folder = host.visitor();
    let (run, node) = start_endless(&host, &folder);
    let there = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node.name()]}]});
    let daemon = json!({"metadata": {"name": "daemon", "namespace": "default"}, "spec": {
        "containers": [{"name": "main", "image": "none"}],
        "tolerations": [{"operator": "Exists"}],
        "priorityClassName": "system-node-critical",
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [there]}}},
    }});
    host.write(Write::Create, kind::POD, daemon);
    let judged = host.wait_for(kind::POD, |pod| {
        pod.name() == "daemon" && pod.condition("PodScheduled").is_some()
    });
    assert!(
        judged["status"].to_string().contains("Too many pods"),
        "{judged}"
    );

    let deletion = host.api.delete(kind::NODE, &node, Deletion::Background);
    host.runtime.block_on(deletion).unwrap();
    run.finish().assert(3, &[]);
    folder.assert_no_verdict("simulated nodes do not survive in this cluster");
}

#[test]
fn a_wake_up_that_another_user_may_have_caused_is_no_pass() {
    let host = Host::start();
    let folder = host.visitor();
    let run = folder
        .write("waking.feature", WAKING)
        .start(&format!("{RUN} --yes waking.feature"));
    let job = host.wait_for(kind::JOB, |job| {
        job.name() == "second" && !job.is_suspended()
    });

    host.write(
        Write::Create,
        kind::FLAVOR,
        json!({"metadata": {"name": "theirs"}}),
    );
    let go = json!({"metadata": {"name": "second", "namespace": job.namespace(), "labels": {"go": "now"}}});
    host.write(Write::MergePatch, kind::JOB, go);

    run.finish().assert(3, &[]);
    folder.assert_results(&[("waking", Status::Skipped)]);
    assert!(folder.junit().contains("others used the implementation"));
}

#[rstest]
#[case(
    "run --backend existing --yes",
    2,
    "name the cluster with --kubeconfig"
)]
#[case("cleanup --yes", 2, "name the cluster with --kubeconfig")]
#[case(
    "run --kubeconfig kubeconfig",
    2,
    "--kubeconfig does not go with --backend process"
)]
#[case(
    "run --backend existing --kubeconfig missing",
    2,
    "--kubeconfig missing: "
)]
#[case(
    "run --backend existing --kubeconfig kubeconfig --kubernetes 1.30",
    2,
    "--kubernetes does not go with"
)]
#[case(
    "run --backend existing --kubeconfig kubeconfig --context conformanc",
    2,
    "did you mean `conformance`?"
)]
#[case(
    "run --backend existing --kubeconfig kubeconfig --yes",
    3,
    "cannot be reached"
)]
fn a_cluster_must_be_named_and_reachable(
    #[case] arguments: &str,
    #[case] status: i32,
    #[case] phrase: &str,
) {
    let server = tokio::net::TcpSocket::new_v4().unwrap();
    server.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let access = Access {
        server: format!("http://{}", server.local_addr().unwrap()),
        ..Access::default()
    };
    let folder = Folder::new();
    let mut command = folder
        .write("kubeconfig", access.kubeconfig().to_string())
        .command(arguments);
    command.env("KUBECONFIG", folder.path("kubeconfig"));
    Running::start(command).finish().assert(status, &[phrase]);
}
