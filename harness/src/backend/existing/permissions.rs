//! Checks the user's permissions before a run. A request that RBAC denies later would look like a
//! failure of the implementation.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use crate::{
    backend::ClusterError,
    client::{Api, Write},
    nodes::simulated::LEASE_NAMESPACE,
};
use kueue_conformance_checks::{Kind, kind};

const REVIEW: Kind = Kind {
    name: "SelfSubjectAccessReview",
    group: "authorization.k8s.io",
    version: "v1",
    plural: "selfsubjectaccessreviews",
    isolation: kind::Isolation::Shared,
};
const READ: &str = "get list watch";
const WRITE: &str = "get list watch create update patch delete";

/// Kind, subresource and verbs that the harness needs whatever the scenarios do.
const ALWAYS: [(Kind, &str, &str); 15] = [
    (kind::NAMESPACE, "", "list create patch delete"),
    (kind::NODE, "", "list watch create delete"),
    (kind::LEASE, "", "list create patch delete"),
    (kind::EVENT, "", READ),
    (kind::POD, "", WRITE),
    (kind::POD, "binding", "create"),
    (kind::POD, "status", "patch"),
    (kind::JOB, "", WRITE),
    (kind::WORKLOAD, "", WRITE),
    (kind::LOCAL_QUEUE, "", WRITE),
    (kind::CLUSTER_QUEUE, "", WRITE),
    (kind::SERVICE_ACCOUNT, "", "create"),
    (kind::SERVICE_ACCOUNT, "token", "create"),
    (kind::ROLE, "", "create"),
    (kind::ROLE_BINDING, "", "create"),
];

type Permission = (Kind, &'static str, &'static str);

/// `used` are the kinds that the selected scenarios name.
fn needed(used: &BTreeSet<Kind>) -> BTreeSet<Permission> {
    let written = used.iter().filter(|kind| **kind != kind::EVENT);
    let written = written.map(|kind| (*kind, "", WRITE));
    let statuses = used.iter().chain([&kind::WORKLOAD]);
    let statuses = statuses.map(|kind| (*kind, "status", "update"));
    let watched = super::foreign_writes::WATCHED_KINDS.map(|kind| (kind, "", READ));
    let groups = ALWAYS
        .into_iter()
        .chain(written)
        .chain(statuses)
        .chain(watched);
    groups
        .flat_map(|(kind, part, verbs)| verbs.split(' ').map(move |verb| (kind, part, verb)))
        .collect()
}

pub async fn require(api: &Api, used: &BTreeSet<Kind>) -> Result<(), ClusterError> {
    let review = async |permission: Permission| {
        let (kind, subresource, verb) = permission;
        let namespace = if kind == kind::LEASE {
            LEASE_NAMESPACE
        } else {
            ""
        };
        let asked = json!({"group": kind.group, "resource": kind.plural, "subresource": subresource, "verb": verb, "namespace": namespace});
        let question = json!({"spec": {"resourceAttributes": asked}});
        let answer = api.write(Write::Create, REVIEW, question).await?;
        Ok::<_, ClusterError>((answer["status"]["allowed"] != true).then_some(permission))
    };
    let answers = stream::iter(needed(used)).map(review).buffered(8);
    let refused: Vec<_> = answers
        .try_collect::<Vec<_>>()
        .await?
        .into_iter()
        .flatten()
        .collect();
    if refused.is_empty() {
        return Ok(());
    }
    let describe = |permissions: &[Permission]| {
        let verbs: Vec<_> = permissions.iter().map(|permission| permission.2).collect();
        let (kind, part, _) = permissions[0];
        let resource = format!("{}/{part}", kind.plural);
        format!("{} {}", verbs.join(", "), resource.trim_end_matches('/'))
    };
    let by_resource = refused.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1));
    Err(ClusterError::Unsuitable(format!(
        "the kubeconfig's user lacks these rights: {}",
        by_resource.map(describe).collect::<Vec<_>>().join("; ")
    )))
}
