@core
Feature: Deactivating a Workload
  Setting spec.active to false takes a Workload out of the queue until somebody sets it back.
  InactiveWorkload is the older name of the reason Deactivated.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/workload/#active

  Background:
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | train |

  @id.deactivation.running
  Scenario: A running Job is stopped, and its quota goes to the next
    When Job "next" is submitted to "team"
    Then Job "next" waits
    When the Workload of "train" is deactivated
    Then the Workload of "train" has the condition Evicted=True/Deactivated|InactiveWorkload
    And the Workload of "train" has the condition Admitted=False/NoReservation
    And Job "train" waits
    And Job "next" runs 1 pod

  @id.deactivation.waiting
  Scenario: A waiting Job leaves the queue, and does not start when quota is free
    Given Job "next" is submitted to "team"
    When the Workload of "next" is deactivated
    Then the Workload of "next" has the condition Evicted=True/Deactivated|InactiveWorkload
    When Job "train" succeeds
    Then ClusterQueue "team" has:
      | status.reservingWorkloads | 0 |
      | status.pendingWorkloads   | 0 |
    And Job "next" waits

  @id.deactivation.reactivated
  Scenario: A reactivated Workload is admitted again
    When the Workload of "train" is deactivated
    Then the Workload of "train" has the condition Requeued=False/Deactivated|InactiveWorkload
    And Job "train" waits
    When the Workload of "train" is reactivated
    Then Job "train" runs 1 pod
    And the Workload of "train" has the condition Requeued=True/Reactivated
    And the Workload of "train" has the condition Evicted=False/QuotaReserved
