# The fields of Kueue's kinds and of ProvisioningRequests, in v1beta1 and v1beta2 together, for checking paths without a cluster.
# A list has one element, `A|B` is an enumeration, `$Name` is a type of Kubernetes or one under `types`, and `any` is not described.
types:
  Groups:
    - coveredResources: [text]
      flavors:
        - name: text
          resources: [{name: text, nominalQuota: text, borrowingLimit: text, lendingLimit: text}]
  Usage: [{name: text, resources: [{name: text, total: text, borrowed: text}]}]
  StopPolicy: None|Hold|HoldAndDrain
  KubeConfig: {location: text, locationType: Secret|Path}
  Share: {weightedShare: integer, admissionFairSharingStatus: any}
  TopologyRequest:
    podIndexLabel: text
    podSetGroupName: text
    podSetSliceRequiredTopology: text
    podSetSliceSize: integer
    podsetSliceRequiredTopologyConstraints: [{size: integer, topology: text}]
    preferred: text
    required: text
    subGroupCount: integer
    subGroupIndexLabel: text
    unconstrained: boolean
kinds:
  AdmissionCheck:
    spec: {controllerName: text, retryDelayMinutes: integer, parameters: {apiGroup: text, kind: text, name: text}}
    status: {conditions: [$Condition]}
  ClusterQueue:
    spec:
      admissionChecks: [text]
      admissionChecksStrategy: {admissionChecks: [{name: text, onFlavors: [text]}]}
      admissionScope: {admissionMode: text}
      cohort: text
      cohortName: text
      concurrentAdmissionPolicy: any
      fairSharing: {weight: text}
      flavorFungibility:
        preference: BorrowingOverPreemption|PreemptionOverBorrowing
        whenCanBorrow: MayStopSearch|TryNextFlavor|Borrow
        whenCanPreempt: MayStopSearch|TryNextFlavor|Preempt
      namespaceSelector: $LabelSelector
      preemption:
        borrowWithinCohort: {maxPriorityThreshold: integer, policy: Never|LowerPriority}
        reclaimWithinCohort: Never|LowerPriority|Any
        withinClusterQueue: Never|LowerPriority|LowerOrNewerEqualPriority
      queueingStrategy: StrictFIFO|BestEffortFIFO
      resourceGroups: $Groups
      stopPolicy: $StopPolicy
    status:
      admittedWorkloads: integer
      conditions: [$Condition]
      fairSharing: $Share
      flavorsReservation: $Usage
      flavorsUsage: $Usage
      pendingWorkloads: integer
      pendingWorkloadsStatus: any
      reservingWorkloads: integer
  Cohort:
    spec: {fairSharing: {weight: text}, parentName: text, resourceGroups: $Groups}
    status: {fairSharing: $Share}
  LocalQueue:
    spec: {clusterQueue: text, fairSharing: {weight: text}, stopPolicy: $StopPolicy}
    status:
      admittedWorkloads: integer
      availableFlavors: any
      conditions: [$Condition]
      fairSharing: $Share
      flavorUsage: $Usage
      flavors: [{name: text, nodeLabels: map, nodeTaints: [$Taint], resources: [text], topology: any}]
      flavorsReservation: $Usage
      flavorsUsage: $Usage
      pendingWorkloads: integer
      reservingWorkloads: integer
  MultiKueueCluster:
    spec: {clusterSource: {clusterProfileRef: {name: text}, kubeConfig: $KubeConfig}, clusterProfileRef: {name: text}, kubeConfig: $KubeConfig}
    status: {conditions: [$Condition]}
  MultiKueueConfig:
    spec: {clusters: [text], quotaManagement: Manual|Automated}
  ProvisioningRequest:
    spec: {provisioningClassName: text, parameters: map, podSets: [{count: integer, podTemplateRef: {name: text}}]}
    status: {conditions: [$Condition], provisioningClassDetails: map}
  ProvisioningRequestConfig:
    spec:
      managedResources: [text]
      parameters: map
      podSetMergePolicy: IdenticalPodTemplates|IdenticalWorkloadSchedulingRequirements
      podSetUpdates: {nodeSelector: [{key: text, valueFromProvisioningClassDetail: text}]}
      provisioningClassName: text
      retryStrategy: {backoffBaseSeconds: integer, backoffLimitCount: integer, backoffMaxSeconds: integer}
  ResourceFlavor:
    spec: {nodeLabels: map, nodeTaints: [$Taint], tolerations: [$Toleration], topologyName: text}
  Topology:
    spec: {levels: [{nodeLabel: text}]}
  WorkloadPriorityClass: {description: text, value: integer}
  Workload:
    spec:
      active: boolean
      maximumExecutionTimeSeconds: integer
      podSets: [{count: integer, minCount: integer, name: text, template: $PodTemplateSpec, topologyRequest: $TopologyRequest}]
      preemptionGates: any
      priority: integer
      priorityClassName: text
      priorityClassRef: {group: kueue.x-k8s.io|scheduling.k8s.io, kind: WorkloadPriorityClass|PriorityClass, name: text}
      priorityClassSource: text
      queueName: text
    status:
      accumulatedPastExecutionTimeSeconds: integer
      accumulatedPastExexcutionTimeSeconds: integer
      admission:
        clusterQueue: text
        podSetAssignments:
          - {count: integer, delayedTopologyRequest: Pending|Ready, flavors: map, name: text, resourceUsage: map, topologyAssignment: any}
      admissionChecks:
        - lastTransitionTime: text
          message: text
          name: text
          podSetUpdates: [{annotations: map, labels: map, name: text, nodeSelector: map, tolerations: [$Toleration]}]
          requeueAfterSeconds: integer
          retryCount: integer
          state: Pending|Ready|Retry|Rejected
      clusterName: text
      conditions: [$Condition]
      nominatedClusterNames: [text]
      preemptionGates: any
      reclaimablePods: [{count: integer, name: text}]
      requeueState: {count: integer, requeueAt: text}
      resourceRequests: [{name: text, resources: map}]
      schedulingStats: {evictions: [{count: integer, reason: text, underlyingCause: text}]}
      unhealthyNodes: [{name: text}]
