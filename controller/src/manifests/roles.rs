//! The ClusterRoles that an administrator binds to people.

use serde_json::{Value, json};

use crate::api::names::GROUP;

const BATCH_ADMIN: &str = "rbac.kueue.x-k8s.io/batch-admin";
const BATCH_USER: &str = "rbac.kueue.x-k8s.io/batch-user";
const ADMIN: &str = "rbac.authorization.k8s.io/aggregate-to-admin";
const EDIT: &str = "rbac.authorization.k8s.io/aggregate-to-edit";
const VIEW: &str = "rbac.authorization.k8s.io/aggregate-to-view";

const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &[
    "create", "delete", "get", "list", "patch", "update", "watch",
];

/// Who has which rights to a kind, as the labels by which other roles take them in.
struct Rights {
    group: &'static str,
    kind: &'static str,
    reads_status: bool,
    editors: &'static [&'static str],
    viewers: &'static [&'static str],
}

const FOR_ADMINISTRATORS: Rights = Rights {
    group: GROUP,
    kind: "",
    reads_status: false,
    editors: &[BATCH_ADMIN],
    viewers: &[BATCH_ADMIN, ADMIN],
};
const SEEN_BY_ALL: Rights = Rights {
    reads_status: true,
    viewers: &[BATCH_ADMIN, BATCH_USER, ADMIN, EDIT, VIEW],
    ..FOR_ADMINISTRATORS
};
const RIGHTS: [Rights; 6] = [
    Rights {
        kind: "clusterqueue",
        reads_status: true,
        ..FOR_ADMINISTRATORS
    },
    Rights {
        kind: "cohort",
        ..FOR_ADMINISTRATORS
    },
    Rights {
        kind: "resourceflavor",
        ..FOR_ADMINISTRATORS
    },
    Rights {
        kind: "localqueue",
        ..SEEN_BY_ALL
    },
    Rights {
        kind: "workload",
        ..SEEN_BY_ALL
    },
    Rights {
        group: "batch",
        kind: "job",
        editors: &[BATCH_ADMIN, BATCH_USER],
        ..SEEN_BY_ALL
    },
];

pub fn for_people() -> impl Iterator<Item = Value> {
    let aggregated =
        [("batch-admin", BATCH_ADMIN), ("batch-user", BATCH_USER)].map(|(name, label)| {
            let mut role = named(name);
            role["aggregationRule"] =
                json!({"clusterRoleSelectors": [{"matchLabels": {label: "true"}}]});
            role
        });
    let of_kinds = RIGHTS.into_iter().flat_map(|rights| {
        [
            rights.role("editor", WRITE, rights.editors),
            rights.role("viewer", READ, rights.viewers),
        ]
    });
    aggregated.into_iter().chain(of_kinds)
}

fn named(name: &str) -> Value {
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": format!("kueue-{name}-role")},
    })
}

impl Rights {
    fn role(&self, title: &str, verbs: &[&str], holders: &[&str]) -> Value {
        let name = format!("{}-{title}", self.kind);
        let mut role = named(&name);
        role["metadata"]["labels"] = json!({"rbac.kueue.x-k8s.io/role": name});
        for holder in holders {
            role["metadata"]["labels"][*holder] = "true".into();
        }
        let rule = |suffix: &str, verbs: &[&str]| {
            let resource = format!("{}s{suffix}", self.kind);
            json!({"apiGroups": [self.group], "resources": [resource], "verbs": verbs})
        };
        let status = self.reads_status.then(|| rule("/status", &["get"]));
        role["rules"] = [rule("", verbs)].into_iter().chain(status).collect();
        role
    }
}
