@needs.cohorts
Feature: Preemption across a cohort
  Promised by https://kueue.sigs.k8s.io/docs/concepts/preemption/

  @id.reclaim.any
  Scenario: With reclaim Any an owner takes its quota back whatever the borrower's priority
    Given these queues:
      | name     | cpu | cohort | reclaim |
      | owner    | 2   | shared | Any     |
      | borrower | 0   | shared |         |
    And these Jobs run in "borrower":
      | name  | cpu | priority |
      | guest | 2   | 100      |
    When these Jobs are submitted to "owner":
      | name | priority |
      | own  | 1        |
    Then Job "own" runs 1 pod
    And the Workload of "guest" has the condition Preempted=True/InCohortReclamation
    And the Workload of "guest" has the condition Evicted=True/Preempted
    When Job "own" succeeds
    Then Job "guest" runs 1 pod

  @id.reclaim.lower-priority
  Scenario: With reclaim LowerPriority an owner preempts only a borrower of lower priority
    Given these queues:
      | name     | cpu | cohort | reclaim       |
      | owner    | 1   | shared | LowerPriority |
      | borrower | 0   | shared |               |
    And these Jobs run in "borrower":
      | name  | priority |
      | guest | 50       |
    When these Jobs are submitted to "owner":
      | name  | priority |
      | equal | 50       |
    Then Job "equal" waits
    And Job "guest" is undisturbed
    When these Jobs are submitted to "owner":
      | name   | priority |
      | higher | 51       |
    Then Job "higher" runs 1 pod
    And the Workload of "guest" has the condition Preempted=True/InCohortReclamation

  @id.reclaim.only-borrowers
  Scenario: A queue within its own quota is safe, however low its priority
    Given these queues:
      | name     | cpu | cohort | reclaim |
      | owner    | 1   | shared | Any     |
      | modest   | 1   | shared |         |
      | borrower | 0   | shared |         |
    And these Jobs run:
      | name  | queue    | priority |
      | low   | modest   | 1        |
      | guest | borrower | 100      |
    When Job "own" is submitted to "owner"
    Then Job "own" runs 1 pod
    And the Workload of "guest" has the condition Preempted=True/InCohortReclamation
    And Job "low" is undisturbed

  @id.reclaim.fewest-victims
  Scenario: A victim that turns out to be needless is spared
    Given these queues:
      | name     | cpu | cohort | reclaim |
      | owner    | 4   | shared | Any     |
      | borrower | 0   | shared |         |
    And these Jobs run in "borrower":
      | name  | cpu | priority |
      | small | 1   | 1        |
      | large | 3   | 2        |
    When Job "own" is submitted to "owner" with 3 cpu
    Then Job "own" runs 1 pod
    And the Workload of "large" has the condition Preempted=True/InCohortReclamation
    And Job "small" is undisturbed

  @id.reclaim.others-first
  Scenario: A borrower is preempted before a Workload of the preemptor's own queue
    Given these queues:
      | name     | cpu | cohort | reclaim | preemption    |
      | owner    | 2   | shared | Any     | LowerPriority |
      | borrower | 0   | shared |         |               |
    And these Jobs run:
      | name  | queue    | priority |
      | low   | owner    | 1        |
      | guest | borrower | 50       |
    When these Jobs are submitted to "owner":
      | name | priority |
      | high | 100      |
    Then Job "high" runs 1 pod
    And the Workload of "guest" has the condition Preempted=True/InCohortReclamation
    And Job "low" is undisturbed

  @id.reclaim.several-victims
  Scenario: Quota that victims give up one by one is not lent out again
    Given these queues:
      | name     | cpu | cohort | reclaim |
      | owner    | 3   | shared | Any     |
      | borrower | 0   | shared |         |
    And these Jobs run in "borrower":
      | name    | priority |
      | guest-1 | 100      |
      | guest-2 | 100      |
      | guest-3 | 100      |
    When Job "own" is submitted to "owner" with 3 cpu
    Then Job "own" runs 1 pod
    And ClusterQueue "borrower" has:
      | status.pendingWorkloads   | 3 |
      | status.reservingWorkloads | 0 |

  @id.reclaim.before-shrinking @needs.partial-admission
  Scenario: A Job that may shrink gets as many pods as reclaiming can make room for
    Given these queues:
      | name     | cpu | cohort | reclaim |
      | owner    | 3   | shared | Any     |
      | borrower | 0   | shared |         |
    And these Jobs run in "borrower":
      | name  | cpu |
      | guest | 2   |
    When these Jobs are submitted to "owner":
      | name | pods | min pods |
      | own  | 5    | 1        |
    Then Job "own" runs 3 pods
    And the Workload of "guest" has the condition Preempted=True/InCohortReclamation

  Rule: A Job that would itself borrow preempts only by a policy of its own

    Background:
      Given these queues:
        | name   | cpu | cohort | reclaim | stop policy |
        | eager  | 1   | shared | Any     | Hold        |
        | rival  | 0   | shared |         |             |
        | lender | 1   | shared |         |             |
      And these Jobs run in "rival":
        | name  | cpu | priority |
        | guest | 2   | 10       |

    @id.reclaim.not-to-borrow
    Scenario: Without the policy it waits
      Given ClusterQueue "eager" is changed:
        | spec.stopPolicy | None |
      When these Jobs are submitted to "eager":
        | name | cpu | priority |
        | high | 2   | 100      |
      Then the Workload of "high" is pending
      And Job "high" waits
      And Job "guest" is undisturbed

    @id.reclaim.while-borrowing
    Scenario: With the policy it preempts a borrower up to the priority threshold
      Given ClusterQueue "eager" is changed:
        | spec.preemption.borrowWithinCohort.policy               | LowerPriority |
        | spec.preemption.borrowWithinCohort.maxPriorityThreshold | 10            |
        | spec.stopPolicy                                         | None          |
      When these Jobs are submitted to "eager":
        | name | cpu | priority |
        | high | 2   | 100      |
      Then Job "high" runs 1 pod
      And the Workload of "guest" has the condition Preempted=True/InCohortReclaimWhileBorrowing

    @id.reclaim.above-threshold
    Scenario: A borrower above the priority threshold is safe
      Given ClusterQueue "eager" is changed:
        | spec.preemption.borrowWithinCohort.policy               | LowerPriority |
        | spec.preemption.borrowWithinCohort.maxPriorityThreshold | 9             |
        | spec.stopPolicy                                         | None          |
      When these Jobs are submitted to "eager":
        | name | cpu | priority |
        | high | 2   | 100      |
      Then the Workload of "high" is pending
      And Job "high" waits
      And Job "guest" is undisturbed
