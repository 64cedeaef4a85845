@needs.cohorts
Feature: Preempting the same Job again
  Promised by https://kueue.sigs.k8s.io/docs/concepts/preemption/

  @id.reclaim.preempts-again
  Scenario: A borrower that lost its quota preempts the same Job again once the owner has finished
    Given these queues:
      | name  | cpu | cohort | reclaim | preemption    |
      | team  | 3   | shared |         | LowerPriority |
      | owner | 1   | shared | Any     |               |
    And these Jobs run in "team":
      | name  | cpu | priority |
      | fixed | 1   | 100      |
      | low   | 1   | 1        |
    When these Jobs are submitted to "team":
      | name | cpu | priority |
      | high | 3   | 50       |
    Then Job "high" runs 1 pod
    And Job "low" waits
    When Job "own" is submitted to "owner"
    Then Job "own" runs 1 pod
    And Job "low" runs 1 pod
    And Job "high" waits
    When Job "own" succeeds
    Then Job "high" runs 1 pod
    And Job "low" waits
