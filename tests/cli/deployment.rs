//! The reference controller as its manifests deploy it: replicas with their ServiceAccount's rights,
//! reached through a Service, with certificates of their own making and one leader.

use std::net::TcpListener;

use kueue_conformance_checks::{Kind, Object, kind, take};
use kueue_conformance_harness::{
    client::{Access, Deletion, Write},
    util::yaml,
};
use serde_json::{Value, json};

use crate::support::{
    Folder, Running,
    host::{Host, eventually},
    processes::signal,
};

const NAMESPACE: &str = "kueue-system";
const WITHOUT_A_MANAGER: &str = r#"Feature: Host
  @id.host
  Scenario: Host
    Given a queue "team" with 9 cpu
    When Job "a" is submitted to "team"
    Then Job "a" runs 1 pod
    When the implementation is stopped
    And the namespace has the labels "manager=stopped"
    Then within 30 minutes, Job "a" runs 2 pods
"#;
const SERVICE: Kind = Kind {
    name: "Service",
    plural: "services",
    ..kind::SECRET
};
const CALLERS: [Kind; 3] = [
    kind::MUTATING_WEBHOOKS,
    kind::VALIDATING_WEBHOOKS,
    kind::CRD,
];

struct Installation {
    host: Host,
    folder: Folder,
    manifests: Vec<Value>,
    /// The one that has the LocalQueue.
    namespace: String,
}

struct Replica {
    process: Running,
    port: u16,
}

impl Installation {
    fn new() -> Self {
        let (host, folder) = (Host::running(WITHOUT_A_MANAGER), Folder::new());
        let is_stopped =
            |namespace: &Value| namespace["metadata"]["labels"]["manager"] == "stopped";
        let namespace = host.wait_for(kind::NAMESPACE, is_stopped).name().to_owned();
        let manifests =
            yaml::documents(&folder.tool(crate::support::PROGRAM, &["manifests"])).unwrap();
        for kind in CALLERS.into_iter().chain([kind::SECRET]) {
            for object in manifests
                .iter()
                .filter(|object| object["kind"] == kind.name)
            {
                host.write(Write::Apply, kind, object.clone());
            }
        }
        let on_loopback = json!({
            "metadata": {"name": "kueue-webhook-service", "namespace": NAMESPACE},
            "spec": {"type": "ExternalName", "externalName": "localhost"},
        });
        host.write(Write::Create, SERVICE, on_loopback);
        let token = host.api.token(NAMESPACE, "kueue-controller-manager");
        let token = host.runtime.block_on(token).unwrap();
        let access = Access {
            token,
            ..host.access.clone()
        };
        folder.write("kubeconfig", access.kubeconfig().to_string());
        Self {
            host,
            folder,
            manifests,
            namespace,
        }
    }

    fn replica(&self) -> Replica {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        drop(listener);
        let config = json!({
            "apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration",
            "webhook": {"host": "127.0.0.1", "port": port},
            "health": {"healthProbeBindAddress": "0"}, "metrics": {"bindAddress": "0"},
            "featureGates": {"VisibilityOnDemand": false},
            "leaderElection": {"leaseDuration": "10s", "renewDeadline": "5s", "retryPeriod": "1s"},
        });
        let mut process = (self.folder.write("config", config.to_string()))
            .start("controller --config config --kubeconfig kubeconfig");
        process.wait_for(|line| line.ends_with("ready"));
        Replica { process, port }
    }

    /// Stands in for the Service's endpoints, and waits until the API server goes there.
    fn route_to(&self, replica: &Replica) {
        for kind in CALLERS {
            for mut object in self.host.list(kind) {
                let hooks = match object.pointer_mut("/spec/conversion/webhook") {
                    Some(conversion) => vec![conversion],
                    None => object
                        .get_mut("webhooks")
                        .and_then(Value::as_array_mut)
                        .into_iter()
                        .flatten()
                        .collect(),
                };
                for hook in hooks {
                    hook["clientConfig"]["service"]["port"] = replica.port.into();
                }
                take(&mut object, &["metadata", "resourceVersion"]);
                self.host.write(Write::Apply, kind, object);
            }
        }
        eventually("the webhooks answer", || {
            self.would_queue_a_job().then_some(())
        });
    }

    fn job(&self, name: &str) -> Value {
        let container =
            json!({"name": "main", "image": "none", "resources": {"requests": {"cpu": "1"}}});
        json!({
            "metadata": {"name": name, "namespace": self.namespace, "labels": {"kueue.x-k8s.io/queue-name": "team"}},
            "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}},
        })
    }

    fn would_queue_a_job(&self) -> bool {
        let answer = self
            .host
            .api
            .write(Write::DryRun, kind::JOB, self.job("trial"));
        let answer = self.host.runtime.block_on(answer);
        answer.is_ok_and(|job| job["spec"]["suspend"] == true)
    }

    fn submit(&self, name: &str) {
        let job = self.host.write(Write::Create, kind::JOB, self.job(name));
        assert_eq!(job["spec"]["suspend"], true);
    }

    fn await_start(&self, name: &str) {
        let has_started = |job: &Value| job.name() == name && job["spec"]["suspend"] == false;
        self.host.wait_for(kind::JOB, has_started);
    }

    fn named(&self, kind: Kind, name: &str) -> Value {
        self.host.wait_for(kind, |object| object.name() == name)
    }

    fn lease(&self) -> Value {
        self.named(kind::LEASE, "c1f6bfd2.kueue.x-k8s.io")["spec"].take()
    }
}

impl Replica {
    fn await_lead(&mut self) {
        self.process.wait_for(|line| line.contains("leading"));
    }
}

#[test]
fn one_replica_leads_through_freezing_killing_and_stopping() {
    let cluster = Installation::new();
    let mut first = cluster.replica();
    first.await_lead();
    let mut second = cluster.replica();
    cluster.route_to(&second);
    cluster.submit("under-the-first");
    cluster.await_start("under-the-first");
    assert_eq!(cluster.lease()["leaseTransitions"], 0);

    signal("STOP", first.process.id());
    cluster.submit("while-frozen");
    second.await_lead();
    cluster.await_start("while-frozen");
    signal("CONT", first.process.id());
    first
        .process
        .finish()
        .assert(1, &["taken by another replica"]);

    let third = cluster.replica();
    signal("KILL", second.process.id());
    second.process.finish();
    cluster.route_to(&third);
    cluster.submit("after-the-kill");
    cluster.await_start("after-the-kill");
    assert_eq!(cluster.lease()["leaseTransitions"], 2);

    signal("TERM", third.process.id());
    third.process.finish().assert(0, &[]);
    assert_eq!(cluster.lease()["holderIdentity"], Value::Null);
}

#[test]
fn a_leader_without_its_lease_writes_nothing_and_a_new_certificate_fails_no_request() {
    let cluster = Installation::new();
    let mut only = cluster.replica();
    only.await_lead();
    cluster.route_to(&only);

    let name = "kueue-leader-election-rolebinding";
    let (api, binding) = (&cluster.host.api, cluster.named(kind::ROLE_BINDING, name));
    let deleted = api.delete(kind::ROLE_BINDING, &binding, Deletion::Background);
    cluster.host.runtime.block_on(deleted).unwrap();
    let mut secret = cluster.named(kind::SECRET, "kueue-webhook-server-cert");
    let certificate = secret["data"]["tls.crt"].clone();
    secret["data"]["tls.key"] = "".into();
    cluster.host.write(Write::Replace, kind::SECRET, secret);

    // A rotation takes at least 15 s, so the leader's deadline has passed when it is over.
    let rotated = "serving the new webhook certificate";
    std::thread::scope(|scope| {
        let rotation = scope.spawn(|| only.process.wait_for(|line| line.contains(rotated)));
        eventually(rotated, || {
            let is_over = rotation.is_finished();
            assert!(cluster.would_queue_a_job());
            is_over.then_some(())
        });
    });
    let secret = cluster.named(kind::SECRET, "kueue-webhook-server-cert");
    assert_ne!(secret["data"]["tls.crt"], certificate);

    cluster.submit("too-late");
    only.process.wait_for(|line| line.contains("not writing"));
    assert_eq!(cluster.host.list(kind::WORKLOAD).len(), 1);
    let shipped = cluster
        .manifests
        .iter()
        .find(|object| object.name() == name);
    cluster
        .host
        .write(Write::Create, kind::ROLE_BINDING, shipped.unwrap().clone());
    cluster.await_start("too-late");

    // A fresh connection has to trust the new certificate.
    let next = cluster.replica();
    drop(only);
    cluster.route_to(&next);
}

#[test]
fn kueues_users_find_its_status_codes_selectors_and_roles() {
    let cluster = Installation::new();
    let mut only = cluster.replica();
    only.await_lead();
    cluster.route_to(&only);
    let (host, api) = (&cluster.host, &cluster.host.api);

    let code = |kind, spec: Value| {
        let object =
            json!({"metadata": {"name": "trial", "namespace": cluster.namespace}, "spec": spec});
        let answer = host
            .runtime
            .block_on(api.write(Write::DryRun, kind, object));
        answer.err().and_then(|error| error.code())
    };
    let negative = json!({"spec": {"resources": {"limits": {"cpu": -1}}}});
    let codes = [
        code(kind::WORKLOAD, json!({"podSets": [{"template": {}}]})),
        code(
            kind::WORKLOAD,
            json!({"podSets": [{"template": {}, "minCount": 2}]}),
        ),
        code(
            kind::WORKLOAD,
            json!({"podSets": [{"template": {}}], "priority": 1_u64 << 31}),
        ),
        code(kind::WORKLOAD, json!({"podSets": [{"template": negative}]})),
    ];
    assert_eq!(codes, [None, Some(422), Some(422), Some(403)]);

    let workload = cluster.host.wait_for(kind::WORKLOAD, |_| true);
    let selected = |queue: &str| {
        let path = format!(
            "/apis/kueue.x-k8s.io/v1beta2/workloads?fieldSelector=status.admission.clusterQueue%3D{queue}"
        );
        host.runtime
            .block_on(api.text(&path))
            .unwrap()
            .contains(workload["metadata"]["uid"].text())
    };
    assert!(selected(
        workload["status"]["admission"]["clusterQueue"].text()
    ));
    assert!(!selected("other"));

    let may = |role: &Value, verb: &str, resource: &str| {
        let mut rules = role["rules"].as_array().into_iter().flatten();
        let lists = |list: &Value, item: &str| list.as_array().unwrap().contains(&json!(item));
        rules.any(|rule| lists(&rule["resources"], resource) && lists(&rule["verbs"], verb))
    };
    let role = |name| {
        cluster
            .manifests
            .iter()
            .find(|object| object.name() == name)
            .unwrap()
    };
    let is_for_users =
        |name| role(name)["metadata"]["labels"]["rbac.kueue.x-k8s.io/batch-user"] == "true";
    assert!(
        may(role("kueue-job-editor-role"), "create", "jobs")
            && is_for_users("kueue-job-editor-role")
    );
    assert!(
        is_for_users("kueue-workload-viewer-role") && !is_for_users("kueue-workload-editor-role")
    );
    assert!(!may(
        role("kueue-workload-viewer-role"),
        "patch",
        "workloads"
    ));
    let selectors = &role("kueue-batch-user-role")["aggregationRule"]["clusterRoleSelectors"];
    assert_eq!(
        *selectors,
        json!([{"matchLabels": {"rbac.kueue.x-k8s.io/batch-user": "true"}}])
    );
}

fn manifests(arguments: &[&str]) -> Vec<Value> {
    yaml::documents(&Folder::new().tool(crate::support::PROGRAM, arguments)).unwrap()
}

fn undescribed(schema: &Value, path: &str) -> Vec<String> {
    let fields = schema["properties"].as_object().into_iter().flatten();
    let gaps = fields.flat_map(|(name, field)| {
        let path = format!("{path}.{name}");
        let below = [field, &field["items"]].map(|inner| undescribed(inner, &path));
        let own = field["description"].is_null().then_some(path);
        own.into_iter().chain(below.concat())
    });
    gaps.collect()
}

#[test]
fn every_field_is_described() {
    for definition in manifests(&["manifests"]) {
        for version in definition["spec"]["versions"]
            .as_array()
            .into_iter()
            .flatten()
        {
            let gaps = undescribed(&version["schema"]["openAPIV3Schema"], definition.name());
            assert_eq!(gaps, [""; 0]);
        }
    }
}

#[rstest::rstest]
#[case(&["manifests"], json!({"control-plane": "controller-manager"}))]
#[case(&["manifests", "--helm-release", "kueue"], json!({
    "control-plane": "controller-manager", "app.kubernetes.io/name": "kueue", "app.kubernetes.io/instance": "kueue",
}))]
fn the_deployment_keeps_the_selector_of_the_one_it_replaces(
    #[case] arguments: &[&str],
    #[case] selector: Value,
) {
    let objects = manifests(arguments);
    let deployment = objects.iter().find(|object| object["kind"] == "Deployment");
    let spec = &deployment.unwrap()["spec"];
    assert_eq!(spec["selector"]["matchLabels"], selector);
    for (key, value) in selector.as_object().unwrap() {
        assert_eq!(spec["template"]["metadata"]["labels"][key], *value);
    }
}

#[test]
fn field_selectors_can_be_left_out_for_old_kubernetes() {
    let has_them = |arguments: &[&str]| {
        json!(manifests(arguments))
            .to_string()
            .contains("selectableFields")
    };
    assert!(has_them(&["manifests"]) && !has_them(&["manifests", "--no-field-selectors"]));
}
