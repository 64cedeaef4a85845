//! Reads a `Configuration`.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde_json::{Value, json};

use super::{Configuration, Gates};

/// The size limit of a ConfigMap.
const MAX_FILE_BYTES: u64 = 1 << 20;
const V1BETA1: &str = "config.kueue.x-k8s.io/v1beta1";
const V1BETA2: &str = "config.kueue.x-k8s.io/v1beta2";

/// Settings that Kueue has and this controller lacks.
const UNSUPPORTED: [&str; 8] = [
    "controller.cacheSyncTimeout",
    "health.livenessEndpointName",
    "health.readinessEndpointName",
    "integrations.podOptions",
    "metrics.customLabels",
    "multiKueue.clusterProfile",
    "pprofBindAddress",
    "queueVisibility",
];

#[derive(Debug, thiserror::Error)]
#[error("{setting}: {problem}")]
pub struct InvalidConfiguration {
    setting: String,
    problem: String,
}

impl InvalidConfiguration {
    pub(super) fn new(setting: impl ToString, problem: impl ToString) -> Self {
        Self {
            setting: setting.to_string(),
            problem: problem.to_string(),
        }
    }
}

pub(super) fn require(
    holds: bool,
    setting: &str,
    problem: &str,
) -> Result<(), InvalidConfiguration> {
    holds
        .then_some(())
        .ok_or_else(|| InvalidConfiguration::new(setting, problem))
}

/// Converts a v1beta1 document. There, these blocks are turned on by `enable` and have other
/// defaults.
fn upgrade(document: &mut Value) {
    let defaults = [
        (
            "waitForPodsReady",
            json!({"timeout": "5m", "blockAdmission": true, "recoveryTimeout": "0s"}),
        ),
        (
            "fairSharing",
            json!({"preemptionStrategies": ["LessThanOrEqualToFinalShare", "LessThanInitialShare"]}),
        ),
    ];
    for (name, mut block) in defaults {
        if let Some(given) = document.get_mut(name).filter(|given| {
            given["enable"].is_boolean() || (given.is_object() && given["enable"].is_null())
        }) {
            json_patch::merge(&mut block, given);
            let enabled = block
                .as_object_mut()
                .and_then(|block| block.remove("enable"));
            *given = if enabled == Some(Value::Bool(true)) {
                block
            } else {
                Value::Null
            };
        }
    }
}

pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            "it is over the limit of 1 MiB",
        ));
    }
    // Checked here too, so that the error names the file.
    crate::yaml::decode(&bytes).map_err(std::io::Error::other)?;
    Ok(bytes)
}

impl Configuration {
    /// `feature_gates` is the value of the flag of that name.
    pub fn parse(
        text: impl AsRef<[u8]>,
        feature_gates: &str,
    ) -> Result<Self, InvalidConfiguration> {
        let mut document = crate::yaml::parse(text.as_ref())
            .map_err(|error| InvalidConfiguration::new("malformed YAML", error))?;
        require(
            document["kind"] == "Configuration",
            "kind",
            "must be Configuration",
        )?;
        if document["apiVersion"] == V1BETA1 {
            upgrade(&mut document);
        } else {
            require(
                document["apiVersion"] == V1BETA2,
                "apiVersion",
                &format!("must be {V1BETA2} or {V1BETA1}"),
            )?;
        }
        for setting in UNSUPPORTED {
            require(
                document
                    .pointer(&format!("/{}", setting.replace('.', "/")))
                    .is_none(),
                setting,
                "is not supported",
            )?;
        }
        // Merging drops the nulls, which stand for absent settings.
        let mut present = json!({});
        json_patch::merge(&mut present, &document);
        let config: Self = serde_path_to_error::deserialize(present)
            .map_err(|error| InvalidConfiguration::new(error.path(), error.inner()))?;
        config.with_gates(feature_gates)
    }

    pub fn with_gates(mut self, feature_gates: &str) -> Result<Self, InvalidConfiguration> {
        self.gates = Gates::resolve(feature_gates, &self.feature_gates)?;
        self.check_process()?;
        self.check_behaviour()?;
        // A setting has no effect while its gate is off.
        self.admission_fair_sharing
            .take_if(|_| !self.gates.admission_fair_sharing);
        self.resources
            .device_class_mappings
            .retain(|_| self.gates.devices);
        self.metrics.local_queue_metrics.enable &= self.gates.local_queue_metrics;
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rstest::rstest;

    use super::*;

    fn parse(
        version: &str,
        body: &str,
        gates: &str,
    ) -> Result<Configuration, InvalidConfiguration> {
        Configuration::parse(
            format!("apiVersion: {version}\nkind: Configuration\n{body}"),
            gates,
        )
    }

    #[rstest]
    #[case("webhook: {prot: 1}", "", "webhook.prot: unknown field")]
    #[case("webhook: {port: 70000}", "", "webhook.port")]
    #[case("namespace: a\nnamespace: b", "", "duplicate")]
    #[case("pprofBindAddress: ':1'", "", "pprofBindAddress: is not supported")]
    #[case("tls: {minVersion: VersionTLS11}", "", "tls.minVersion")]
    #[case("tls: {cipherSuites: [TLS_NONE]}", "", "TLS_NONE is unknown")]
    #[case("tls: {curvePreferences: [25]}", "", "tls.curvePreferences")]
    #[case(
        "visibilityServer: {bindAddress: here}",
        "",
        "visibilityServer.bindAddress"
    )]
    #[case(
        "admissionFairSharing: {resourceWeights: {cpu: -1}}",
        "",
        "must not be negative"
    )]
    #[case(
        "admissionFairSharing: {usageHalfLifeTime: -1s}",
        "",
        "usageHalfLifeTime"
    )]
    #[case(
        "multiKueue: {incrementalDispatcherConfig: {stepSize: 1}}",
        "",
        "needs the dispatcher"
    )]
    #[case(
        "multiKueue: {incrementalDispatcherConfig: {stepSize: 0}}",
        "",
        "stepSize"
    )]
    #[case(
        "resources: {quotaCheckStrategy: IgnoreUndeclared, excludeResourcePrefixes: [a]}",
        "",
        "cannot be combined"
    )]
    #[case(
        "resources: {deviceClassMappings: [{name: a, deviceClassNames: [x]}, {name: b, deviceClassNames: [x]}]}",
        "",
        "the class x is mapped twice"
    )]
    #[case(
        "leaderElection: {renewDeadline: 15s}",
        "",
        "leaderElection.renewDeadline"
    )]
    #[case("leaderElection: {retryPeriod: 0s}", "", "leaderElection.retryPeriod")]
    #[case(
        "leaderElection: {resourceLock: configmaps}",
        "",
        "leaderElection.resourceLock"
    )]
    #[case(
        "internalCertManagement: {webhookSecretName: ''}",
        "",
        "webhookSecretName"
    )]
    #[case(
        "integrations: {frameworks: [pod, example.com/other]}",
        "",
        "not example.com/other"
    )]
    #[case(
        "integrations: {frameworks: [sparkoperator.k8s.io/sparkapplication]}",
        "",
        "alpha"
    )]
    #[case(
        "integrations: {externalFrameworks: [Training.v1]}",
        "",
        "not Kind.version.group"
    )]
    #[case(
        "multiKueue: {externalFrameworks: [{name: Job.v1.batch}]}",
        "",
        "multiKueue.externalFrameworks: Job.v1.batch is listed twice"
    )]
    #[case(
        "integrations: {externalFrameworks: [Job.v1.batch]}",
        "",
        "also among the frameworks"
    )]
    #[case(
        "health: {healthProbeBindAddress: '8081'}",
        "",
        "health.healthProbeBindAddress"
    )]
    #[case(
        "multiKueue: {workerLostTimeout: -5s}",
        "",
        "multiKueue.workerLostTimeout"
    )]
    #[case(
        "multiKueue: {workerProbeInterval: 0s}",
        "",
        "multiKueue.workerProbeInterval"
    )]
    #[case(
        "fairSharing: {preemptionStrategies: []}",
        "",
        "fairSharing.preemptionStrategies"
    )]
    #[case("", "PriorityBoost=true", "PriorityBoost=true: is an alpha feature")]
    #[case("", "MultiKueue=false", "cannot be turned off")]
    #[case("", "Nonsense=false", "Nonsense")]
    #[case("", "PartialAdmission", "NAME=true")]
    #[case(
        "featureGates: {PartialAdmission: false}",
        "VisibilityOnDemand=false",
        "cannot be combined"
    )]
    fn refuses_by_name(#[case] body: &str, #[case] gates: &str, #[case] fragment: &str) {
        let error = parse(V1BETA2, body, gates).unwrap_err().to_string();
        assert!(error.contains(fragment), "{error}");
    }

    #[rstest]
    #[case("1h30m", 5_400_000)]
    #[case("1.5s", 1500)]
    #[case("250ms", 250)]
    #[case("'0'", 0)]
    fn reads_durations(#[case] text: &str, #[case] millis: u64) {
        let config = parse(V1BETA2, &format!("multiKueue: {{gcInterval: {text}}}"), "").unwrap();
        assert_eq!(
            config.multi_kueue.gc_interval,
            Duration::from_millis(millis)
        );
    }

    #[test]
    fn takes_gates_from_the_flag() {
        let config = parse(
            V1BETA2,
            "webhook:",
            "VisibilityOnDemand=false, PartialAdmission=false",
        )
        .unwrap();
        assert_eq!(
            config.gates,
            Gates {
                partial_admission: false,
                visibility: false,
                ..Gates::default()
            }
        );
    }

    #[test]
    fn v1beta1_turns_blocks_on_with_enable() {
        let config = parse(
            V1BETA1,
            "waitForPodsReady: {enable: true}\nfairSharing: {enable: false}",
            "",
        )
        .unwrap();
        let wait = config.wait_for_pods_ready.unwrap();
        assert_eq!((wait.timeout.as_secs(), wait.block_admission), (300, true));
        assert!(config.fair_sharing.is_none());
    }
}
