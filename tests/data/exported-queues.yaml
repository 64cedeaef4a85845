# As `kubectl get -o yaml` prints them, in both API versions and from two namespaces.
apiVersion: v1
kind: List
metadata:
  resourceVersion: ""
items:
  - apiVersion: kueue.x-k8s.io/v1beta1
    kind: ResourceFlavor
    metadata:
      name: gpu
      creationTimestamp: "2026-03-01T10:00:00Z"
      finalizers: [kueue.x-k8s.io/resource-in-use]
      generation: 1
      resourceVersion: "4711"
      uid: 5f0c1c3e-0d0a-4a43-9a53-1f6f1e6a0001
    spec:
      nodeLabels: {pool: gpu}
      nodeTaints: [{key: gpu, value: "true", effect: NoSchedule}]
  - apiVersion: kueue.x-k8s.io/v1beta1
    kind: AdmissionCheck
    metadata: {name: budget}
    spec: {controllerName: example.com/budget}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ProvisioningRequestConfig
    metadata: {name: scale-up}
    spec: {provisioningClassName: example.com}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: AdmissionCheck
    metadata: {name: capacity}
    spec:
      controllerName: kueue.x-k8s.io/provisioning-request
      parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: scale-up}
  - apiVersion: kueue.x-k8s.io/v1beta1
    kind: ClusterQueue
    metadata: {name: research}
    spec:
      cohort: all
      admissionChecks: [budget, capacity]
      flavorFungibility: {whenCanBorrow: Borrow, whenCanPreempt: TryNextFlavor}
      namespaceSelector: {matchLabels: {team: research}}
      resourceGroups:
        - coveredResources: [cpu, example.com/gpu]
          flavors:
            - name: gpu
              resources: [{name: cpu, nominalQuota: "8"}, {name: example.com/gpu, nominalQuota: 2}]
    status:
      pendingWorkloads: 7
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata: {name: archive}
    spec:
      stopPolicy: Hold
      namespaceSelector: {}
      resourceGroups:
        - coveredResources: [cpu]
          flavors: [{name: gpu, resources: [{name: cpu, nominalQuota: 500m}]}]
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: LocalQueue
    metadata: {name: main, namespace: vision}
    spec: {clusterQueue: research}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: LocalQueue
    metadata: {name: main, namespace: speech}
    spec: {clusterQueue: research}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: Workload
    metadata: {name: job-fragile-1a2b3, namespace: vision}
  - apiVersion: batch/v1
    kind: Job
    metadata:
      name: fragile
      namespace: vision
      labels: {kueue.x-k8s.io/queue-name: main}
    spec:
      backoffLimit: 0
      suspend: false
      selector: {matchLabels: {batch.kubernetes.io/controller-uid: 5f0c1c3e}}
      template:
        metadata:
          labels: {batch.kubernetes.io/controller-uid: 5f0c1c3e}
          annotations: {kueue.x-k8s.io/podset-required-topology: rack}
        spec:
          restartPolicy: Never
          serviceAccountName: trainer
          tolerations: [{key: gpu, operator: Exists}]
          volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
          containers:
            - name: train
              image: example.com/train:v1
              env: [{name: PASSWORD, value: swordfish}]
              resources: {requests: {cpu: 1}}
    status:
      active: 1
