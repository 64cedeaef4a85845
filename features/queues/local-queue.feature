@core
Feature: LocalQueues
  A LocalQueue is a namespace's way into a ClusterQueue.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/local_queue/

  @id.local-queue.defaults
  Scenario: A new LocalQueue is active, and lists every flavor and resource as unused
    When a queue "team" with 1Gi memory and 1 cpu
    Then LocalQueue "team" has:
      | spec.stopPolicy                              | None                                                                            |
      | metadata.finalizers                          | (absent)                                                                        |
      | status.conditions                            | (count) 1                                                                       |
      | status.conditions[Active].status             | True                                                                            |
      | status.conditions[Active].reason             | Ready                                                                           |
      | status.conditions[Active].observedGeneration | 1                                                                               |
      | status.flavorsReservation                    | [{name: default, resources: [{name: cpu, total: 0}, {name: memory, total: 0}]}] |
      | status.flavorsUsage                          | [{name: default, resources: [{name: cpu, total: 0}, {name: memory, total: 0}]}] |

  @id.local-queue.own-share
  Scenario: LocalQueues share their ClusterQueue's quota, and each counts its own Workloads
    Given a queue "team" with 3 cpu
    And this is created:
      """
      kind: LocalQueue
      metadata: {name: guests}
      spec: {clusterQueue: team}
      """
    And these Jobs run:
      | name  | queue  | cpu |
      | train | team   | 2   |
      | visit | guests | 1   |
    When Job "late" is submitted to "guests"
    Then Job "late" waits
    And LocalQueue "guests" has:
      | status.pendingWorkloads                                 | 1 |
      | status.reservingWorkloads                               | 1 |
      | status.admittedWorkloads                                | 1 |
      | status.flavorsReservation[default].resources[cpu].total | 1 |
      | status.flavorsUsage[default].resources[cpu].total       | 1 |
    And LocalQueue "team" has:
      | status.pendingWorkloads                           | 0 |
      | status.admittedWorkloads                          | 1 |
      | status.flavorsUsage[default].resources[cpu].total | 2 |

  @id.local-queue.created-late
  Scenario: A Job waits for a LocalQueue that does not exist yet
    Given a queue "team" with 1 cpu
    When Job "train" is submitted to "guests"
    Then the Workload of "train" is inadmissible
    And Job "train" waits
    When this is created:
      """
      kind: LocalQueue
      metadata: {name: guests}
      spec: {clusterQueue: team}
      """
    Then Job "train" runs 1 pod

  @id.local-queue.cluster-queue-created-late
  Scenario: A LocalQueue may come before its ClusterQueue
    Given this is created:
      """
      kind: LocalQueue
      metadata: {name: guests}
      spec: {clusterQueue: team}
      """
    When Job "train" is submitted to "guests"
    Then LocalQueue "guests" has:
      | status.conditions[Active].status | False                    |
      | status.conditions[Active].reason | ClusterQueueDoesNotExist |
      | status.flavorsReservation        | (count) 0                |
      | status.flavorsUsage              | (count) 0                |
    And the Workload of "train" is inadmissible
    When a queue "team" with 1 cpu
    Then LocalQueue "guests" has the condition Active=True/Ready
    And Job "train" runs 1 pod

  @id.local-queue.deleted
  Scenario: Deleting a LocalQueue leaves its running Jobs alone
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    When LocalQueue "team" is deleted
    Then LocalQueue "team" does not exist
    And Job "train" is undisturbed
    And queue "team" has 1 cpu reserved

  @id.local-queue.many-flavors
  Scenario: A LocalQueue keeps count when its ClusterQueue has more than 16 flavors
    Given these flavors:
      | name |
      | c1   |
      | c2   |
      | c3   |
      | c4   |
      | c5   |
      | c6   |
      | c7   |
      | c8   |
      | c9   |
      | m1   |
      | m2   |
      | m3   |
      | m4   |
      | m5   |
      | m6   |
      | m7   |
      | m8   |
      | m9   |
    And these queues:
      | name | flavor | cpu | memory |
      | team | c1     | 1   |        |
      | team | c2     | 1   |        |
      | team | c3     | 1   |        |
      | team | c4     | 1   |        |
      | team | c5     | 1   |        |
      | team | c6     | 1   |        |
      | team | c7     | 1   |        |
      | team | c8     | 1   |        |
      | team | c9     | 1   |        |
      | team | m1     |     | 1Gi    |
      | team | m2     |     | 1Gi    |
      | team | m3     |     | 1Gi    |
      | team | m4     |     | 1Gi    |
      | team | m5     |     | 1Gi    |
      | team | m6     |     | 1Gi    |
      | team | m7     |     | 1Gi    |
      | team | m8     |     | 1Gi    |
      | team | m9     |     | 1Gi    |
    When Job "train" is submitted to "team"
    Then Job "train" runs 1 pod
    And LocalQueue "team" has:
      | status.admittedWorkloads | 1 |
