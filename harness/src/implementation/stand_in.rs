//! CRDs without a schema, for other projects' kinds.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use kueue_conformance_checks::{
    Kind,
    kind::{self, Isolation},
};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct StandIn {
    group: String,
    version: String,
    kind: String,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not GROUP/VERSION/Kind, as in jobset.x-k8s.io/v1alpha2/JobSet")]
pub struct InvalidKindName(String);

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([a-z0-9-]+(?:\.[a-z0-9-]+)+)/([a-z][a-z0-9]*)/([A-Z][A-Za-z0-9]*)$")
        .expect("the pattern is valid")
});

impl TryFrom<String> for StandIn {
    type Error = InvalidKindName;

    fn try_from(name: String) -> Result<Self, InvalidKindName> {
        let parts = NAME.captures(&name).map(|found| found.extract().1);
        let [group, version, kind] = parts.ok_or_else(|| InvalidKindName(name.clone()))?;
        Ok(Self {
            group: group.to_owned(),
            version: version.to_owned(),
            kind: kind.to_owned(),
        })
    }
}

impl StandIn {
    pub fn kind(&self) -> Kind {
        let [name, group, version, plural] = [
            &self.kind,
            &self.group,
            &self.version,
            &format!("{}s", self.kind.to_lowercase()),
        ]
        .map(|it| kind::intern(it));
        Kind::namespaced(name, group, version, plural)
    }

    pub fn crd(&self) -> Value {
        crd(self.kind())
    }
}

/// The API server refuses a group under k8s.io without this annotation.
const APPROVAL: (&str, &str) = ("api-approved.kubernetes.io", "unapproved, a stand-in");

/// A CRD that accepts any content.
pub fn crd(kind: Kind) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": kind::CRD.name,
        "metadata": {"name": format!("{}.{}", kind.plural, kind.group), "annotations": {APPROVAL.0: APPROVAL.1}},
        "spec": {
            "group": kind.group,
            "scope": if kind.isolation == Isolation::Namespaced { "Namespaced" } else { "Cluster" },
            "names": {"kind": kind.name, "plural": kind.plural},
            "versions": [{
                "name": kind.version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}

/// Whether an object is the kind's real CRD.
pub fn is_real_crd(object: &Value, kind: Kind) -> bool {
    object["kind"] == kind::CRD.name
        && object["spec"]["group"] == kind.group
        && object["spec"]["names"]["kind"] == kind.name
        && object["metadata"]["annotations"][APPROVAL.0] != APPROVAL.1
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[test]
    fn defines_the_kind_under_its_usual_name() {
        let stand_in = StandIn::try_from("kubeflow.org/v2beta1/MPIJob".to_owned());
        let crd = stand_in.unwrap().crd();
        assert_eq!(crd["metadata"]["name"], "mpijobs.kubeflow.org");
        assert_eq!(crd["spec"]["names"]["kind"], "MPIJob");
        assert_eq!(crd["spec"]["versions"][0]["name"], "v2beta1");
    }

    #[rstest]
    #[case("batch/v1/Job")]
    #[case("kubeflow.org/MPIJob")]
    #[case("kubeflow.org/v1/tfjobs")]
    fn refuses_what_no_crd_can_define(#[case] name: &str) {
        assert!(StandIn::try_from(name.to_owned()).is_err());
    }
}
