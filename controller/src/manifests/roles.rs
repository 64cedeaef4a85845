//! The RBAC rules that the integrations need, and the ClusterRoles that an administrator binds to users.

use serde_json::{Value, json};

use crate::{
    api::names::GROUP,
    integrations::{self, Related},
    visibility,
};

const BATCH_ADMIN: &str = "rbac.kueue.x-k8s.io/batch-admin";
const BATCH_USER: &str = "rbac.kueue.x-k8s.io/batch-user";
const ADMIN: &str = "rbac.authorization.k8s.io/aggregate-to-admin";
const EDIT: &str = "rbac.authorization.k8s.io/aggregate-to-edit";
const VIEW: &str = "rbac.authorization.k8s.io/aggregate-to-view";

const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &[
    "create", "delete", "get", "list", "patch", "update", "watch",
];

/// Who may edit and who may view a kind, as the labels by which other ClusterRoles aggregate its
/// roles.
struct Access<'a> {
    group: &'a str,
    /// In lower case.
    kind: &'a str,
    reads_status: bool,
    editors: &'static [&'static str],
    viewers: &'static [&'static str],
}

const FOR_ADMINISTRATORS: Access = Access {
    group: GROUP,
    kind: "",
    reads_status: false,
    editors: &[BATCH_ADMIN],
    viewers: &[BATCH_ADMIN, ADMIN],
};
const VISIBLE_TO_ALL: Access = Access {
    reads_status: true,
    viewers: &[BATCH_ADMIN, BATCH_USER, ADMIN, EDIT, VIEW],
    ..FOR_ADMINISTRATORS
};
const ACCESS: [Access; 6] = [
    Access {
        kind: "clusterqueue",
        reads_status: true,
        ..FOR_ADMINISTRATORS
    },
    Access {
        kind: "cohort",
        ..FOR_ADMINISTRATORS
    },
    Access {
        kind: "resourceflavor",
        ..FOR_ADMINISTRATORS
    },
    Access {
        kind: "topology",
        ..FOR_ADMINISTRATORS
    },
    Access {
        kind: "localqueue",
        ..VISIBLE_TO_ALL
    },
    Access {
        kind: "workload",
        ..VISIBLE_TO_ALL
    },
];

/// The manager's rules for the kinds of all integrations, as items of a YAML list. `is_wanted`
/// chooses them by their subresource.
pub fn manager_rules(is_wanted: fn(&str) -> bool) -> String {
    let mut text = String::new();
    for integration in integrations::ALL.iter() {
        let group = match integration.kind.group.as_str() {
            "" => "\"\"",
            group => group,
        };
        for rule in (integration.rbac.iter()).filter(|rule| is_wanted(rule.subresource)) {
            let resource = format!("{}/{}", integration.kind.plural, rule.subresource);
            let (resource, verbs) = (resource.trim_end_matches('/'), rule.verbs.join(", "));
            text += &format!(
                "  - apiGroups: [{group}]\n    resources: [{resource}]\n    verbs: [{verbs}]\n"
            );
        }
        for Related { kind, .. } in integration.related.iter().filter(|_| is_wanted("")) {
            let (group, resource, verbs) = (&kind.group, &kind.plural, READ.join(", "));
            text += &format!(
                "  - apiGroups: [{group}]\n    resources: [{resource}]\n    verbs: [{verbs}]\n"
            );
        }
    }
    text
}

pub fn user_roles() -> impl Iterator<Item = Value> {
    let aggregated =
        [("batch-admin", BATCH_ADMIN), ("batch-user", BATCH_USER)].map(|(name, label)| {
            let mut role = named(name);
            role["aggregationRule"] =
                json!({"clusterRoleSelectors": [{"matchLabels": {label: "true"}}]});
            role
        });
    let of_jobs = (integrations::ALL.iter())
        .filter(|it| it.has_user_roles)
        .flat_map(|it| {
            let access = Access {
                group: &it.kind.group,
                kind: &it.kind.kind.to_lowercase(),
                editors: &[BATCH_ADMIN, BATCH_USER],
                ..VISIBLE_TO_ALL
            };
            access.roles()
        });
    let of_kueue = ACCESS.into_iter().flat_map(|access| access.roles());
    let of_visibility = [
        pending_workloads_viewer("cq", "clusterqueues", &[BATCH_ADMIN, ADMIN, EDIT, VIEW]),
        pending_workloads_viewer("lq", "localqueues", VISIBLE_TO_ALL.viewers),
    ];
    aggregated
        .into_iter()
        .chain(of_kueue)
        .chain(of_visibility)
        .chain(of_jobs)
}

fn pending_workloads_viewer(short: &str, queues: &str, holders: &[&str]) -> Value {
    let mut role = named(&format!("pending-workloads-{short}-viewer"));
    for holder in holders {
        role["metadata"]["labels"][*holder] = "true".into();
    }
    role["rules"] = json!([{"apiGroups": [visibility::GROUP], "resources": [format!("{queues}/pendingworkloads")], "verbs": READ}]);
    role
}

fn named(name: &str) -> Value {
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": format!("kueue-{name}-role")},
    })
}

impl Access<'_> {
    fn roles(&self) -> [Value; 2] {
        [
            self.role("editor", WRITE, self.editors),
            self.role("viewer", READ, self.viewers),
        ]
    }

    fn role(&self, title: &str, verbs: &[&str], holders: &[&str]) -> Value {
        let name = format!("{}-{title}", self.kind);
        let mut role = named(&name);
        role["metadata"]["labels"] = json!({"rbac.kueue.x-k8s.io/role": name});
        for holder in holders {
            role["metadata"]["labels"][*holder] = "true".into();
        }
        let rule = |suffix: &str, verbs: &[&str]| {
            let resource = match self.kind.strip_suffix('y') {
                Some(stem) => format!("{stem}ies{suffix}"),
                None => format!("{}s{suffix}", self.kind),
            };
            json!({"apiGroups": [self.group], "resources": [resource], "verbs": verbs})
        };
        let status = self.reads_status.then(|| rule("/status", &["get"]));
        role["rules"] = [rule("", verbs)].into_iter().chain(status).collect();
        role
    }
}
