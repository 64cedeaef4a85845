@core
Feature: A limit on execution time
  The label kueue.x-k8s.io/max-exec-time-seconds limits how long a Job may be admitted in all.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/3125-maximum-execution-time

  Background:
    Given a queue "team" with 1 cpu

  @id.time-limit.exceeded
  Scenario: A Job that reaches its limit is deactivated
    When these Jobs are submitted to "team":
      | name  | metadata.labels[kueue.x-k8s.io/max-exec-time-seconds] |
      | train | 2                                                     |
    Then the Workload of "train" has:
      | spec.maximumExecutionTimeSeconds  | 2                                       |
      | spec.active                       | false                                   |
      | status.conditions[Evicted].status | True                                    |
      | status.conditions[Evicted].reason | (contains) MaximumExecutionTimeExceeded |
      | status.admission                  | (absent)                                |
    And Job "train" has:
      | spec.suspend | true |
    And the Workload of "train" has an event "MaximumExecutionTimeExceeded"

  @id.time-limit.target-cleared @provisional
  Scenario: The condition DeactivationTarget is gone once the deactivation is done
    When these Jobs are submitted to "team":
      | name  | metadata.labels[kueue.x-k8s.io/max-exec-time-seconds] |
      | train | 2                                                     |
    Then the Workload of "train" has:
      | spec.active      | false    |
      | status.admission | (absent) |
    And the Workload of "train" lacks the condition DeactivationTarget=True

  @id.time-limit.waiting-is-free
  Scenario: Time in the queue does not count
    When these Jobs are submitted to "team":
      | name  | cpu | metadata.labels[kueue.x-k8s.io/max-exec-time-seconds] |
      | train | 2   | 1                                                     |
    Then for 3 seconds, the Workload of "train" has:
      | spec.maximumExecutionTimeSeconds | 1    |
      | spec.active                      | true |

  @id.time-limit.adds-up
  Scenario: Time adds up over admissions
    When these Jobs are submitted to "team":
      | name  | metadata.labels[kueue.x-k8s.io/max-exec-time-seconds] |
      | train | 3600                                                  |
    Then for 3 seconds, Job "train" runs 1 pod
    When the Workload of "train" is deactivated
    Then the Workload of "train" has:
      | status.conditions[Requeued].status         | False                                    |
      | status.accumulatedPastExecutionTimeSeconds | (matches) [3-9] (or) (matches) [0-9]{2,} |
    When the Workload of "train" is reactivated
    Then for 1 second, Job "train" runs 1 pod
    When the Workload of "train" is deactivated
    Then the Workload of "train" has:
      | status.conditions[Admitted].status         | False                                    |
      | status.accumulatedPastExecutionTimeSeconds | (matches) [4-9] (or) (matches) [0-9]{2,} |

  @id.time-limit.reactivated @provisional
  Scenario: A Workload that ran out of time is admitted again when it is reactivated
    When these Jobs are submitted to "team":
      | name  | metadata.labels[kueue.x-k8s.io/max-exec-time-seconds] |
      | train | 2                                                     |
    Then the Workload of "train" has:
      | spec.active                        | false    |
      | status.admission                   | (absent) |
      | status.conditions[Requeued].status | False    |
    When the Workload of "train" is reactivated
    Then the Workload of "train" has had the condition Admitted=True
