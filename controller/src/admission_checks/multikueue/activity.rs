//! The `Active` conditions of MultiKueueClusters and of MultiKueue's AdmissionChecks.

use std::time::Duration;

use jiff::Timestamp;

use super::MultiKueue;
use crate::{
    admission_checks::{ActiveCondition, parameters},
    api::{
        conditions::{ACTIVE, condition},
        multikueue::{MultiKueueConfigSpec, QuotaManagement},
        names::MULTIKUEUE_CONTROLLER,
    },
    runtime::{Key, WriteError, patch},
};

/// `is_active` returns `None` for a cluster that does not exist.
fn check_activity(
    config: &MultiKueueConfigSpec,
    is_active: impl Fn(&str) -> Option<bool>,
) -> ActiveCondition {
    if config.quota_management == Some(QuotaManagement::Automated) {
        return ActiveCondition::inactive(
            "BadConfig",
            "quotaManagement: Automated is not supported",
        );
    }
    let list = |heading: &str, state: Option<bool>| {
        let names: Vec<&str> = config
            .clusters
            .iter()
            .map(String::as_str)
            .filter(|name| is_active(name) == state)
            .collect();
        (!names.is_empty()).then(|| format!("{heading} clusters: [{}]", names.join(" ")))
    };
    let unusable: Vec<String> = list("Missing", None)
        .into_iter()
        .chain(list("Inactive", Some(false)))
        .collect();
    match config
        .clusters
        .iter()
        .any(|name| is_active(name) == Some(true))
    {
        true if unusable.is_empty() => {
            ActiveCondition::active("Active", "The admission check is active")
        }
        true => ActiveCondition::active("SomeActiveClusters", unusable.join(", ")),
        false => ActiveCondition::inactive("NoUsableClusters", unusable.join(", ")),
    }
}

impl MultiKueue {
    pub(super) async fn reconcile_check(&self, key: Key) -> Result<Option<Duration>, WriteError> {
        let check = self.context.stores.admission_checks.get(&key);
        let Some(check) = check.filter(|check| check.spec.controller_name == MULTIKUEUE_CONTROLLER)
        else {
            return Ok(None);
        };
        let activity = match parameters(&check, &self.configs) {
            Err(error) => ActiveCondition::inactive("BadConfig", error.to_string()),
            Ok(config) => check_activity(&config.spec, |name| {
                Some(
                    self.clusters
                        .named(name)?
                        .status
                        .as_ref()
                        .is_some_and(|status| status.conditions.is_true(ACTIVE)),
                )
            }),
        };
        activity.publish(&self.context, &check).await.map(|()| None)
    }

    pub(super) async fn reconcile_cluster(&self, key: Key) -> Result<Option<Duration>, WriteError> {
        let (Some(cluster), Some(worker)) = (self.clusters.get(&key), self.worker(&key.name))
        else {
            return Ok(None);
        };
        let health = worker.health();
        let Some(activity) = health.activity else {
            return Ok(None);
        };
        let old = cluster.status.clone().unwrap_or_default();
        let mut new = old.clone();
        if health.lost_since.is_some() {
            // The transition time must be that of this outage, even if the connection before it was
            // never reported.
            new.conditions.remove(ACTIVE);
        }
        let since = health.lost_since.unwrap_or_else(Timestamp::now);
        let generation = cluster.metadata.generation;
        new.conditions.set(condition(
            ACTIVE,
            activity.active,
            activity.reason,
            &activity.message,
            generation,
            since,
        ));
        if new.conditions.get(ACTIVE) != old.conditions.get(ACTIVE) {
            self.context
                .writer
                .patch_status(&self.clusters, &*cluster, patch::status(&old, &new))
                .await?;
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(
        "up",
        ActiveCondition::active("Active", "The admission check is active")
    )]
    #[case(
        "gone up down",
        ActiveCondition::active(
            "SomeActiveClusters",
            "Missing clusters: [gone], Inactive clusters: [down]"
        )
    )]
    #[case(
        "down down-too",
        ActiveCondition::inactive("NoUsableClusters", "Inactive clusters: [down down-too]")
    )]
    #[case(
        "gone",
        ActiveCondition::inactive("NoUsableClusters", "Missing clusters: [gone]")
    )]
    fn a_check_is_active_while_any_cluster_is(
        #[case] clusters: &str,
        #[case] expected: ActiveCondition,
    ) {
        let config = MultiKueueConfigSpec {
            clusters: clusters.split(' ').map(Into::into).collect(),
            quota_management: None,
        };
        assert_eq!(
            check_activity(&config, |name| (name != "gone").then_some(name == "up")),
            expected
        );
    }

    #[test]
    fn automated_quota_is_refused_by_name() {
        let config = MultiKueueConfigSpec {
            clusters: vec!["up".into()],
            quota_management: Some(QuotaManagement::Automated),
        };
        let activity = check_activity(&config, |_| Some(true));
        assert!(!activity.active && activity.message.contains("quotaManagement"));
    }
}
