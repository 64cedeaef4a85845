//! Tests of how manifests and a target file decide what the manager is started with.

use std::path::Path;

use rstest::rstest;
use serde_json::{Value, json};

use super::{
    BackendName, Target, TargetError,
    file::TargetFile,
    overlay,
    overrides::Overrides,
    rollout::{self, Changes},
};
use kueue_conformance_checks::{Object, items};

fn configuration(name: &str, settings: Value) -> Value {
    let mut file = json!({"kind": "Configuration"});
    overlay(&mut file, &settings);
    json!({"kind": "ConfigMap", "metadata": {"name": name, "namespace": "q"}, "data": {"c.yaml": file.to_string(), "GATES": "A=false"}})
}

/// A release whose Deployment mounts the second of two ConfigMaps. `manager` and `pod` are merged
/// into that Deployment.
fn release(manager: Value, pod: Value, settings: Value) -> String {
    let mut container = json!({
        "name": "manager", "image": "kueue:1", "command": ["/manager"], "args": ["--config=/etc/c.yaml"],
        "volumeMounts": [{"name": "config", "mountPath": "/etc"}],
    });
    overlay(&mut container, &manager);
    let mut spec = json!({
        "serviceAccountName": "manager",
        "containers": [{"name": "proxy", "image": "proxy:1"}, container],
        "volumes": [{"name": "config", "configMap": {"name": "mounted"}}],
    });
    overlay(&mut spec, &pod);
    let deployment = |name, spec| json!({"kind": "Deployment", "metadata": {"name": name, "namespace": "q"}, "spec": {"replicas": 2, "template": {"spec": spec}}});
    let mut mounted = json!({"from": "mounted"});
    overlay(&mut mounted, &settings);
    json!({"kind": "List", "items": [
        {"kind": "CustomResourceDefinition", "spec": {"group": "kueue.x-k8s.io"}},
        {"kind": "ServiceAccount", "metadata": {"name": "dashboard", "namespace": "q"}},
        {"kind": "ServiceAccount", "metadata": {"name": "manager", "namespace": "q"}},
        configuration("spare", json!({"from": "spare"})),
        configuration("mounted", mounted),
        {"kind": "Secret", "metadata": {"name": "keys", "namespace": "q"}, "data": {"token": "c3dvcmRmaXNo"}},
        {"kind": "MutatingWebhookConfiguration", "metadata": {"name": "hooks"}, "webhooks": [
            {"name": "job", "rules": [{"resources": ["jobs"]}]}, {"name": "pod", "rules": [{"resources": ["pods"]}]},
        ]},
        deployment("dashboard", json!({"serviceAccountName": "dashboard", "containers": [{"name": "web"}]})),
        deployment("kueue", spec),
    ]})
    .to_string()
}

fn assemble(release: String, file: &str, backend: BackendName) -> Result<Target, TargetError> {
    let mut file =
        TargetFile::parse("t.yaml", &format!("{{name: t, {file}}}"), Path::new("")).unwrap();
    file.command = (backend == BackendName::Process).then(|| "sh".into());
    Target::assemble(file, None, Some(release), backend)
}

fn with_manager(manager: Value, file: &str) -> Result<Target, TargetError> {
    assemble(
        release(manager, json!({}), json!({})),
        file,
        BackendName::Process,
    )
}

fn words(target: &Target) -> Vec<&str> {
    let words = target.invocation.words();
    words.map(|word| word.expanded.as_str()).collect()
}

fn listed(target: &Target) -> String {
    Vec::from_iter(target.overrides().iter().map(ToString::to_string)).join("\n")
}

#[rstest]
#[case(json!({"args": ["--feature-gates=A=false"]}))]
#[case(json!({"args": ["--feature-gates", "A=false"]}))]
#[case(json!({"args": ["-feature-gates", " A = F ,"]}))]
#[case(json!({"args": ["--feature-gates=A=true", "--feature-gates=A=0"]}))]
#[case(json!({"command": ["/manager", "--feature-gates"], "args": ["A=false"]}))]
#[case(json!({"command": ["/bin/sh", "-ec"], "args": ["exec /manager \\\n --feature-gates 'A=false'\n"]}))]
#[case(json!({"args": ["$(FLAG)"], "env": [{"name": "G", "value": "A=false"}, {"name": "FLAG", "value": "--feature-gates=$(G)"}]}))]
#[case(json!({"args": ["--feature-gates=$(X_GATES)"], "envFrom": [{"prefix": "X_", "configMapRef": {"name": "spare"}}]}))]
fn a_gate_of_the_deployment_applies_in_every_spelling(
    #[case] manager: Value,
    #[values(BackendName::Process, BackendName::Kind)] backend: BackendName,
) {
    let target = assemble(release(manager, json!({}), json!({})), "", backend).unwrap();
    assert_eq!(
        target.invocation.configuration["featureGates"],
        json!({"A": false})
    );
    assert_eq!(words(&target), [""; 0]);
}

#[test]
fn each_source_of_gates_wins_over_the_one_before_and_the_loser_is_listed() {
    let manager = json!({"args": ["--config=/etc/c.yaml", "--feature-gates=B=false,C=false", "--feature-gates=D=false"]});
    let settings = json!({"featureGates": {"A": true, "B": true}});
    let file =
        "configuration: {featureGates: {C: true, E: true}}, arguments: [--feature-gates, E=false]";
    let target = assemble(
        release(manager, json!({}), settings),
        file,
        BackendName::Process,
    )
    .unwrap();
    assert_eq!(
        target.invocation.configuration["featureGates"],
        json!({"A": true, "B": false, "C": true, "D": false, "E": false})
    );
    for phrase in [
        "featureGates.B is false in place of true",
        "featureGates.C is true in place of false",
        "featureGates.E is false in place of true",
        "reads only the last",
        "gates in both places",
    ] {
        assert!(listed(&target).contains(phrase), "{}", listed(&target));
    }
}

#[rstest]
#[case::folder(json!({}), json!({}), json!("mounted"))]
#[case::last_flag(json!({"args": ["--config=/gone", "-config", "etc/../etc/./c.yaml"]}), json!({}), json!("mounted"))]
#[case::sub_path(json!({"args": ["--config=/x"], "volumeMounts": [{"name": "config", "mountPath": "/x", "subPath": "c.yaml"}]}), json!({}), json!("mounted"))]
#[case::projected(
    json!({"args": ["--config=/etc/x/y"]}),
    json!({"volumes": [{"name": "config", "projected": {"sources": [{"configMap": {"name": "spare", "items": [{"key": "c.yaml", "path": "x/y"}]}}, {"configMap": {"name": "mounted"}}]}}]}),
    json!("spare")
)]
#[case::no_flag(json!({"args": []}), json!({}), json!(null))]
fn the_configuration_is_the_file_that_the_manager_would_read(
    #[case] manager: Value,
    #[case] pod: Value,
    #[case] from: Value,
) {
    let target = assemble(release(manager, pod, json!({})), "", BackendName::Process).unwrap();
    assert_eq!(target.invocation.configuration["from"], from);
}

#[rstest]
#[case(json!({"args": ["--config=/etc/other.yaml"]}), "", "mount no ConfigMap or Secret there")]
#[case(json!({"args": ["--config=/etc/GATES"]}), "", "is not a Configuration")]
#[case(json!({"args": ["--feature-gates=A=no"]}), "", "`A=no`, which is not NAME=true")]
#[case(json!({"args": ["--feature-gates=$(UNSET)"]}), "", "`$(UNSET)`")]
#[case(json!({"command": ["sh", "-c", "/manager $FLAGS"]}), "", "shell script")]
#[case(json!({}), "arguments: [--feature-gates]", "in `arguments`, --feature-gates has no value")]
#[case(json!({}), "configuration: {featureGates: [A]}", "`featureGates` must")]
#[case(json!({}), "configuration: {integrations: {frameworks: pod}}", "must be a list")]
fn what_cannot_be_applied_is_refused(
    #[case] manager: Value,
    #[case] file: &str,
    #[case] cause: &str,
) {
    let error = with_manager(manager, file).err().unwrap().to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn arguments_and_variables_apply_or_are_listed() {
    let manager = json!({
        "command": ["/manager", "serve"],
        "args": ["--v", "-2", "--level=1", "--metrics-bind-address", ":80", "--kubeconfig=/k", "--token=$(TOKEN)$$(TOKEN)"],
        "env": [
            {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "token"}}},
            {"name": "SPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
            {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
            {"name": "KUBECONFIG", "value": "/k"},
        ],
    });
    let target = with_manager(manager, "arguments: [--level, 3]").unwrap();
    assert_eq!(
        words(&target),
        ["--level", "3", "--v", "-2", "--token=swordfish$(TOKEN)"]
    );
    assert_eq!(
        json!(target.invocation.environment),
        json!({"SPACE": "q", "TOKEN": "swordfish"})
    );
    let listed = listed(&target);
    for phrase in [
        "subcommand (serve) is dropped",
        "--level 3 in place of --level=1",
        "(--metrics-bind-address :80)",
        "(--kubeconfig=/k)",
        "variable (NODE)",
        "variable (KUBECONFIG)",
        "container (proxy)",
        "Deployment (dashboard, kueue)",
        "MutatingWebhookConfiguration hooks (pod)",
    ] {
        assert!(listed.contains(phrase), "{phrase} is not in:\n{listed}");
    }
    assert!(!listed.contains("swordfish"), "{listed}");
}

#[rstest]
#[case(json!(null), json!(null), None)]
#[case(json!(["pod"]), json!(null), Some("batch/job"))]
#[case(json!(["pod"]), json!(["pod"]), None)]
#[case(json!([]), json!(["batch/job", "pod"]), Some("pod"))]
fn no_integration_is_turned_on(
    #[case] given: Value,
    #[case] wanted: Value,
    #[case] off: Option<&str>,
) {
    let [given, wanted] =
        [given, wanted].map(|names| json!({"integrations": {"frameworks": names}}));
    let target = assemble(
        release(json!({}), json!({}), given),
        "",
        BackendName::Process,
    )
    .unwrap();
    assert_eq!(
        target.check_integrations(&wanted).err(),
        off.map(|name| format!("the Configuration of t leaves the integration {name} off"))
    );
}

#[test]
fn an_existing_cluster_lists_the_settings_that_cannot_reach_it() {
    let file = "arguments: [--v=2], configuration: {fairSharing: {}}";
    let listed = listed(&assemble(String::new(), file, BackendName::Existing).unwrap());
    assert!(
        listed.contains("(--v=2)") && listed.contains("fairSharing"),
        "{listed}"
    );
}

fn rolled_out(manager: Value, file: &str, changes: &Changes) -> (Value, Value, Overrides) {
    let target = assemble(
        release(manager, json!({}), json!({})),
        file,
        BackendName::Kind,
    )
    .unwrap();
    let (released, mut overrides) = (target.manifests.deployment().unwrap(), Overrides::of("t"));
    let used = rollout::deployment(released, &target.invocation, changes, &mut overrides);
    (released.clone(), used, overrides)
}

#[test]
fn without_a_reason_the_deployment_stays_as_it_is() {
    let (released, used, overrides) = rolled_out(json!({}), "", &Changes::default());
    assert_eq!(used, released);
    assert!(overrides.all.is_empty());
}

#[test]
fn changes_to_the_deployment_reach_the_manager_and_are_listed() {
    let changes = Changes {
        image: Some("mine:2"),
        is_loaded: true,
        gates: "A=true,B=false",
        has_own_config_map: true,
        is_single: true,
        is_pinned: true,
    };
    let manager = json!({"command": ["/manager", "serve", "--feature-gates", "A=true"], "args": ["--config=/etc/c.yaml", "--node=$(NODE)"]});
    let (_, used, overrides) = rolled_out(manager, "arguments: [serve, --v=2]", &changes);
    let pod = &used["spec"]["template"]["spec"];
    let [proxy, manager] = items(&pod["containers"]) else {
        panic!("{pod}");
    };
    assert_eq!(*proxy, json!({"name": "proxy", "image": "proxy:1"}));
    assert_eq!(manager["command"], json!(["/manager", "serve"]));
    let path = "/kueue-conformance-configuration/configuration.yaml";
    assert_eq!(
        manager["args"],
        json!([
            "--v=2",
            "--node=$(NODE)",
            format!("--config={path}"),
            "--feature-gates=A=true,B=false"
        ])
    );
    assert!(path.starts_with(manager["volumeMounts"][1]["mountPath"].text()));
    assert_eq!(
        pod["volumes"][1]["configMap"]["name"],
        rollout::OWN_CONFIG_MAP
    );
    let fields = overrides
        .all
        .iter()
        .map(|it| it.what.rsplit('.').next().unwrap());
    assert_eq!(
        Vec::from_iter(fields),
        [
            "replicas",
            "image",
            "imagePullPolicy",
            "io/control-plane",
            "tolerations"
        ]
    );
}

#[rstest]
#[case("example.com:5000/kueue:v1.2@sha256:ab", Some("v1.2"))]
#[case("kueue@sha256:ab", Some("sha256:ab"))]
#[case("example.com:5000/kueue", None)]
fn an_image_gives_the_version(#[case] image: &str, #[case] version: Option<&str>) {
    assert_eq!(super::tag_of(image).as_deref(), version);
}
