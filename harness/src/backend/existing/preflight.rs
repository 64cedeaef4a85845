//! Checks that an existing cluster has the properties that the harness's own clusters always have.

use std::{collections::BTreeSet, time::Duration};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{
    backend::{Cluster, ClusterError},
    client::{Api, Filter, Write},
    util::timeout,
};
use kueue_conformance_checks::{Kind, Object, describe_duration, items, kind, label};

/// How long a test pod must survive. Cloud controllers look for nodes without a machine every five
/// seconds.
const CANARY_LIFETIME: Duration = Duration::from_secs(6);
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_secs(1);

/// Checks that all kinds take their resource versions from one counter, since the history orders
/// writes by them. Only then does listing every kind twice give versions that never decrease.
pub async fn require_one_sequence(api: &Api, used: &BTreeSet<Kind>) -> Result<(), ClusterError> {
    let usual = [
        kind::JOB,
        kind::POD,
        kind::WORKLOAD,
        kind::LOCAL_QUEUE,
        kind::CLUSTER_QUEUE,
    ];
    let mut kinds: BTreeSet<_> = used.iter().copied().chain(usual).collect();
    kinds.retain(|kind| *kind != kind::EVENT && api.api_versions().serves(*kind));
    let nothing = Filter::labels(format!("{}=none", label::RUN)).within("default");
    let mut seen = Vec::new();
    for &kind in kinds.iter().chain(&kinds) {
        seen.push((kind, api.list(kind, &nothing).await?.revision));
    }
    check_sequence(&seen)
}

fn check_sequence(seen: &[(Kind, u64)]) -> Result<(), ClusterError> {
    let out_of_order = seen
        .windows(2)
        .find(|pair| pair[0].1 == 0 || pair[0].1 > pair[1].1);
    out_of_order.map_or(Ok(()), |pair| {
        Err(ClusterError::Unsuitable(format!(
            "the resource versions of {} and {} are not one sequence, so no invariant can be judged",
            pair[0].0.plural, pair[1].0.plural
        )))
    })
}

/// The clocks must agree, because some steps write times that the implementation compares with its
/// own.
fn check_clock(
    before: Timestamp,
    stamped: Timestamp,
    after: Timestamp,
) -> Result<(), ClusterError> {
    // The server truncates its time to a whole second.
    let behind = before.duration_since(stamped) - SignedDuration::from_secs(1);
    match behind.max(stamped.duration_since(after)) {
        offset if offset > CLOCK_TOLERANCE => Err(ClusterError::Unsuitable(format!(
            "the cluster's clock is more than {}s off this machine's",
            offset.as_secs()
        ))),
        _ => Ok(()),
    }
}

impl Cluster {
    /// Checks that the implementation responds, and that a pod starts on the simulated node and
    /// keeps running.
    pub(super) async fn preflight(&self) -> Result<(), ClusterError> {
        let tried = async {
            self.create_probe_namespace().await?;
            self.require_probe().await?;
            let canary = self.start_canary().await?;
            tokio::time::sleep(CANARY_LIFETIME).await;
            timeout::poll(self.timeouts.request(), async || self.runs(&canary).await).await
        };
        tokio::select! {
            tried = tried => tried,
            cause = self.failure_signal.cause() => Err(ClusterError::Unsuitable(cause)),
        }
    }

    /// Checks that a probe is processed. Readiness is not enough, since a ready manager may not be
    /// the leader yet.
    async fn require_probe(&self) -> Result<(), ClusterError> {
        let limit = self.timeouts.manager_start().max(self.timeouts.request());
        match tokio::time::timeout(limit, self.probe()).await {
            Ok(passed) => Ok(passed?),
            Err(_) => Err(ClusterError::Unsuitable(format!(
                "the implementation did not answer a Job in the namespace {} within {}: it may be down, or not manage that namespace",
                self.probes,
                describe_duration(limit)
            ))),
        }
    }

    async fn start_canary(&self) -> Result<Value, ClusterError> {
        let refused = |error| {
            ClusterError::Unsuitable(format!("a pod such as scenarios make is refused: {error}"))
        };
        let account = json!({"metadata": {"name": "canary", "namespace": self.probes}});
        self.api
            .write(Write::Create, kind::SERVICE_ACCOUNT, account)
            .await?;
        let mut pod = json!({
            "metadata": {"name": "canary", "namespace": self.probes},
            "spec": {"serviceAccountName": "canary", "restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]},
        });
        self.place(&mut pod);
        let before = Timestamp::now();
        let stored = self
            .api
            .write(Write::Create, kind::POD, pod.clone())
            .await
            .map_err(refused)?;
        let stamped = stored["metadata"]["creationTimestamp"].text().parse();
        check_clock(before, stamped.unwrap_or_default(), Timestamp::now())?;
        if stored["spec"]["schedulerName"] != pod["spec"]["schedulerName"] {
            return Err(ClusterError::Unsuitable(
                "the cluster changes the scheduler of pods, which would send ours to real nodes"
                    .to_owned(),
            ));
        }
        Ok(stored)
    }

    async fn runs(&self, pod: &Value) -> Result<(), ClusterError> {
        let problem = match self.api.get(kind::POD, pod.namespace(), pod.name()).await? {
            Some(pod) if pod.is_running() => return Ok(()),
            Some(pod) if !items(&pod["spec"]["schedulingGates"]).is_empty() => {
                "is held by a scheduling gate".to_owned()
            }
            Some(pod) if !pod.is_terminating() => format!("is {}", pod["status"]["phase"].text()),
            _ => "was deleted".to_owned(),
        };
        Err(ClusterError::Unsuitable(format!(
            "a pod for the simulated node {problem}"
        )))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::idle([7, 7, 7, 7], true)]
    #[case::busy([7, 8, 10, 11], true)]
    #[case::pods_ahead([7, 900, 7, 900], false)]
    #[case::pods_behind([900, 7, 900, 7], false)]
    #[case::not_numbers([0, 0, 0, 0], false)]
    fn two_stores_are_told_from_one(#[case] revisions: [u64; 4], #[case] is_one: bool) {
        let seen: Vec<_> = [kind::JOB, kind::POD]
            .into_iter()
            .cycle()
            .zip(revisions)
            .collect();
        assert_eq!(check_sequence(&seen).is_ok(), is_one);
    }

    #[rstest]
    #[case(100, true)]
    #[case(99, true)]
    #[case(98, false)]
    #[case(104, true)]
    #[case(105, false)]
    fn a_slow_request_is_no_wrong_clock(#[case] stamped: i64, #[case] agrees: bool) {
        let at = |millis| Timestamp::from_millisecond(millis).unwrap();
        assert_eq!(
            check_clock(at(100_900), at(stamped * 1000), at(103_000)).is_ok(),
            agrees
        );
    }
}
