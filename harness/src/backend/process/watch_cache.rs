//! The built-in resources that the API server serves straight from etcd, without a watch cache.
//!
//! etcd reports progress to every watch cache several times a second. With all caches on, an idle
//! control plane uses 15% of a core; with only those of Jobs, pods and custom resources, 3%. Those
//! caches stay on because an implementation has to cope with their delays and restarts.

const UNCACHED: &str = "\
    apiservices.apiregistration.k8s.io certificatesigningrequests.certificates.k8s.io \
    clusterrolebindings.rbac.authorization.k8s.io clusterroles.rbac.authorization.k8s.io \
    configmaps controllerrevisions.apps cronjobs.batch csidrivers.storage.k8s.io \
    csinodes.storage.k8s.io csistoragecapacities.storage.k8s.io \
    customresourcedefinitions.apiextensions.k8s.io daemonsets.apps deployments.apps \
    deviceclasses.resource.k8s.io endpoints endpointslices.discovery.k8s.io \
    flowschemas.flowcontrol.apiserver.k8s.io horizontalpodautoscalers.autoscaling \
    ingressclasses.networking.k8s.io ingresses.networking.k8s.io ipaddresses.networking.k8s.io \
    leases.coordination.k8s.io limitranges \
    mutatingwebhookconfigurations.admissionregistration.k8s.io namespaces \
    networkpolicies.networking.k8s.io nodes persistentvolumeclaims persistentvolumes \
    poddisruptionbudgets.policy podtemplates priorityclasses.scheduling.k8s.io \
    prioritylevelconfigurations.flowcontrol.apiserver.k8s.io replicasets.apps \
    replicationcontrollers resourceclaims.resource.k8s.io resourceclaimtemplates.resource.k8s.io \
    resourcequotas resourceslices.resource.k8s.io rolebindings.rbac.authorization.k8s.io \
    roles.rbac.authorization.k8s.io runtimeclasses.node.k8s.io secrets serviceaccounts \
    servicecidrs.networking.k8s.io services statefulsets.apps storageclasses.storage.k8s.io \
    validatingadmissionpolicies.admissionregistration.k8s.io \
    validatingadmissionpolicybindings.admissionregistration.k8s.io \
    validatingwebhookconfigurations.admissionregistration.k8s.io \
    volumeattachments.storage.k8s.io volumeattributesclasses.storage.k8s.io";

/// The API server ignores resources that its version does not have.
pub fn flag() -> String {
    let sizes: Vec<_> = UNCACHED
        .split_whitespace()
        .map(|resource| format!("{resource}#0"))
        .collect();
    format!("--watch-cache-sizes={}", sizes.join(","))
}
