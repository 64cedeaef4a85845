//! Tests of reading manifests and of generating the scenario of a rehearsal.

use rstest::rstest;
use serde_json::json;

use super::{
    adapt::MAX_LOCAL_QUEUES,
    fill,
    script::{Script, StepRole},
    setup::{Setup, SetupError},
};
use kueue_conformance_checks::{Kind, Object, kind, label};

const QUEUE: &str = "{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: team}, spec: {cohortName: all, namespaceSelector: {}, resourceGroups: [{flavors: [
    {name: a, resources: [{name: cpu, nominalQuota: 4}, {name: pods, nominalQuota: 9}, {name: memory, nominalQuota: 0}]},
    {name: b, resources: [{name: cpu, nominalQuota: 0}]}]}]}}";

fn read(documents: &[&str]) -> Result<Setup, SetupError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, documents.join("\n---\n")).unwrap();
    Setup::read(&[file.path().to_owned()], &|_| true, &|_| true)
}

fn script(documents: &[&str], from: &str, to: &str) -> Result<Script, SetupError> {
    Script::write(&read(documents)?, from.parse().ok(), to.parse().ok(), false)
}

#[rstest]
#[case("{metadata: {name: a}}", "no `kind` or no `apiVersion`")]
#[case("[1, 2]", "no `kind` or no `apiVersion`")]
#[case(
    "{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQeue}",
    "the nearest is `ClusterQueue`"
)]
#[case(
    "{apiVersion: kueue.x-k8s.io/v9, kind: Cohort}",
    "not a version of Kueue's API"
)]
#[case("{apiVersion: batch/v1, kind: Job}", "has no metadata.name")]
#[case(
    "{apiVersion: batch/v1, kind: Job, metadata: {name: 'a\" b'}}",
    "cannot name a Job"
)]
#[case(
    "{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: team}}",
    "given twice"
)]
#[case("a: [", "line")]
fn a_wrong_document_is_refused(#[case] document: &str, #[case] message: &str) {
    let error = read(&[QUEUE, document]).unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}

#[rstest]
fn a_malformed_job_is_left_for_the_api_server_to_validate(
    #[values(
        "1",
        "[]",
        "{template: 1}",
        "{template: {spec: {containers: [1], affinity: []}}}"
    )]
    spec: &str,
) {
    let job = format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: a, labels: 1}}, spec: {spec}}}"
    );
    let gaps = read(&[QUEUE, QUEUE, &job]).unwrap().gaps;
    assert_eq!(
        Vec::from_iter(gaps.iter().map(|gap| gap.subject.as_str())),
        ["Job a"]
    );
}

#[test]
fn a_namespace_that_is_not_given_gets_the_labels_that_are_selected() {
    let queue = QUEUE.replace(
        "namespaceSelector: {}",
        "namespaceSelector: {matchLabels: {team: a}}",
    );
    let local = |namespace| {
        local_queue("main", "team").replace(
            r#""name":"main""#,
            &format!(r#""name":"main","namespace":"{namespace}""#),
        )
    };
    let given = "{apiVersion: v1, kind: Namespace, metadata: {name: given, labels: {team: b, pod-security.kubernetes.io/enforce: restricted}}}";
    let configuration = "{apiVersion: config.kueue.x-k8s.io/v1beta1, kind: Configuration, managedJobsNamespaceSelector: {matchLabels: {queued: 'true'}}}";
    let setup = read(&[
        &queue,
        &local("given"),
        &local("named"),
        given,
        configuration,
    ])
    .unwrap();
    assert_eq!(
        json!(setup.namespaces),
        json!({"given": {"team": "b"}, "named": {"team": "a", "queued": "true"}})
    );
    let listed = format!("{:?}", setup.dropped.overrides("t"));
    assert!(
        listed.contains("labels.team of Namespace named")
            && listed.contains("enforce of Namespace given"),
        "{listed}"
    );
    let mut filler = fill::fillers(&setup).remove(0);
    assert_eq!(filler.running()[0].key(), "named/rehearsal-1-1");
    assert!(
        filler
            .waiting()
            .iter()
            .any(|job| job.namespace() == "given")
    );
}

#[test]
fn a_configuration_keeps_its_settings_and_names_the_integrations_that_it_loses() {
    let configuration = "{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, manageJobsWithoutQueueName: true, integrations: {frameworks: [example.com/other, ray.io/rayjob]}}";
    let setup = read(&[QUEUE, configuration]).unwrap();
    assert_eq!(setup.settings["manageJobsWithoutQueueName"], true);
    assert_eq!(
        setup.settings["integrations"]["frameworks"],
        json!(["batch/job", "ray.io/rayjob"])
    );
    let text = Script::write(&setup, None, None, true)
        .unwrap()
        .draft
        .text();
    assert!(text.contains(r#""kind":"RayJob""#), "{text}");
    let gaps = format!("{:?}", setup.gaps);
    assert!(
        gaps.contains("example.com/other") && gaps.contains("no integration batch/job"),
        "{gaps}"
    );
}

#[test]
fn what_a_folder_holds_beside_manifests_is_named() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("overlay")).unwrap();
    for (name, text) in [
        ("queue.yaml", QUEUE),
        ("patch.yaml", "[{op: add}]"),
        ("overlay/kustomization.yaml", "{}"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let gaps = Setup::read(&[folder.path().to_owned()], &|_| true, &|_| true)
        .unwrap()
        .gaps;
    assert_eq!(
        Vec::from_iter(
            gaps.iter()
                .map(|gap| gap.subject.rsplit('/').next().unwrap())
        ),
        ["overlay", "patch.yaml"]
    );
}

#[rstest]
#[case(kind::CLUSTER_QUEUE, "concurrentAdmissionPolicy")]
fn an_unsupported_field_is_left_out_and_reported(#[case] kind: Kind, #[case] field: &str) {
    let object = json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind.name, "metadata": {"name": "a"}, "spec": {field: "b"}});
    let setup = read(&[&object.to_string()]).unwrap();
    assert_eq!(setup.all(kind)[0]["spec"], json!({}));
    let reasons = Vec::from_iter(setup.gaps.into_iter().map(|gap| gap.reason));
    assert_eq!(reasons, [format!("its {field} is left out")]);
}

fn sizes(jobs: Vec<serde_json::Value>) -> serde_json::Value {
    let size = |job: &serde_json::Value| {
        job["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"].clone()
    };
    json!(Vec::from_iter(jobs.iter().map(size)))
}

/// A ClusterQueue or Cohort with one entry for cpu in the flavor `a`.
fn holder(kind: &str, name: &str, parent: &str, cpu: &str) -> String {
    let place = match kind {
        "Cohort" => format!("parentName: '{parent}'"),
        _ => format!("namespaceSelector: {{}}, cohortName: {parent}"),
    };
    format!(
        "{{apiVersion: kueue.x-k8s.io/v1beta2, kind: {kind}, metadata: {{name: {name}}}, spec: {{{place}, resourceGroups: [{{flavors: [{{name: a, resources: [{{name: cpu, {cpu}}}]}}]}}]}}}}"
    )
}

#[test]
fn the_jobs_take_the_quota_of_the_queue_and_of_its_cohort() {
    let setup = read(&[QUEUE, &holder("Cohort", "all", "", "nominalQuota: 7")]).unwrap();
    let mut filler = fill::fillers(&setup).remove(0);
    assert_eq!(sizes(filler.running()), json!([{"cpu": "4"}]));
    assert_eq!(sizes(filler.borrowing()), json!([{"cpu": "7"}]));
    assert_eq!(sizes(filler.waiting()), json!([{"cpu": "4"}, {"cpu": "4"}]));
    assert_eq!(
        filler.replace_oldest().unwrap().0,
        "rehearsal-1/rehearsal-1-1"
    );
}

#[rstest]
#[case("", "", "", "9")]
#[case(", borrowingLimit: 2", "", "", "2")]
#[case("", ", borrowingLimit: 3", "", "4")]
#[case("", "", ", lendingLimit: 5", "6")]
fn a_borrower_stays_within_every_limit_of_the_tree(
    #[case] own: &str,
    #[case] cohort: &str,
    #[case] lender: &str,
    #[case] amount: &str,
) {
    let setup = read(&[
        &holder(
            "ClusterQueue",
            "borrower",
            "left",
            &format!("nominalQuota: 4{own}"),
        ),
        &holder(
            "Cohort",
            "left",
            "root",
            &format!("nominalQuota: 1{cohort}"),
        ),
        &holder(
            "ClusterQueue",
            "lender",
            "root",
            &format!("nominalQuota: 8{lender}"),
        ),
    ])
    .unwrap();
    let mut fillers = fill::fillers(&setup);
    assert_eq!(sizes(fillers[0].borrowing()), json!([{"cpu": amount}]));
    assert_eq!(sizes(fillers[1].borrowing()), json!([{"cpu": "5"}]));
    assert_ne!(fillers[0].round, fillers[1].round);
}

#[test]
fn no_minor_version_is_skipped() {
    let script = script(&[QUEUE], "1.30", "1.32.3").unwrap();
    let upgrades = script.roles.iter().zip(&script.draft.steps);
    let upgrades = upgrades.filter(|(role, _)| matches!(role, StepRole::Upgrade(_)));
    assert_eq!(
        Vec::from_iter(upgrades.map(|(_, (_, line))| line.text.as_str())),
        [
            "the control plane is upgraded to 1.31",
            "the implementation is killed and restarted",
            "the nodes are upgraded",
            "the control plane is upgraded to 1.32.3",
            "the implementation is killed and restarted",
            "the nodes are upgraded"
        ]
    );
}

#[rstest]
#[case(QUEUE, "1.31", "not a later minor version")]
#[case(QUEUE, "1.30", "not a later minor version")]
#[case(QUEUE, "1.4000000000", "more than")]
#[case(QUEUE, "", "nothing would be upgraded")]
#[case("", "1.32", "no ClusterQueue")]
#[case("{apiVersion: v1, kind: LIST}", "1.32", "LIST: objects of this kind")]
fn a_rehearsal_needs_an_upgrade_and_a_queue(
    #[case] file: &str,
    #[case] to: &str,
    #[case] message: &str,
) {
    let error = script(&[file], "1.31", to).err().unwrap().to_string();
    assert!(error.contains(message), "{error}");
}

fn local_queue(name: &str, cluster_queue: &str) -> String {
    json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "LocalQueue", "metadata": {"name": name}, "spec": {"clusterQueue": cluster_queue}}).to_string()
}

fn job(changes: serde_json::Value) -> String {
    let mut job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a", "labels": {label::QUEUE: "main"}}});
    crate::implementation::overlay(&mut job, &changes);
    job.to_string()
}

#[rstest]
#[case("spec.template.metadata.annotations", json!({"kueue.x-k8s.io/podset-required-topology": "rack"}), true)]
#[case("metadata.labels", json!({"kueue.x-k8s.io/max-exec-time-seconds": "9"}), true)]
#[case("metadata.annotations", json!({"provreq.kueue.x-k8s.io/maxRunDurationSeconds": "9"}), true)]
#[case("spec.template.spec.topologySpreadConstraints", json!([{"maxSkew": 1}]), true)]
#[case("spec.template.spec.affinity.podAntiAffinity", json!({"required": []}), true)]
#[case("spec.managedBy", json!("example.com/other"), true)]
#[case("spec.fieldOfTomorrow", json!(1), true)]
#[case("metadata.labels", json!({"team": "vision"}), false)]
#[case("spec.template.spec.containers", json!([{"env": [{"value": "swordfish"}]}]), false)]
fn every_dropped_job_field_is_listed_and_is_a_gap_if_it_affects_admission(
    #[case] path: &str,
    #[case] value: serde_json::Value,
    #[case] is_gap: bool,
) {
    let mut changes = json!({});
    kueue_conformance_checks::put(&mut changes, &Vec::from_iter(path.split('.')), value);
    let setup = read(&[QUEUE, &local_queue("main", "team"), &job(changes)]).unwrap();
    let listed = format!("{:?}", setup.dropped.overrides("t"));
    assert!(
        listed.contains(path) && !listed.contains("swordfish"),
        "{listed}"
    );
    let gaps = format!("{:?}", setup.gaps);
    assert_eq!(gaps.contains(path), is_gap, "{gaps}");
}

#[test]
fn a_flavor_with_a_topology_gets_nodes_and_its_jobs_keep_their_requests() {
    let topology = "{apiVersion: kueue.x-k8s.io/v1alpha1, kind: Topology, metadata: {name: racks}, spec: {levels: [{nodeLabel: a/rack}]}}";
    let flavor = "{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: gpu}, spec: {topologyName: racks, nodeLabels: {pool: gpu}}}";
    let queue = "{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: team}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [a/gpu], flavors: [{name: gpu, resources: [{name: a/gpu, nominalQuota: 16}]}]}]}}";
    let job = job(
        json!({"spec": {"template": {"metadata": {"annotations": {"kueue.x-k8s.io/podset-required-topology": "a/rack"}}}}}),
    );
    let documents = [topology, flavor, queue, &local_queue("main", "team"), &job];
    let text = script(&documents, "1.33", "1.34").unwrap().draft.text();
    for part in [
        "of 2 nodes with 17 a/gpu and 1P cpu",
        "podset-required-topology",
        "upgraded rack by rack",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
}

#[rstest]
#[case("kueue.x-k8s.io/v1beta2", "Topology")]
#[case("kueue.x-k8s.io/v1beta2", "Cohort")]
#[case("kueue.x-k8s.io/v1beta2", "ProvisioningRequestConfig")]
fn an_object_that_nothing_names_is_a_gap(#[case] api: &str, #[case] kind: &str) {
    let object = json!({"apiVersion": api, "kind": kind, "metadata": {"name": "spare"}});
    let gaps = read(&[QUEUE, &object.to_string()]).unwrap().gaps;
    let subjects = Vec::from_iter(gaps.into_iter().map(|gap| gap.subject));
    assert_eq!(subjects, [format!("{kind} spare")]);
}

#[test]
fn of_very_many_local_queues_the_needed_ones_stay_and_the_others_are_named() {
    let many = Vec::from_iter((0..3000).map(|number| local_queue(&format!("q{number}"), "team")));
    let last = [
        local_queue("main", "team"),
        local_queue("only", "other"),
        job(json!({})),
    ];
    let documents = many.iter().chain(&last).map(String::as_str).chain([QUEUE]);
    let setup = read(&Vec::from_iter(documents)).unwrap();
    assert_eq!(setup.all(kind::LOCAL_QUEUE).len(), MAX_LOCAL_QUEUES);
    for name in ["q0", "main", "only"] {
        assert!(setup.get(kind::LOCAL_QUEUE, name).is_some(), "{name}");
    }
    let gap = setup.gaps.first().unwrap();
    assert_eq!(
        gap.subject,
        format!(
            "{} LocalQueues of ClusterQueue team",
            3002 - MAX_LOCAL_QUEUES
        )
    );
    assert!(gap.reason.ends_with("q2999"));
}
