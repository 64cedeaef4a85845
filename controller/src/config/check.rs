//! Refuses settings that are well-formed and cannot work.

use std::net::IpAddr;

use kube::core::Selector;

use super::{
    Configuration, INCREMENTAL_DISPATCHER, NO_ADDRESS,
    load::{InvalidConfiguration, require},
    socket_address,
};
use crate::api::syntax;

impl Configuration {
    pub(super) fn check_process(&self) -> Result<(), InvalidConfiguration> {
        self.tls.check()?;
        Selector::try_from(
            self.metrics
                .local_queue_metrics
                .local_queue_selector
                .clone(),
        )
        .map_err(|error| {
            InvalidConfiguration::new("metrics.localQueueMetrics.localQueueSelector", error)
        })?;
        let visibility = &self.visibility_server;
        require(
            visibility.bind_address.is_empty() || visibility.bind_address.parse::<IpAddr>().is_ok(),
            "visibilityServer.bindAddress",
            "must be an IP address",
        )?;
        require(
            visibility.bind_port > 0,
            "visibilityServer.bindPort",
            "must be from 1 to 65535",
        )?;
        let election = &self.leader_election;
        require(
            election.renew_deadline < election.lease_duration,
            "leaderElection.renewDeadline",
            "must be shorter than leaseDuration",
        )?;
        require(
            !election.retry_period.is_zero() && election.retry_period < election.renew_deadline,
            "leaderElection.retryPeriod",
            "must be positive and shorter than renewDeadline",
        )?;
        let certificates = &self.internal_cert_management;
        let names = [
            ("namespace", &self.namespace),
            ("leaderElection.resourceName", &election.resource_name),
            (
                "leaderElection.resourceNamespace",
                election
                    .resource_namespace
                    .as_ref()
                    .unwrap_or(&self.namespace),
            ),
            (
                "internalCertManagement.webhookServiceName",
                &certificates.webhook_service_name,
            ),
            (
                "internalCertManagement.webhookSecretName",
                &certificates.webhook_secret_name,
            ),
        ];
        for (setting, name) in names {
            require(
                syntax::is_dns_subdomain(name),
                setting,
                "must be a DNS name in lower case",
            )?;
        }
        let addresses = [
            (
                "health.healthProbeBindAddress",
                &self.health.health_probe_bind_address,
            ),
            ("metrics.bindAddress", &self.metrics.bind_address),
        ];
        for (setting, address) in addresses {
            require(
                address == NO_ADDRESS || socket_address(address).is_some(),
                setting,
                "must be HOST:PORT, :PORT or \"0\"",
            )?;
        }
        require(
            self.client_connection.qps != 0.0,
            "clientConnection.qps",
            "must be positive, or negative for no limit",
        )
    }

    fn check_external_frameworks<'a>(
        &self,
        setting: &str,
        names: impl Iterator<Item = &'a String>,
    ) -> Result<(), InvalidConfiguration> {
        let enabled = crate::integrations::ALL
            .iter()
            .filter(|it| it.is_enabled(self));
        let mut taken = Vec::from_iter(
            enabled.map(|it| format!("{}.{}.{}", it.kind.kind, it.kind.version, it.kind.group)),
        );
        for name in names {
            let check = |holds, problem| require(holds, setting, &format!("{name} {problem}"));
            check(
                name.splitn(3, '.').filter(|it| !it.is_empty()).count() == 3,
                "is not Kind.version.group",
            )?;
            check(
                !taken.contains(name),
                "is listed twice, or is also among the frameworks",
            )?;
            taken.push(name.clone());
        }
        Ok(())
    }

    pub(super) fn check_behaviour(&self) -> Result<(), InvalidConfiguration> {
        let frameworks = &self.integrations.frameworks;
        const SPARK: &str = "sparkoperator.k8s.io/sparkapplication";
        let problem =
            format!("{SPARK} is an alpha integration, which this controller does not have");
        require(
            !self.integrations.lists(SPARK),
            "integrations.frameworks",
            &problem,
        )?;
        let queued = self.integrations.external_frameworks.iter();
        self.check_external_frameworks("integrations.externalFrameworks", queued)?;
        let dispatched = self
            .multi_kueue
            .external_frameworks
            .iter()
            .map(|it| &it.name);
        self.check_external_frameworks("multiKueue.externalFrameworks", dispatched)?;
        let supported = crate::integrations::frameworks();
        let others: Vec<_> = frameworks
            .iter()
            .map(String::as_str)
            .filter(|name| !supported.contains(name))
            .collect();
        require(
            others.is_empty(),
            "integrations.frameworks",
            &format!(
                "only {} are supported, not {}",
                supported.join(", "),
                others.join(", ")
            ),
        )?;
        require(
            !frameworks.is_empty(),
            "integrations.frameworks",
            "must not be empty",
        )?;
        if let Some(selector) = &self.managed_jobs_namespace_selector {
            Selector::try_from(selector.clone()).map_err(|error| {
                InvalidConfiguration::new("managedJobsNamespaceSelector", error)
            })?;
        }
        if let Some(wait) = &self.wait_for_pods_ready {
            require(
                !wait.timeout.is_zero(),
                "waitForPodsReady.timeout",
                "must be positive",
            )?;
            require(
                !self.gates.disable_wait_for_pods_ready,
                "waitForPodsReady",
                "cannot be combined with the gate DisableWaitForPodsReady",
            )?;
        }
        if let Some(strategies) = self
            .fair_sharing
            .as_ref()
            .map(|fair| &fair.preemption_strategies)
        {
            require(
                !strategies.is_empty() && strategies.is_sorted_by(|first, second| first < second),
                "fairSharing.preemptionStrategies",
                "must be LessThanOrEqualToFinalShare, LessThanInitialShare, or both in that order",
            )?;
        }
        self.resources.check()?;
        let mut weights = self
            .admission_fair_sharing
            .iter()
            .flat_map(|it| it.resource_weights.values());
        require(
            weights.all(|it| it.is_finite() && *it >= 0.0),
            "admissionFairSharing.resourceWeights",
            "must not be negative",
        )?;
        require(
            self.multi_kueue.incremental_dispatcher_config.is_none()
                || self.multi_kueue.dispatcher_name == INCREMENTAL_DISPATCHER,
            "multiKueue.incrementalDispatcherConfig",
            &format!("needs the dispatcher {INCREMENTAL_DISPATCHER}"),
        )?;
        require(
            !self.multi_kueue.worker_probe_interval.is_zero(),
            "multiKueue.workerProbeInterval",
            "must be positive",
        )?;
        let origin = &self.multi_kueue.origin;
        require(
            !origin.is_empty() && syntax::is_label_value(origin),
            "multiKueue.origin",
            "must be a label value",
        )
    }
}
