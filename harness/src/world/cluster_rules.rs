//! Finds settings and admission rules that keep a scenario from running as written, and that are
//! not the implementation's fault.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value;

use super::ScenarioCluster;
use crate::{
    client::{Api, Filter},
    util::prometheus::{Sample, pattern},
};
use kueue_conformance_checks::{Object, items, kind, selector};

const SELECTOR: &str = "managedJobsNamespaceSelector";

/// Something that can refuse a write, by its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rule {
    Policy(String),
    Webhook(String),
    Quota(String),
    PodSecurity,
}

/// How often the API server says that each rule has refused a write.
pub(super) type Refusals = BTreeMap<Rule, u64>;

/// Reads the counts from the API server's metrics. They are empty if the user may not read those.
pub(super) async fn count_refusals(api: &Api) -> Refusals {
    parse_refusals(&api.text("/metrics").await.unwrap_or_default())
}

fn parse_refusals(page: &str) -> Refusals {
    const WEBHOOKS: &str = "apiserver_admission_webhook_rejection_count{";
    const POLICIES: &str = "apiserver_validating_admission_policy_check_total{";
    let is_refusal = |line: &&str| {
        line.starts_with(WEBHOOKS)
            || (line.starts_with(POLICIES) && line.contains(r#"enforcement_action="deny""#))
    };
    let mut counts = Refusals::new();
    for mut sample in page.lines().filter(is_refusal).filter_map(Sample::parse) {
        let policy = sample.labels.remove("policy").map(Rule::Policy);
        if let Some(rule) = policy.or(sample.labels.remove("name").map(Rule::Webhook)) {
            *counts.entry(rule).or_default() += sample.value as u64;
        }
    }
    counts
}

/// The rule that one of the API server's messages names.
fn rule_in(message: &str) -> Option<Rule> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"ValidatingAdmissionPolicy '([^']+)'|webhook "([^"]+)"|(?:exceeded|failed) quota: ([\w.-]+)|violates PodSecurity"#,
        )
    });
    let found = NAMED.captures(message)?;
    let name = |at| found.get(at).map(|name| name.as_str().to_owned());
    let named = (name(1).map(Rule::Policy))
        .or(name(2).map(Rule::Webhook))
        .or(name(3).map(Rule::Quota));
    Some(named.unwrap_or(Rule::PodSecurity))
}

/// The implementation's webhooks: those that share a configuration with a webhook for Kueue's
/// kinds. A policy engine may have rules for these kinds too, so names ending in `.kb.io` are
/// preferred.
fn own_webhooks(configurations: &[Value]) -> Vec<&Value> {
    let with_hook = |suffix: &str| -> Vec<&Value> {
        let is_kueues = |hook: &Value| {
            let mut groups = items(&hook["rules"])
                .iter()
                .flat_map(|it| items(&it["apiGroups"]));
            hook["name"].text().ends_with(suffix) && groups.any(|group| group == kind::KUEUE)
        };
        let lists = configurations.iter().map(|it| items(&it["webhooks"]));
        let own = lists.filter(|hooks| hooks.iter().any(is_kueues));
        own.flatten().collect()
    };
    Some(with_hook(".kb.io"))
        .filter(|hooks| !hooks.is_empty())
        .unwrap_or_else(|| with_hook(""))
}

fn excludes(selector: &Value, namespace: &Value) -> bool {
    !selector.is_null() && !selector::matches(selector, &namespace["metadata"]["labels"])
}

impl ScenarioCluster {
    async fn namespaces(&self, names: &[&str]) -> Vec<Value> {
        let mut found = Vec::new();
        for name in names {
            let this = Filter::fields(format!("metadata.name={name}"));
            let listed = self.cluster.api.list(kind::NAMESPACE, &this).await;
            found.extend(listed.map(|it| it.items).unwrap_or_default());
        }
        found
    }

    /// Returns a message if the user's `Configuration` tells the implementation to ignore one of
    /// these namespaces.
    pub async fn unmanaged(&self, namespaces: &[&str]) -> Option<String> {
        let selector = {
            let manager = self.cluster.manager.lock().await;
            if !manager.settings()[SELECTOR].is_null() && !self.scope.is_whole_cluster() {
                return None;
            }
            manager.effective_configuration().get(SELECTOR)?.clone()
        };
        let namespaces = self.namespaces(namespaces).await;
        let ignored = namespaces.iter().find(|it| excludes(&selector, it))?;
        Some(format!(
            "the implementation is configured to ignore the harness's namespace {}: its {SELECTOR} is {selector}; --namespace-label can add labels",
            ignored.name()
        ))
    }

    /// What kept a failed scenario from running as written. `seen` is what its step saw.
    pub(super) async fn obstructing_rule(&self, seen: &str) -> Option<String> {
        let names = [self.scope.namespace(), self.cluster.probe_namespace()];
        // A scenario with a whole cluster decides which of its namespaces are managed.
        let names = &names[usize::from(self.scope.is_whole_cluster())..];
        if let Some(unmanaged) = self.unmanaged(names).await {
            return Some(unmanaged);
        }
        let mut configurations = Vec::new();
        for kind in [kind::MUTATING_WEBHOOKS, kind::VALIDATING_WEBHOOKS] {
            let listed = self.cluster.api.list(kind, &Filter::default()).await;
            configurations.extend(listed.map(|it| it.items).unwrap_or_default());
        }
        let own = own_webhooks(&configurations);
        let namespace = self.namespaces(&names[..1]).await.pop()?;
        let ignores_namespace = |hook: &&&Value| {
            let mut resources = items(&hook["rules"])
                .iter()
                .flat_map(|it| items(&it["resources"]));
            resources.any(|it| it == kind::JOB.plural)
                && excludes(&hook["namespaceSelector"], &namespace)
        };
        if let Some(hook) = own.iter().find(ignores_namespace) {
            return Some(format!(
                "the webhook {} is configured to ignore the harness's namespaces: its namespaceSelector is {}",
                hook["name"].text(),
                hook["namespaceSelector"]
            ));
        }
        let refusing = self.refusing_rules(seen).await?;
        let foreign = refusing
            .iter()
            .filter_map(|rule| self.if_foreign(rule, &own));
        let foreign = Vec::from_iter(foreign).join(" and ");
        (!foreign.is_empty()).then(|| format!("the cluster's own {foreign} refused a write"))
    }

    /// The rules that refused a write during the scenario. It is `None` on the harness's own
    /// clusters, whose only rules are the scenario's and the target's.
    async fn refusing_rules(&self, seen: &str) -> Option<BTreeSet<Rule>> {
        let earlier = self.earlier_refusals.as_ref()?;
        let mut rules: BTreeSet<_> = self.inspect(|view| {
            let messages = view.state.all(kind::EVENT).map(|it| it["message"].text());
            messages.chain([seen]).filter_map(rule_in).collect()
        });
        // Only the metrics show that a write of the implementation was refused.
        let counts = count_refusals(&self.cluster.api).await.into_iter();
        let grown = counts.filter(|(rule, count)| Some(count) > earlier.get(rule));
        rules.extend(grown.map(|(rule, _)| rule));
        Some(rules)
    }

    fn if_foreign(&self, rule: &Rule, own_webhooks: &[&Value]) -> Option<String> {
        let is_own_quota = |name: &str| {
            let own = |it: &Value| {
                self.recorder
                    .read()
                    .history
                    .own_writes
                    .contains(&it.revision())
            };
            let entries = self.history().entries.into_iter();
            entries
                .filter(|entry| entry.kind == kind::RESOURCE_QUOTA)
                .any(|entry| entry.object.name() == name && own(&entry.object))
        };
        match rule {
            Rule::Policy(name) if self.scope.shorten(name) == *name => {
                Some(format!("ValidatingAdmissionPolicy {name}"))
            }
            Rule::Webhook(name)
                if !own_webhooks.is_empty()
                    && own_webhooks.iter().all(|it| it["name"] != *name) =>
            {
                Some(format!("webhook {name}"))
            }
            Rule::Quota(name) if !is_own_quota(name) => Some(format!("ResourceQuota {name}")),
            Rule::PodSecurity => Some("PodSecurity admission".to_owned()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("ValidatingAdmissionPolicy 'no-jobs' with binding 'b' denied", Some(Rule::Policy("no-jobs".into())))]
    #[case("admission webhook \"a.example.com\" denied the request", Some(Rule::Webhook("a.example.com".into())))]
    #[case("is forbidden: exceeded quota: small, requested: pods=1", Some(Rule::Quota("small".into())))]
    #[case(
        "is forbidden: violates PodSecurity \"restricted:latest\"",
        Some(Rule::PodSecurity)
    )]
    #[case("it has 0 pods", None)]
    fn reads_who_refused(#[case] message: &str, #[case] rule: Option<Rule>) {
        assert_eq!(rule_in(message), rule);
    }

    #[test]
    fn counts_denials_only() {
        let page = r#"apiserver_validating_admission_policy_check_total{enforcement_action="deny",policy="p"} 2
apiserver_validating_admission_policy_check_total{enforcement_action="allow",policy="q"} 9
apiserver_admission_webhook_rejection_count{name="w",operation="CREATE"} 1
apiserver_admission_webhook_rejection_count{name="w",operation="UPDATE"} 3"#;
        let expected = [
            (Rule::Policy("p".into()), 2),
            (Rule::Webhook("w".into()), 4),
        ];
        assert_eq!(parse_refusals(page), expected.into());
    }

    #[test]
    fn a_policy_engine_with_rules_for_kueue_is_not_the_implementation() {
        let hook =
            |name: &str, group: &str| json!({"name": name, "rules": [{"apiGroups": [group]}]});
        let configurations = [
            json!({"webhooks": [hook("policy.example.com", kind::KUEUE)]}),
            json!({"webhooks": [hook("vworkload.kb.io", kind::KUEUE), hook("vjob.kb.io", "batch")]}),
        ];
        let own = own_webhooks(&configurations);
        let names: Vec<_> = own.iter().map(|hook| hook["name"].text()).collect();
        assert_eq!(names, ["vworkload.kb.io", "vjob.kb.io"]);
    }
}
