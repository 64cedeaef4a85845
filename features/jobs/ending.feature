@core
Feature: Jobs that end or are deleted
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/jobs/

  Background:
    Given a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name  | pods | cpu |
      | train | 2    | 1   |

  @id.ending.finished
  Scenario Outline: A Job that ends gives back its quota, and its Workload stays as a record
    When Job "train" <ending>
    Then the Workload of "train" has the condition Finished=True/<reason>
    And queue "team" has 0 cpu reserved
    And the Workload of "train" has:
      | metadata.finalizers           | (absent) |
      | status.admission.clusterQueue | team     |
    And all along, the Workload of "train" has the condition Admitted=True

    Examples:
      | ending   | reason    |
      | succeeds | Succeeded |
      | fails    | Failed    |

  @id.ending.retried-pod
  Scenario: A failed pod that will be retried ends nothing
    Given a queue "other" with 1 cpu
    And these Jobs run in "other":
      | name    | backoff limit |
      | patient | 3             |
    When 1 pod of "patient" fails
    Then all along, the Workload of "patient" lacks the condition Finished=True
    And for 1 second, queue "other" has 1 cpu reserved

  @id.ending.job-deleted
  Scenario: Deleting a running Job removes its Workload and lets the next Job start
    When Job "next" is submitted to "team"
    Then Job "next" waits
    When Job "train" is deleted
    Then the Workload of "train" does not exist
    And Job "next" runs 1 pod

  @id.ending.waiting-job-deleted
  Scenario: Deleting a waiting Job takes it out of the queue
    When Job "next" is submitted to "team"
    Then ClusterQueue "team" has:
      | status.pendingWorkloads | 1 |
    When Job "next" is deleted
    Then the Workload of "next" does not exist
    And ClusterQueue "team" has:
      | status.pendingWorkloads | 0 |
    And Job "train" is undisturbed

  @id.ending.workload-deleted
  Scenario: Deleting the Workload of a running Job stops the Job and queues it anew
    When the Workload of "train" is deleted
    Then Job "train" has had:
      | spec.suspend | true |
    And the Workload of "train" is replaced
    And Job "train" runs 2 pods
    And queue "team" has 2 cpu reserved

  @id.ending.orphaned
  Scenario: A Workload that its Job left behind is finished, and gives back its quota
    When Job "train" is deleted, leaving its dependents
    Then the Workload of "train" has the condition Finished=True/OwnerNotFound
    And queue "team" has 0 cpu reserved

  @id.ending.deadline
  Scenario: A Job that Kubernetes ends for its deadline gives back its quota
    When Job "train" is changed:
      | spec.activeDeadlineSeconds | 1 |
    Then Job "train" has the condition Failed=True/DeadlineExceeded
    And the Workload of "train" has the condition Finished=True/Failed
    And queue "team" has 0 cpu reserved
