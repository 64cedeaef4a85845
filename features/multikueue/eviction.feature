@needs.multikueue @kubernetes.min.1.32
Feature: Eviction and deletion across clusters
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/693-multikueue

  Background:
    Given the workers "east, west"
    And a MultiKueue check "fleet" over "east, west"
    And these queues:
      | name | cpu | checks | preemption    |
      | team | 2   | fleet  | LowerPriority |
    And these queues on worker "east":
      | name | cpu | preemption    |
      | team | 4   | LowerPriority |
    And these Jobs are submitted to "team":
      | name  | pods |
      | train | 2    |

  @id.multikueue.evicted-on-manager @needs.worker-nomination
  Scenario: Preemption on the manager stops the remote pods and frees the quota
    Then Job "train" has:
      | status.active | 2 |
    When these Jobs are submitted to "team":
      | name   | priority |
      | urgent | 100      |
    Then Job "urgent" runs 1 pod on worker "east"
    And the Workload of "train" has:
      | status.conditions[Evicted].reason       | Preempted |
      | status.conditions[QuotaReserved].status | False     |
      | status.clusterName                      | (absent)  |
    And Job "train" on worker "east" does not exist
    And every pod of "train" on worker "east" does not exist

  @id.multikueue.evicted-on-worker
  Scenario: Preemption on the worker sends the Workload back to the manager's queue
    Then Job "train" has:
      | status.active | 2 |
    When these Jobs are submitted to "team" on worker "east":
      | name   | priority | cpu |
      | urgent | 100      | 4   |
    Then the Workload of "train" has had the condition Evicted=True/AdmissionCheck
    And Job "train" has:
      | spec.suspend  | true     |
      | status.active | (absent) |
    When a queue "team" with 2 cpu on worker "west"
    Then Job "train" runs 2 pods on worker "west"
    And Job "train" has:
      | status.active | 2 |

  @id.multikueue.deactivated
  Scenario: A deactivated Workload leaves its worker, and runs again once it is reactivated
    Then Job "train" has:
      | status.active | 2 |
    When the Workload of "train" is deactivated
    Then the Workload of "train" has:
      | status.admission | (absent) |
    And Job "train" on worker "east" does not exist
    When the Workload of "train" is reactivated
    Then Job "train" runs 2 pods on worker "east"

  @id.multikueue.job-deleted
  Scenario: Deleting the manager's Job removes the worker's Job, Workload and pods
    Then Job "train" runs 2 pods on worker "east"
    When Job "train" is deleted
    Then Job "train" on worker "east" does not exist
    And the Workload of "train" on worker "east" does not exist
    And every pod of "train" on worker "east" does not exist

  @id.multikueue.remote-job-deleted @provisional
  Scenario: A Job that is deleted on its worker is run again
    Then Job "train" has:
      | status.active | 2 |
    When Job "train" on worker "east" is deleted
    Then Job "train" on worker "east" is replaced
    And Job "train" runs 2 pods on worker "east"
    And all along, the Workload of "train" lacks the condition Finished=True

  # After a plain deletion the worker sees such a Workload only if its garbage collector is slow.
  @id.multikueue.remote-job-orphaned
  Scenario: A Job is run again although its Workload outlives it on the worker
    Then Job "train" has:
      | status.active | 2 |
    When Job "train" on worker "east" is deleted, leaving its dependents
    Then Job "train" on worker "east" is replaced
    And Job "train" on worker "east" has:
      | spec.suspend  | false |
      | status.active | 2     |
    And all along, the Workload of "train" lacks the condition Finished=True

  @id.multikueue.worker-unlisted @provisional
  Scenario: Taking a worker off the list evicts its Workloads at once
    Then Job "train" has:
      | status.active | 2 |
    When MultiKueueConfig "fleet" is changed:
      | spec.clusters | [west] |
    Then the Workload of "train" has had the condition Evicted=True/AdmissionCheck

  @id.multikueue.drained-on-manager
  Scenario: Draining the manager's queue stops the remote pods and frees the quota
    Then Job "train" has:
      | status.active | 2 |
    When ClusterQueue "team" is changed:
      | spec.stopPolicy | HoldAndDrain |
    Then queue "team" has 0 cpu reserved
    And every pod of "train" on worker "east" does not exist

  @id.multikueue.drained-on-worker
  Scenario: Draining the worker's queue moves the Job to another worker
    Then Job "train" has:
      | status.active | 2 |
    When a queue "team" with 2 cpu on worker "west"
    And ClusterQueue "team" on worker "east" is changed:
      | spec.stopPolicy | HoldAndDrain |
    Then Job "train" runs 2 pods on worker "west"
    And every pod of "train" on worker "east" does not exist

  @id.multikueue.remote-job-edited @provisional
  Scenario: A Job that is resized on its worker is evicted on the manager, and does not end
    Then Job "train" has:
      | status.active | 2 |
    When Job "train" on worker "east" is changed:
      | spec.parallelism | 1 |
    Then the Workload of "train" has had the condition Evicted=True/AdmissionCheck
    And for 2 seconds, the Workload of "train" lacks the condition Finished=True

  @id.multikueue.remote-job-restored @provisional
  Scenario: A Job that is resized on its worker is run again as the manager has it
    Then Job "train" has:
      | status.active | 2 |
    And from now on, the Workload of "train" lacks the condition Finished=True
    When Job "train" on worker "east" is changed:
      | spec.parallelism | 1 |
    Then Job "train" on worker "east" is replaced
    And Job "train" runs 2 pods on worker "east"
