Feature: Untrue claims about a placement

  Background:
    Given a fleet of 2 racks of 1 node with 2 cpu
    And a queue "team" with 4 cpu
    And these Jobs run in "team":
      | name  | pods | mode    | topology      |
      | train | 2    | Indexed | required rack |

  @id.wrong.placed-in
  Scenario: A gang in one rack is said to span two
    Then within 1 second, the Workload of "train" is placed in 2 racks

  @id.wrong.placed-as
  Scenario: It is said to be split
    Then within 1 second, the Workload of "train" is placed as "1, 1" pods per rack

  @id.wrong.placed-on
  Scenario: It is said to be on both nodes
    Then within 1 second, the Workload of "train" is placed on "r1-n1, r2-n1"

  @id.wrong.room
  Scenario: Its node is said to be free
    Then within 1 second, the fleet has room for 4 pods of 1 cpu

  @id.wrong.ranks
  Scenario: A gang that waits is said to have its ranks together
    When these Jobs are submitted to "team":
      | name  | pods | mode    | topology      |
      | large | 3    | Indexed | required rack |
    Then within 1 second, the ranks of the Workload of "large" are together in each rack
