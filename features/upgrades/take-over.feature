@needs.take-over
Feature: Taking over from another implementation, and handing back
  These scenarios start on the release given by `--upgrade-from`, change to the one under test, and change back.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission/

  @id.take-over.both-ways
  Scenario: Each leaves the other's Jobs running, frees their quota on eviction, and comes to rest
    Given these queues:
      | name | cpu | preemption    |
      | team | 2   | LowerPriority |
    And these Jobs run in "team":
      | name   | priority |
      | steady | 500      |
      | theirs | 10       |
    And these Jobs are submitted to "team":
      | name    | cpu | priority |
      | waiting | 2   | 1        |
    Then Job "waiting" waits
    When the implementation is upgraded
    Then from now on, Job "steady" runs 1 pod
    And Job "theirs" is undisturbed
    And Job "waiting" waits
    When these Jobs are submitted to "team":
      | name | priority |
      | ours | 100      |
    Then Job "ours" runs 1 pod
    And Job "theirs" waits
    And the Workload of "theirs" has:
      | status.admission | (absent) |
    And the writes stop
    When the implementation is rolled back
    Then Job "ours" is undisturbed
    And Job "theirs" waits
    And Job "waiting" waits
    When the Workload of "ours" is deactivated
    Then Job "theirs" runs 1 pod
    And the Workload of "ours" has:
      | status.admission | (absent) |
    And queue "team" has 2 cpu reserved
    And the writes stop
