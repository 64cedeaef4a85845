//! Decides the next state of one provisioning check, and which ProvisioningRequest should exist.

use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;

use super::objects::{self, PodSetGroup};
use crate::{
    admission_checks::{reservation, with_state},
    api::{
        AdmissionCheckState, CheckState, PodSetUpdate, StringMap, Workload,
        provisioning::{ProvisioningRequest, ProvisioningRequestConfigSpec, RetryStrategy},
    },
};

const CONSUME_ANNOTATION: &str = "autoscaling.x-k8s.io/consume-provisioning-request";
const CLASS_ANNOTATION: &str = "autoscaling.x-k8s.io/provisioning-class-name";
/// A shortened name no longer shows its attempt number, so this many numbers are tried against it.
const ATTEMPTS_SEARCHED: i32 = 32;

pub struct Decision {
    pub check: AdmissionCheckState,
    /// The request that should exist. It has no UID if it has yet to be created.
    pub request: Option<Arc<ProvisioningRequest>>,
    pub groups: Vec<PodSetGroup>,
}

pub struct Inputs<'a> {
    pub workload: &'a Workload,
    pub check: &'a AdmissionCheckState,
    pub config: &'a ProvisioningRequestConfigSpec,
    /// The Workload's requests, for all its checks.
    pub requests: &'a [Arc<ProvisioningRequest>],
    pub now: Timestamp,
}

impl Inputs<'_> {
    pub fn decide(&self) -> Decision {
        let without_request = |check| Decision {
            check,
            request: None,
            groups: Vec::new(),
        };
        let groups = match objects::groups(self.workload, self.config) {
            Ok(groups) if groups.is_empty() => {
                return without_request(match self.check.state {
                    CheckState::Pending => {
                        self.with_state(CheckState::Ready, "No pod set needs provisioning")
                    }
                    _ => self.check.clone(),
                });
            }
            Ok(groups) => groups,
            Err(error) => {
                let message = format!("A pod template cannot be read: {error}");
                return without_request(self.with_state(CheckState::Rejected, &message));
            }
        };
        if let Some((attempt, request)) = self.current_request() {
            let check = self.state_from_request(request, attempt, &groups);
            return Decision {
                check,
                request: Some(request.clone()),
                groups,
            };
        }
        if self.check.state != CheckState::Pending {
            return without_request(self.check.clone());
        }
        let name = objects::request_name(self.workload, &self.check.name, self.next_attempt());
        let request = objects::request(&name, self.workload, self.config, &groups);
        Decision {
            check: self.with_state(CheckState::Pending, ""),
            request: Some(Arc::new(request)),
            groups,
        }
    }

    fn with_state(&self, state: CheckState, message: &str) -> AdmissionCheckState {
        with_state(self.check, state, message, self.now)
    }

    fn next_attempt(&self) -> i32 {
        self.check.retry_count.unwrap_or(0).saturating_add(1)
    }

    /// The newest request that was created for this reservation and still matches the config.
    fn current_request(&self) -> Option<(i32, &Arc<ProvisioningRequest>)> {
        let parameters = objects::parameters(self.workload, self.config);
        (self.requests.iter())
            .filter(|request| !reservation::is_left_over(&request.metadata, self.workload))
            .filter(|request| request.metadata.deletion_timestamp.is_none())
            .filter(|request| {
                request.spec.provisioning_class_name == self.config.provisioning_class_name
            })
            .filter(|request| {
                parameters
                    .iter()
                    .all(|(key, value)| request.spec.parameters.get(key) == Some(value))
            })
            .filter_map(|request| Some((self.attempt_of(&request.name_any())?, request)))
            .max_by_key(|(attempt, _)| *attempt)
    }

    /// The attempt number of a request. It is `None` for another check's request, and for an
    /// attempt that was already retried.
    fn attempt_of(&self, name: &str) -> Option<i32> {
        let first = self.next_attempt();
        (first..first.saturating_add(ATTEMPTS_SEARCHED)).find(|attempt| {
            objects::request_name(self.workload, &self.check.name, *attempt) == name
        })
    }

    fn state_from_request(
        &self,
        request: &ProvisioningRequest,
        attempt: i32,
        groups: &[PodSetGroup],
    ) -> AdmissionCheckState {
        if matches!(self.check.state, CheckState::Retry | CheckState::Rejected) {
            return self.check.clone();
        }
        let status = request.status.clone().unwrap_or_default();
        let holds = |kind| status.conditions.if_true(kind);
        if let Some(failed) = holds("Failed") {
            self.retry_or_reject(attempt, "Retrying after failure", &failed.message)
        } else if let Some(revoked) = holds("CapacityRevoked") {
            // The nodes are gone, so replacement pods would wait for ever while holding quota.
            self.with_state(CheckState::Rejected, &revoked.message)
        } else if let Some(expired) = holds("BookingExpired") {
            if self.workload.is_admitted() {
                return self.check.clone();
            }
            self.retry_or_reject(attempt, "Retrying after booking expired", &expired.message)
        } else if let Some(provisioned) = holds("Provisioned") {
            if self.check.state == CheckState::Ready {
                return self.check.clone();
            }
            AdmissionCheckState {
                pod_set_updates: self.pod_set_updates(
                    request,
                    &status.provisioning_class_details,
                    groups,
                ),
                ..self.with_state(CheckState::Ready, &provisioned.message)
            }
        } else {
            let progress = holds("Accepted").and(status.conditions.get("Provisioned"));
            self.with_state(
                CheckState::Pending,
                progress.map_or("", |progress| &progress.message),
            )
        }
    }

    fn retry_or_reject(&self, attempt: i32, retrying: &str, cause: &str) -> AdmissionCheckState {
        if attempt > self.config.retry_strategy.backoff_limit_count {
            return self.with_state(CheckState::Rejected, cause);
        }
        AdmissionCheckState {
            requeue_after_seconds: Some(backoff_seconds(self.config.retry_strategy, attempt)),
            ..self.with_state(CheckState::Retry, &format!("{retrying}: {cause}"))
        }
    }

    fn pod_set_updates(
        &self,
        request: &ProvisioningRequest,
        details: &StringMap,
        groups: &[PodSetGroup],
    ) -> Vec<PodSetUpdate> {
        let annotations = StringMap::from([
            (CONSUME_ANNOTATION.to_owned(), request.name_any()),
            (
                CLASS_ANNOTATION.to_owned(),
                request.spec.provisioning_class_name.clone(),
            ),
        ]);
        let node_selector: StringMap = (self.config.pod_set_updates.iter())
            .flat_map(|updates| &updates.node_selector)
            .filter_map(|entry| {
                Some((
                    entry.key.clone(),
                    details
                        .get(&entry.value_from_provisioning_class_detail)?
                        .clone(),
                ))
            })
            .collect();
        let update = |name: &String| PodSetUpdate {
            name: name.clone(),
            annotations: annotations.clone(),
            node_selector: node_selector.clone(),
            ..PodSetUpdate::default()
        };
        groups
            .iter()
            .flat_map(|group| &group.pod_sets)
            .map(update)
            .collect()
    }
}

fn backoff_seconds(strategy: RetryStrategy, attempt: i32) -> i32 {
    let factor = 2_i32.saturating_pow(attempt.max(1).unsigned_abs() - 1);
    strategy
        .backoff_base_seconds
        .saturating_mul(factor)
        .min(strategy.backoff_max_seconds)
        .max(0)
}

#[cfg(test)]
mod tests {
    use CheckState::{Pending, Ready, Rejected, Retry};
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;
    use crate::admission_checks::samples::*;

    fn config(change: Value) -> ProvisioningRequestConfigSpec {
        let base = json!({"provisioningClassName": "class", "parameters": {"zone": "a"}, "retryStrategy": {"backoffLimitCount": 2}});
        decode(merged(base, change))
    }

    fn request(attempt: i32, change: Value) -> Arc<ProvisioningRequest> {
        let name = format!("work-check-{attempt}");
        let fresh = objects::request(&name, &workload(json!({})), &config(json!({})), &[]);
        Arc::new(decode(merged(
            merged(json!(fresh), json!({"metadata": {"uid": "made"}})),
            change,
        )))
    }

    fn decide(
        workload_change: Value,
        config_change: Value,
        requests: &[Arc<ProvisioningRequest>],
    ) -> Decision {
        let (workload, config) = (workload(workload_change), config(config_change));
        let check = &workload.status().admission_checks[0];
        Inputs {
            workload: &workload,
            check,
            config: &config,
            requests,
            now: at(7),
        }
        .decide()
    }

    fn retried(times: i32) -> Value {
        json!({"status": {"admissionChecks": [merged(check("check", "Pending"), json!({"retryCount": times}))]}})
    }

    #[rstest]
    #[case(1, &[], Pending, None)]
    #[case(1, &["Accepted"], Pending, None)]
    #[case(1, &["Accepted", "Provisioned"], Ready, None)]
    #[case(1, &["Provisioned", "BookingExpired"], Retry, Some(60))]
    #[case(1, &["Provisioned", "BookingExpired", "CapacityRevoked"], Rejected, None)]
    #[case(1, &["CapacityRevoked", "Failed"], Retry, Some(60))]
    #[case(2, &["Failed"], Retry, Some(120))]
    #[case(3, &["Failed"], Rejected, None)]
    #[case(3, &["BookingExpired"], Rejected, None)]
    fn the_most_severe_condition_decides(
        #[case] attempt: i32,
        #[case] conditions: &[&str],
        #[case] state: CheckState,
        #[case] wait: Option<i32>,
    ) {
        let check = decide(
            retried(attempt - 1),
            json!({}),
            &[request(attempt, with_conditions(conditions))],
        )
        .check;
        assert_eq!((check.state, check.requeue_after_seconds), (state, wait));
        assert_eq!(
            check.last_transition_time.0,
            at(if state == Pending { 0 } else { 7 })
        );
    }

    #[rstest]
    #[case("BookingExpired", Ready)]
    #[case("CapacityRevoked", Rejected)]
    fn an_admitted_workload_outlives_its_booking_but_not_its_nodes(
        #[case] condition: &str,
        #[case] state: CheckState,
    ) {
        let admitted = merged(
            with_conditions(&["QuotaReserved", "Admitted"]),
            with_check("Ready"),
        );
        let requests = [request(1, with_conditions(&["Provisioned", condition]))];
        assert_eq!(decide(admitted, json!({}), &requests).check.state, state);
    }

    #[rstest]
    #[case::already_retried(retried(1), json!({}), "Failed", "work-check-2")]
    #[case::reactivated(evicted_before(), json!({}), "CapacityRevoked", "work-check-1")]
    #[case::earlier_reservation(evicted_before(), json!({}), "Provisioned", "work-check-1")]
    #[case::other_class(json!({}), json!({"provisioningClassName": "new"}), "Provisioned", "work-check-1")]
    #[case::other_parameter(json!({}), json!({"parameters": {"zone": "b"}}), "Provisioned", "work-check-1")]
    fn an_outdated_request_is_replaced(
        #[case] workload: Value,
        #[case] config: Value,
        #[case] condition: &str,
        #[case] name: &str,
    ) {
        let decision = decide(
            workload,
            config,
            &[request(1, with_conditions(&[condition]))],
        );
        let request = decision.request.unwrap();
        assert_eq!(
            (decision.check.state, request.uid(), request.name_any()),
            (Pending, None, name.to_owned())
        );
    }

    #[rstest]
    #[case::nothing_to_provision("Pending", json!({"managedResources": ["gpu"]}), Ready)]
    #[case::already_ready("Ready", json!({}), Ready)]
    #[case::about_to_be_evicted("Retry", json!({}), Retry)]
    fn no_request_is_made(#[case] before: &str, #[case] config: Value, #[case] after: CheckState) {
        let decision = decide(with_check(before), config, &[]);
        assert_eq!(
            (decision.check.state, decision.request.is_some()),
            (after, false)
        );
    }

    #[test]
    fn provisioned_pods_consume_the_request_and_select_its_nodes() {
        let selectors = json!({"podSetUpdates": {"nodeSelector": [
            {"key": "pool", "valueFromProvisioningClassDetail": "Pool"},
            {"key": "rack", "valueFromProvisioningClassDetail": "Absent"},
        ]}});
        let status = merged(
            with_conditions(&["Provisioned"]),
            json!({"status": {"provisioningClassDetails": {"Pool": "p7"}}}),
        );
        let check = decide(json!({}), selectors, &[request(1, status)]).check;
        let annotations = json!({CONSUME_ANNOTATION: "work-check-1", CLASS_ANNOTATION: "class"});
        assert_eq!(
            json!(check.pod_set_updates),
            json!([{"name": "main", "annotations": annotations, "nodeSelector": {"pool": "p7"}}])
        );
    }

    #[rstest]
    #[case(60, 1, 60)]
    #[case(60, 5, 960)]
    #[case(60, 6, 1800)]
    #[case(60, i32::MAX, 1800)]
    #[case(-5, 2, 0)]
    fn the_wait_doubles_up_to_its_limit(
        #[case] base: i32,
        #[case] attempt: i32,
        #[case] seconds: i32,
    ) {
        let strategy = RetryStrategy {
            backoff_base_seconds: base,
            ..RetryStrategy::default()
        };
        assert_eq!(backoff_seconds(strategy, attempt), seconds);
    }
}
