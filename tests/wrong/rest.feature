Feature: Wrong expectations of all Jobs at once

  Background:
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | train |

  @id.wrong.settles-without-a-manager
  Scenario: Nobody frees the quota
    When the implementation is killed
    And Job "train" succeeds
    Then the queues settle

  @id.wrong.none-disturbed
  Scenario: A pod is deleted
    When every pod of "train" is deleted
    Then no running Job is disturbed

  @id.wrong.none-loses-admission
  Scenario: The Workload is deactivated
    When the Workload of "train" is deactivated
    Then Job "train" waits
    And no running Job loses its admission

  @id.wrong.none-ran
  Scenario: There is no Job to disturb
    When Job "train" succeeds
    Then the queues settle
    When a queue "other" with 1 cpu
    Then no running Job is disturbed

  @id.wrong.once-preempted
  Scenario: A preemption in the past excuses no later eviction
    When ClusterQueue "team" is changed:
      | spec.preemption.withinClusterQueue | LowerPriority |
    And these Jobs are submitted:
      | name   | queue | priority |
      | urgent | team  | 10       |
    Then Job "urgent" runs 1 pod
    When Job "urgent" succeeds
    Then Job "train" runs 1 pod
    When the Workload of "train" is deactivated
    Then Job "train" waits
    And no running Job loses its admission
