@core
Feature: ClusterQueues
  Promised by https://kueue.sigs.k8s.io/docs/concepts/cluster_queue/

  @id.cluster-queue.defaults
  Scenario: A ClusterQueue that sets nothing is active, and never preempts
    When this is created:
      """
      kind: ClusterQueue
      metadata: {name: bare}
      spec: {}
      """
    Then ClusterQueue "bare" has:
      | spec.queueingStrategy                     | BestEffortFIFO |
      | spec.stopPolicy                           | None           |
      | spec.preemption.withinClusterQueue        | Never          |
      | spec.preemption.reclaimWithinCohort       | Never          |
      | spec.preemption.borrowWithinCohort.policy | Never          |
      | spec.flavorFungibility.whenCanBorrow      | MayStopSearch  |
      | spec.flavorFungibility.whenCanPreempt     | TryNextFlavor  |
    And ClusterQueue "bare" has the condition Active=True/Ready

  @id.cluster-queue.status
  Scenario: The status counts Workloads, and usage by flavor and resource
    Given these flavors:
      | name     |
      | reserved |
      | spot     |
    And these queues:
      | name | flavor   | cpu | memory |
      | team | reserved | 3   | 4Gi    |
      | team | spot     | 1   | 4Gi    |
    When these Jobs are submitted to "team":
      | name  | cpu | memory |
      | small | 1   | 1Gi    |
      | large | 2   | 2Gi    |
      | huge  | 9   | 1Gi    |
    Then ClusterQueue "team" has:
      | status.pendingWorkloads                                     | 1   |
      | status.reservingWorkloads                                   | 2   |
      | status.admittedWorkloads                                    | 2   |
      | status.flavorsReservation[reserved].resources[cpu].total    | 3   |
      | status.flavorsReservation[reserved].resources[memory].total | 3Gi |
      | status.flavorsUsage[reserved].resources[cpu].total          | 3   |
      | status.flavorsUsage[reserved].resources[cpu].borrowed       | 0   |
      | status.flavorsUsage[spot].resources[cpu].total              | 0   |

  @id.cluster-queue.missing-flavor
  Scenario: A ClusterQueue admits nothing until all of its flavors exist
    Given these flavors:
      | name     |
      | reserved |
    And these queues:
      | name | flavor   | cpu |
      | team | reserved | 1   |
      | team | spot     | 1   |
    When Job "train" is submitted to "team"
    Then ClusterQueue "team" has the condition Active=False/FlavorNotFound
    And LocalQueue "team" has the condition Active=False/ClusterQueueIsInactive
    And the Workload of "train" is inadmissible
    And Job "train" waits
    When these flavors:
      | name |
      | spot |
    Then ClusterQueue "team" has the condition Active=True/Ready
    And LocalQueue "team" has the condition Active=True/Ready
    And Job "train" runs 1 pod

  @id.cluster-queue.stopped-comes-first
  Scenario: A stopped ClusterQueue says so, whatever else is wrong with it
    When these queues:
      | name | flavor  | cpu | stop policy |
      | team | missing | 1   | Hold        |
    Then ClusterQueue "team" has the condition Active=False/Stopped

  @id.cluster-queue.quota-raised
  Scenario: Raising the quota starts a waiting Job
    Given a queue "team" with 1 cpu
    When Job "train" is submitted to "team" with 2 cpu
    Then the Workload of "train" is pending
    When ClusterQueue "team" is changed:
      | spec.resourceGroups[0].flavors[default].resources[cpu].nominalQuota | 2 |
    Then Job "train" runs 1 pod

  @id.cluster-queue.quota-lowered
  Scenario: Lowering the quota stops nothing, and holds back new Jobs
    Given a queue "team" with 4 cpu
    And these Jobs run in "team":
      | name  | cpu |
      | train | 2   |
    When ClusterQueue "team" is changed:
      | spec.resourceGroups[0].flavors[default].resources[cpu].nominalQuota | 1 |
    Then ClusterQueue "team" has:
      | status.conditions[Active].observedGeneration | 2 |
    And Job "train" is undisturbed
    When Job "next" is submitted to "team"
    Then Job "next" waits
    And Job "train" is undisturbed
    And queue "team" has 2 cpu reserved

  @id.cluster-queue.no-selector
  Scenario: A ClusterQueue without a namespace selector serves no namespace
    Given these queues:
      | name | cpu | spec.namespaceSelector |
      | team | 1   | (absent)               |
    When Job "train" is submitted to "team"
    Then the Workload of "train" is pending
    And Job "train" waits

  @id.cluster-queue.namespace-selected
  Scenario: A Job starts once its namespace matches the selector
    Given these queues:
      | name | cpu | spec.namespaceSelector.matchLabels[department] |
      | team | 1   | research                                       |
    When Job "train" is submitted to "team"
    Then the Workload of "train" is pending
    And Job "train" waits
    When the namespace has the labels "department=research"
    Then Job "train" runs 1 pod
