@needs.api-conversion
Feature: v1beta1 beside v1beta2
  Promised by https://kueue.sigs.k8s.io/docs/reference/kueue.v1beta1/

  Manifests written for v1beta1 keep working, and each object can be read in either version.

  @id.api-versions.queues
  Scenario: Queues written in v1beta1 run Jobs, and borrow in their cohort
    Given these queues:
      | name   | cpu | cohort |
      | lender | 1   | all    |
    And this is created in v1beta1:
      """
      kind: ClusterQueue
      metadata: {name: team}
      spec:
        cohort: all
        namespaceSelector: {}
        resourceGroups:
        - coveredResources: [cpu]
          flavors: [{name: default, resources: [{name: cpu, nominalQuota: 1}]}]
      ---
      kind: LocalQueue
      metadata: {name: team}
      spec: {clusterQueue: team}
      """
    When Job "train" is submitted to "team" with 2 cpu
    Then Job "train" runs 1 pod
    And ClusterQueue "team" has:
      | spec.cohortName | all |
    And ClusterQueue "lender" reads in v1beta1:
      | spec.cohort | all |
    And LocalQueue "team" reads in v1beta1:
      | status.flavorUsage[default].resources[cpu].total | 2 |

  @id.api-versions.older-spellings
  Scenario: A plain list of checks and the older fungibility words are understood
    Given an external check "budget"
    And these flavors:
      | name    |
      | default |
    And this is created in v1beta1:
      """
      kind: ClusterQueue
      metadata: {name: team}
      spec:
        admissionChecks: [budget]
        flavorFungibility: {whenCanBorrow: Borrow, whenCanPreempt: Preempt}
        namespaceSelector: {}
        resourceGroups:
        - coveredResources: [cpu]
          flavors: [{name: default, resources: [{name: cpu, nominalQuota: 1}]}]
      ---
      kind: LocalQueue
      metadata: {name: team}
      spec: {clusterQueue: team}
      """
    When Job "train" is submitted to "team"
    Then ClusterQueue "team" has:
      | spec.admissionChecksStrategy.admissionChecks | [{name: budget}] |
      | spec.flavorFungibility.whenCanBorrow         | MayStopSearch    |
      | spec.flavorFungibility.whenCanPreempt        | MayStopSearch    |
    And the Workload of "train" has:
      | status.admissionChecks[budget].state | Pending |
    When check "budget" of "train" is set to Ready
    Then Job "train" runs 1 pod

  @id.api-versions.spellings-kept @needs.lossless-conversion
  Scenario: Older spellings read back as written, until the object no longer says that
    Given this is created in v1beta1:
      """
      kind: ClusterQueue
      metadata: {name: team}
      spec:
        admissionChecks: [budget]
        flavorFungibility: {whenCanBorrow: Borrow}
      """
    Then ClusterQueue "team" reads in v1beta1:
      | spec.admissionChecks                 | [budget] |
      | spec.admissionChecksStrategy         | (absent) |
      | spec.flavorFungibility.whenCanBorrow | Borrow   |
    When ClusterQueue "team" is changed:
      | spec.admissionChecksStrategy.admissionChecks | [{name: audit}] |
    Then ClusterQueue "team" reads in v1beta1:
      | spec.admissionChecks                         | (absent)        |
      | spec.admissionChecksStrategy.admissionChecks | [{name: audit}] |

  @id.api-versions.workload
  Scenario: A running Job's Workload survives a round trip through v1beta1
    Given a queue "team" with 1 cpu
    And these priority classes:
      | name   | value |
      | urgent | 100   |
    And these Jobs run in "team":
      | name  | priority class |
      | train | urgent         |
    Then the Workload of "train" reads in v1beta1:
      | spec.priorityClassName        | urgent                               |
      | spec.priorityClassSource      | kueue.x-k8s.io/workloadpriorityclass |
      | status.admission.clusterQueue | team                                 |
    When the Workload of "train" is written back in v1beta1 with:
      | metadata.labels[seen] | old-client |
    Then the Workload of "train" has:
      | metadata.labels[seen] | old-client                                                         |
      | metadata.generation   | 1                                                                  |
      | spec.priorityClassRef | {group: kueue.x-k8s.io, kind: WorkloadPriorityClass, name: urgent} |
    And Job "train" is undisturbed

  @id.api-versions.execution-time
  Scenario: The time that a Workload has run appears under its v1beta1 name
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  | metadata.labels[kueue.x-k8s.io/max-exec-time-seconds] |
      | train | 3600                                                  |
    When the Workload of "train" is deactivated
    Then the Workload of "train" reads in v1beta1:
      | status.accumulatedPastExexcutionTimeSeconds | (present) |

  @id.api-versions.edit
  Scenario: An edit in v1beta1 keeps what it does not touch
    Given these queues:
      | name | cpu | cohort | strategy   |
      | team | 1   | all    | StrictFIFO |
    When ClusterQueue "team" is written back in v1beta1 with:
      | spec.stopPolicy | Hold |
    Then ClusterQueue "team" has:
      | spec.cohortName       | all        |
      | spec.queueingStrategy | StrictFIFO |
    And ClusterQueue "team" has the condition Active=False/Stopped

  @id.api-versions.worker-cluster @needs.multikueue
  Scenario: A MultiKueueCluster's kubeconfig moves under its source
    Given this is created in v1beta1:
      """
      kind: MultiKueueCluster
      metadata: {name: east}
      spec:
        kubeConfig: {locationType: Secret, location: east-kubeconfig}
      """
    Then MultiKueueCluster "east" has:
      | spec.clusterSource.kubeConfig | {locationType: Secret, location: east-kubeconfig} |
    And MultiKueueCluster "east" reads in v1beta1:
      | spec.kubeConfig.location | east-kubeconfig |

  @id.api-versions.unchanged-kinds
  Scenario: The kinds that did not change are served in both versions
    Given this is created in v1beta1:
      """
      kind: ResourceFlavor
      metadata: {name: spot}
      spec: {nodeLabels: {pool: spot}}
      ---
      kind: WorkloadPriorityClass
      metadata: {name: urgent}
      value: 100
      ---
      kind: Cohort
      metadata: {name: leaf}
      spec: {parentName: root}
      ---
      kind: AdmissionCheck
      metadata: {name: budget}
      spec: {controllerName: example.com/budget, retryDelayMinutes: 5}
      """
    Then ResourceFlavor "spot" has:
      | spec.nodeLabels | {pool: spot} |
    And WorkloadPriorityClass "urgent" has:
      | value | 100 |
    And Cohort "leaf" has:
      | spec.parentName | root |
    And AdmissionCheck "budget" has:
      | spec.controllerName | example.com/budget |

  @id.api-versions.local-queue-flavors @needs.v1beta1-flavors
  Scenario: A LocalQueue describes its flavors in v1beta1, and follows their edits
    Given these flavors:
      | name     | node labels | taints               |
      | spot     | pool=spot   | spot=true:NoSchedule |
      | reserved |             |                      |
    And these queues:
      | name | flavor   | memory | cpu |
      | team | spot     | 1Gi    | 1   |
      | team | reserved | 1Gi    | 1   |
    Then LocalQueue "team" reads in v1beta1:
      | status.flavors                   | (count) 2                                        |
      | status.flavors[0].name           | spot                                             |
      | status.flavors[spot].resources   | [cpu, memory]                                    |
      | status.flavors[spot].nodeLabels  | {pool: spot}                                     |
      | status.flavors[spot].nodeTaints  | [{key: spot, value: "true", effect: NoSchedule}] |
      | status.flavors[1].name           | reserved                                         |
      | status.flavors[1].nodeLabels     | (absent)                                         |
    When ResourceFlavor "spot" is changed:
      | spec.nodeLabels.pool | cheap |
    Then LocalQueue "team" reads in v1beta1:
      | status.flavors[spot].nodeLabels | {pool: cheap} |
