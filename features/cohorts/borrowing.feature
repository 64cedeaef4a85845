@needs.cohorts
Feature: Borrowing and lending in a cohort
  Promised by https://kueue.sigs.k8s.io/docs/concepts/cluster_queue/#cohort

  @id.cohorts.borrow
  Scenario: A queue borrows what its cohort leaves unused
    Given these queues:
      | name   | cpu | cohort |
      | busy   | 1   | shared |
      | lender | 2   | shared |
    When Job "big" is submitted to "busy" with 3 cpu
    Then Job "big" runs 1 pod
    And ClusterQueue "busy" has:
      | status.flavorsReservation[0].resources[0].total    | 3 |
      | status.flavorsReservation[0].resources[0].borrowed | 2 |

  @id.cohorts.apart
  Scenario: Quota is not shared with another cohort, nor with a queue that has none
    Given these queues:
      | name     | cpu | cohort |
      | busy     | 1   | ours   |
      | stranger | 5   | theirs |
      | loner    | 5   |        |
    When Job "big" is submitted to "busy" with 2 cpu
    Then Job "big" waits

  @id.cohorts.lender-waits
  Scenario: A lender that may not preempt waits until the borrower has finished
    Given these queues:
      | name     | cpu | cohort |
      | borrower | 0   | shared |
      | lender   | 2   | shared |
    And these Jobs run in "borrower":
      | name  | cpu |
      | guest | 2   |
    When Job "own" is submitted to "lender"
    Then Job "own" waits
    And Job "guest" is undisturbed
    When Job "guest" succeeds
    Then Job "own" runs 1 pod

  @id.cohorts.borrowing-limit
  Scenario: A queue borrows no more than its borrowing limit
    Given these queues:
      | name   | cpu | borrowing limit | cohort |
      | busy   | 1   | 1               | shared |
      | lender | 5   |                 | shared |
    And these Jobs run in "busy":
      | name  | cpu |
      | first | 2   |
    When Job "second" is submitted to "busy"
    Then Job "second" waits

  @id.cohorts.lending-limit
  Scenario: Quota beyond the lending limit is kept for its owner
    Given these queues:
      | name   | cpu | lending limit | cohort |
      | busy   | 0   |               | shared |
      | lender | 3   | 1             | shared |
    And these Jobs run in "busy":
      | name  | cpu |
      | first | 1   |
    When these Jobs are submitted:
      | name   | queue  | cpu |
      | second | busy   | 1   |
      | own    | lender | 2   |
    Then Job "own" runs 1 pod
    And Job "second" waits

  @id.cohorts.kept-quota-first
  Scenario: A lender uses the quota that it keeps before the quota that it lends
    Given these queues:
      | name   | cpu | lending limit | cohort |
      | busy   | 0   |               | shared |
      | lender | 3   | 1             | shared |
    And these Jobs run in "lender":
      | name | cpu |
      | own  | 2   |
    When Job "guest" is submitted to "busy"
    Then Job "guest" runs 1 pod

  @id.cohorts.listed-flavors-only
  Scenario: A queue cannot borrow a flavor that it does not list
    Given these flavors:
      | name  |
      | small |
      | large |
    And these queues:
      | name   | flavor | cpu | cohort |
      | busy   | small  | 1   | shared |
      | lender | large  | 5   | shared |
    When Job "big" is submitted to "busy" with 2 cpu
    Then Job "big" waits

  @id.cohorts.new-lender
  Scenario: A waiting Job starts when a lender joins the cohort
    Given these queues:
      | name   | cpu | cohort |
      | busy   | 1   | shared |
      | lender | 1   | apart  |
    When Job "big" is submitted to "busy" with 2 cpu
    Then Job "big" waits
    When ClusterQueue "lender" is changed:
      | spec.cohortName | shared |
    Then Job "big" runs 1 pod

  @id.cohorts.lender-leaves
  Scenario: A borrower runs on when its lender leaves, and nothing more starts
    Given these queues:
      | name   | cpu | cohort |
      | busy   | 1   | shared |
      | lender | 3   | shared |
    And these Jobs run in "busy":
      | name | cpu |
      | big  | 2   |
    When ClusterQueue "lender" is changed:
      | spec.cohortName | apart |
    And Job "proof" is submitted to "lender" with 3 cpu
    Then Job "proof" runs 1 pod
    When Job "more" is submitted to "busy"
    Then Job "more" waits
    And Job "big" runs 1 pod

  @id.cohorts.owner-first
  Scenario: Freed quota goes to its owner before a borrower of higher priority
    Given these queues:
      | name     | cpu | cohort | strategy   |
      | borrower | 0   | shared | StrictFIFO |
      | owner    | 1   | shared | StrictFIFO |
    And these Jobs run in "borrower":
      | name  |
      | first |
    When these Jobs are submitted:
      | name  | queue    | priority |
      | guest | borrower | 100      |
      | own   | owner    | 1        |
    Then Job "guest" waits
    And Job "own" waits
    When Job "first" succeeds
    Then Job "own" runs 1 pod
    And Job "guest" waits
    When Job "own" succeeds
    Then Job "guest" runs 1 pod

  @id.cohorts.limit-needs-cohort
  Scenario: A queue with a borrowing limit cannot leave its cohort
    Given these queues:
      | name | cpu | borrowing limit | cohort |
      | team | 1   | 1               | shared |
    Then changing ClusterQueue "team" is refused, naming "borrowingLimit":
      | spec.cohortName | (absent) |

  @id.cohorts.lender-deleted
  Scenario: The quota of a deleted queue is no longer lent
    Given these queues:
      | name   | cpu | cohort |
      | busy   | 1   | shared |
      | lender | 3   | shared |
    Then ClusterQueue "lender" has the condition Active=True
    When ClusterQueue "lender" is deleted
    Then LocalQueue "lender" has the condition Active=False/ClusterQueueDoesNotExist
    When Job "big" is submitted to "busy" with 2 cpu
    Then the Workload of "big" is pending
    And Job "big" waits

  @id.cohorts.borrower-leaves
  Scenario: A borrower that leaves the cohort takes its usage along
    Given these queues:
      | name     | cpu | cohort |
      | borrower | 0   | shared |
      | lender   | 2   | shared |
    And these Jobs run in "borrower":
      | name  | cpu |
      | guest | 2   |
    When ClusterQueue "borrower" is changed:
      | spec.cohortName | apart |
    And Job "probe" is submitted to "borrower"
    Then Job "probe" waits
    When Job "own" is submitted to "lender" with 2 cpu
    Then Job "own" runs 1 pod
