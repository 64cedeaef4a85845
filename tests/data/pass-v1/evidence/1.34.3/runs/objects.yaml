apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  creationTimestamp: 2026-12-30T09:31:37Z
  finalizers:
  - kueue.x-k8s.io/resource-in-use
  generation: 1
  labels:
    kueue-conformance/scenario: kcebd00b5b
  name: kcebd00b5b-team
  resourceVersion: '291'
  uid: c1156b53-8f59-4f70-bdb3-b207064c9cff
spec:
  flavorFungibility:
    whenCanBorrow: MayStopSearch
    whenCanPreempt: TryNextFlavor
  namespaceSelector: {}
  preemption:
    borrowWithinCohort:
      policy: Never
    reclaimWithinCohort: Never
    withinClusterQueue: Never
  queueingStrategy: BestEffortFIFO
  resourceGroups:
  - coveredResources:
    - cpu
    flavors:
    - name: kcebd00b5b-default
      resources:
      - name: cpu
        nominalQuota: '1'
  stopPolicy: None
status:
  admittedWorkloads: 1
  conditions:
  - lastTransitionTime: 2026-12-30T09:31:37Z
    message: Can admit new workloads
    observedGeneration: 1
    reason: Ready
    status: 'True'
    type: Active
  flavorsReservation:
  - name: kcebd00b5b-default
    resources:
    - borrowed: '0'
      name: cpu
      total: '1'
  flavorsUsage:
  - name: kcebd00b5b-default
    resources:
    - borrowed: '0'
      name: cpu
      total: '1'
  pendingWorkloads: 0
  reservingWorkloads: 1
---
apiVersion: batch/v1
kind: Job
metadata:
  creationTimestamp: 2026-12-30T09:31:37Z
  generation: 2
  labels:
    kueue.x-k8s.io/queue-name: team
  name: a
  namespace: kcebd00b5b
  resourceVersion: '294'
  uid: 879a02d3-c1f5-4a23-ab65-4a8f8b993dc7
spec:
  backoffLimit: 0
  completionMode: NonIndexed
  completions: 1
  manualSelector: false
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 879a02d3-c1f5-4a23-ab65-4a8f8b993dc7
  suspend: false
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/workload: job-a-30bcd
      labels:
        batch.kubernetes.io/controller-uid: 879a02d3-c1f5-4a23-ab65-4a8f8b993dc7
        batch.kubernetes.io/job-name: a
        controller-uid: 879a02d3-c1f5-4a23-ab65-4a8f8b993dc7
        job-name: a
        kueue.x-k8s.io/cluster-queue-name: kcebd00b5b-team
        kueue.x-k8s.io/local-queue-name: team
        kueue.x-k8s.io/podset: main
    spec:
      containers:
      - image: none
        imagePullPolicy: Always
        name: main
        resources:
          requests:
            cpu: '1'
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  active: 1
  conditions:
  - lastProbeTime: 2026-12-30T09:31:38Z
    lastTransitionTime: 2026-12-30T09:31:38Z
    message: Job resumed
    reason: JobResumed
    status: 'False'
    type: Suspended
  ready: 0
  startTime: 2026-12-30T09:31:38Z
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  creationTimestamp: 2026-12-30T09:31:37Z
  generation: 1
  name: team
  namespace: kcebd00b5b
  resourceVersion: '297'
  uid: af2d3ad5-c382-40ef-bf0d-e80e1759a5bc
spec:
  clusterQueue: kcebd00b5b-team
  stopPolicy: None
status:
  admittedWorkloads: 1
  availableFlavors:
  - kcebd00b5b-default
  conditions:
  - lastTransitionTime: 2026-12-30T09:31:37Z
    message: Can submit new workloads
    observedGeneration: 1
    reason: Ready
    status: 'True'
    type: Active
  flavorDetails:
  - name: kcebd00b5b-default
    resources:
    - cpu
  flavorsReservation:
  - name: kcebd00b5b-default
    resources:
    - name: cpu
      total: '1'
  flavorsUsage:
  - name: kcebd00b5b-default
    resources:
    - name: cpu
      total: '1'
  pendingWorkloads: 0
  reservingWorkloads: 1
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kueue.x-k8s.io/workload: job-a-30bcd
  creationTimestamp: 2026-12-30T09:31:38Z
  finalizers:
  - batch.kubernetes.io/job-tracking
  generateName: a-
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: 879a02d3-c1f5-4a23-ab65-4a8f8b993dc7
    batch.kubernetes.io/job-name: a
    controller-uid: 879a02d3-c1f5-4a23-ab65-4a8f8b993dc7
    job-name: a
    kueue.x-k8s.io/cluster-queue-name: kcebd00b5b-team
    kueue.x-k8s.io/local-queue-name: team
    kueue.x-k8s.io/podset: main
  name: a-dng96
  namespace: kcebd00b5b
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: a
    uid: 879a02d3-c1f5-4a23-ab65-4a8f8b993dc7
  resourceVersion: '300'
  uid: fe22db2b-9991-41f7-adee-c4a52a549bce
spec:
  containers:
  - image: none
    imagePullPolicy: Always
    name: main
    resources:
      requests:
        cpu: '1'
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-jwkrj
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: node-1
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 1
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 1
  volumes:
  - name: kube-api-access-jwkrj
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: 2026-12-30T09:31:38Z
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: 2026-12-30T09:31:38Z
    status: 'True'
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: 2026-12-30T09:31:38Z
    status: 'True'
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: 2026-12-30T09:31:38Z
    status: 'True'
    type: PodScheduled
  containerStatuses:
  - image: none
    imageID: ''
    lastState: {}
    name: main
    ready: true
    restartCount: 0
    started: true
    state:
      running:
        startedAt: 2026-12-30T09:31:38Z
  phase: Running
  qosClass: Burstable
  startTime: 2026-12-30T09:31:38Z
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  creationTimestamp: 2026-12-30T09:31:37Z
  finalizers:
  - kueue.x-k8s.io/resource-in-use
  generation: 1
  labels:
    kueue-conformance/scenario: kcebd00b5b
  name: kcebd00b5b-default
  resourceVersion: '277'
  uid: 08219551-805f-4699-8271-0ba41013a1ed
spec: {}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  creationTimestamp: 2026-12-30T09:31:37Z
  finalizers:
  - kueue.x-k8s.io/resource-in-use
  generation: 1
  labels:
    kueue.x-k8s.io/job-uid: 879a02d3-c1f5-4a23-ab65-4a8f8b993dc7
  name: job-a-30bcd
  namespace: kcebd00b5b
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: a
    uid: 879a02d3-c1f5-4a23-ab65-4a8f8b993dc7
  resourceVersion: '286'
  uid: d8280180-8801-437d-805e-930974070578
spec:
  active: true
  podSets:
  - count: 1
    name: main
    template:
      metadata:
        labels:
          batch.kubernetes.io/job-name: a
      spec:
        containers:
        - image: none
          imagePullPolicy: Always
          name: main
          resources:
            requests:
              cpu: '1'
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Never
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
    topologyRequest:
      podIndexLabel: batch.kubernetes.io/job-completion-index
  priority: 0
  queueName: team
status:
  admission:
    clusterQueue: kcebd00b5b-team
    podSetAssignments:
    - count: 1
      flavors:
        cpu: kcebd00b5b-default
      name: main
      resourceUsage:
        cpu: '1'
  conditions:
  - lastTransitionTime: 2026-12-30T09:31:37Z
    message: Quota reserved in ClusterQueue kcebd00b5b-team
    observedGeneration: 1
    reason: QuotaReserved
    status: 'True'
    type: QuotaReserved
  - lastTransitionTime: 2026-12-30T09:31:37Z
    message: The workload is admitted
    observedGeneration: 1
    reason: Admitted
    status: 'True'
    type: Admitted
