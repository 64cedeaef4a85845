Feature: Wrong counts, bounds and reasons

  Background:
    Given a queue "team" with 2 cpu
    And these Jobs are submitted to "team":
      | name  | count |
      | sweep | 3     |

  @id.wrong.at-most-running
  Scenario: Two Jobs run, though none does at first
    Then within 3 seconds, at most 1 of the Jobs "sweep-*" runs

  @id.wrong.at-least-running
  Scenario: The third Job does not fit
    Then within 3 seconds, at least 3 of the Jobs "sweep-*" run

  @id.wrong.nobody-preempted
  Scenario: Nothing is preempted
    Then within 3 seconds, exactly 1 of the Jobs "sweep-*" is preempted

  @id.wrong.at-most-reserved
  Scenario: The queue fills, though it is empty at first
    Then within 3 seconds, queue "team" has at most 1 cpu reserved

  @id.wrong.at-most-cell
  Scenario: The same as a field
    Then within 3 seconds, ClusterQueue "team" has:
      | status.admittedWorkloads | (at most) 1 |

  @id.wrong.pending-for-inadmissible
  Scenario: A Job that waits for quota is not inadmissible
    When Job "large" is submitted to "team" with 3 cpu
    Then within 3 seconds, the Workload of "large" is inadmissible

  @id.wrong.administrator-forbidden
  Scenario: The administrator may do anything
    Then the user may not delete the kind "ClusterQueue"
