@needs.cohorts
Feature: What a blocked queue holds back from its cohort
  Promised by https://kueue.sigs.k8s.io/docs/concepts/cluster_queue/#queueing-strategy

  @id.cohorts.blocked-head.within-limit
  Scenario: A blocked queue holds back no more than its borrowing limit lets it use
    Given these queues:
      | name   | cpu | borrowing limit | cohort | strategy       |
      | strict | 6   | 0               | shared | StrictFIFO     |
      | guest  | 0   |                 | shared | BestEffortFIFO |
      | lender | 8   |                 | shared | BestEffortFIFO |
    And these Jobs run in "strict":
      | name  | cpu |
      | first | 6   |
    When these Jobs are submitted to "strict":
      | name    | cpu | priority |
      | blocked | 6   | 100      |
    Then Job "blocked" waits
    When Job "visitor" is submitted to "guest" with 4 cpu
    Then Job "visitor" runs 1 pod
    And Job "blocked" waits
