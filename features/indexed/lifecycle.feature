Feature: Evicting and finishing an Indexed Job
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/jobs/

  Background:
    Given these queues:
      | name | cpu | preemption    |
      | team | 3   | LowerPriority |

  @id.indexed.resumes-after-eviction
  Scenario: An evicted Job asks only for its unfinished indexes, and runs only those
    Given these Jobs run in "team":
      | name  | mode    | pods | priority |
      | train | Indexed | 3    | 10       |
    When index "1" of "train" succeeds
    Then queue "team" has 2 cpu reserved
    Given these Jobs run in "team":
      | name     | cpu | priority |
      | critical | 1   | 1000     |
      | urgent   | 2   | 100      |
    Then Job "train" waits
    When Job "urgent" succeeds
    Then Job "train" runs the indexes "0, 2"
    And no finished index of "train" has run again
    And queue "team" has 3 cpu reserved

  @id.indexed.fails-with-its-last-index @kubernetes.min.1.29
  Scenario: A Job with a failed index fails once the others have ended
    Given these Jobs run in "team":
      | name  | mode    | pods | backoff limit | spec.backoffLimitPerIndex |
      | train | Indexed | 2    | 100           | 0                         |
    When index "0" of "train" fails
    Then the Workload of "train" lacks the condition Finished=True
    When index "1" of "train" succeeds
    Then the Workload of "train" has the condition Finished=True/Failed
    And queue "team" has 0 cpu reserved

  @id.indexed.success-policy @kubernetes.min.1.31
  Scenario: A Job that succeeds early by its policy frees all of its quota
    Given these Jobs run in "team":
      | name  | mode    | pods | spec.successPolicy                 |
      | train | Indexed | 3    | {rules: [{succeededIndexes: "0"}]} |
    When index "0" of "train" succeeds
    Then the Workload of "train" has the condition Finished=True/Succeeded
    And queue "team" has 0 cpu reserved

  # `managedBy` keeps Kubernetes' Job controller away, so that the scenario writes the status.
  @id.indexed.not-finished-while-stopping @kubernetes.min.1.32
  Scenario: A Job that is bound to fail keeps its quota until it has failed
    When these Jobs are submitted to "team":
      | name  | mode    | pods | spec.managedBy       |
      | train | Indexed | 3    | example.com/scenario |
    Then Job "train" has:
      | spec.suspend | false |
    When Job "train" is changed:
      | status.startTime                        | 2020-01-01T00:00:00Z |
      | status.conditions[FailureTarget].status | True                 |
    Then all along, the Workload of "train" lacks the condition Finished=True
    And queue "team" has 3 cpu reserved
    When Job "train" is changed:
      | status.conditions[Failed].status | True |
    Then the Workload of "train" has the condition Finished=True/Failed
