@core
Feature: What happens while the implementation is down
  It catches up when it is back.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission/

  @id.downtime.jobs-end
  Scenario: Jobs that ended or were deleted give up their quota
    Given a queue "team" with 3 cpu
    And these Jobs run in "team":
      | name    |
      | good    |
      | bad     |
      | deleted |
    And Job "next" is submitted to "team" with 3 cpu
    When the implementation is killed
    And Job "good" succeeds
    And Job "bad" fails
    And Job "deleted" is deleted
    And the implementation is started
    Then Job "next" runs 1 pod
    And the Workload of "good" has the condition Finished=True/Succeeded
    And the Workload of "bad" has the condition Finished=True/Failed
    And the Workload of "deleted" does not exist

  @id.downtime.workload-deleted
  Scenario: A running Job whose Workload was deleted is queued anew
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    When the implementation is killed
    And the Workload of "train" is deleted
    And the implementation is started
    Then the Workload of "train" is replaced
    And Job "train" runs 1 pod
    And queue "team" has 1 cpu reserved

  @id.downtime.queues-change
  Scenario: LocalQueues that were created or drained take effect
    Given a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    And Job "visit" is submitted to "guests"
    When the implementation is stopped
    And LocalQueue "team" is changed:
      | spec.stopPolicy | HoldAndDrain |
    And this is created:
      """
      kind: LocalQueue
      metadata: {name: guests}
      spec: {clusterQueue: team}
      """
    And the implementation is started
    Then the Workload of "train" has the condition Evicted=True/LocalQueueStopped
    And Job "train" waits
    And Job "visit" runs 1 pod

  @id.downtime.time-limit
  Scenario: A limit on execution time is still enforced
    Given a queue "team" with 1 cpu
    When these Jobs are submitted to "team":
      | name  | metadata.labels[kueue.x-k8s.io/max-exec-time-seconds] |
      | train | 3                                                     |
    Then the Workload of "train" has had the condition Admitted=True
    When the implementation is killed and restarted
    Then the Workload of "train" has:
      | spec.active                       | false                                   |
      | status.conditions[Evicted].reason | (contains) MaximumExecutionTimeExceeded |
      | status.admission                  | (absent)                                |

  @id.downtime.no-way-round
  Scenario: No Job slips past its queue
    Given a queue "team" with 1 cpu
    When the implementation is stopped
    Then these Jobs cannot be submitted to "team":
      | name  |
      | train |
    When the implementation is started
    And Job "train" is submitted to "team"
    Then Job "train" runs 1 pod
