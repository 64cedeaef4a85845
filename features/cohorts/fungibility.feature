@needs.cohorts
Feature: Choosing between borrowing, preempting and the next flavor
  Promised by https://kueue.sigs.k8s.io/docs/concepts/cluster_queue/#flavorfungibility

  Background:
    Given these flavors:
      | name   | node labels |
      | first  |             |
      | second |             |

  @id.fungibility.borrows-by-default
  Scenario: By default a Job borrows the first flavor though its queue owns the second
    Given these queues:
      | name   | flavor | cpu | cohort |
      | team   | first  | 0   | shared |
      | team   | second | 1   |        |
      | lender | first  | 1   | shared |
    When Job "train" is submitted to "team"
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[0].flavors.cpu | first |

  @id.fungibility.next-before-borrowing
  Scenario: With whenCanBorrow TryNextFlavor a Job takes a later flavor that its queue owns
    Given these queues:
      | name   | flavor | cpu | cohort | stop policy |
      | team   | first  | 0   | shared | Hold        |
      | team   | second | 1   |        |             |
      | lender | first  | 1   | shared |             |
    And ClusterQueue "team" is changed:
      | spec.flavorFungibility.whenCanBorrow | TryNextFlavor |
      | spec.stopPolicy                      | None          |
    When these Jobs run in "team":
      | name  |
      | own   |
      | guest |
    Then the Workload of "own" has:
      | status.admission.podSetAssignments[0].flavors.cpu | second |
    And the Workload of "guest" has:
      | status.admission.podSetAssignments[0].flavors.cpu | first |

  @id.fungibility.next-before-preempting
  Scenario: By default a Job takes a free later flavor and preempts nothing
    Given these queues:
      | name | flavor | cpu | preemption    |
      | team | first  | 1   | LowerPriority |
      | team | second | 1   |               |
    And these Jobs run in "team":
      | name | priority |
      | low  | 10       |
    When these Jobs are submitted to "team":
      | name | priority |
      | high | 100      |
    Then the Workload of "high" has:
      | status.admission.podSetAssignments[0].flavors.cpu | second |
    And Job "low" is undisturbed

  @id.fungibility.preempts-first
  Scenario: With whenCanPreempt MayStopSearch a Job preempts for the first flavor
    Given these queues:
      | name | flavor | cpu | preemption    | stop policy |
      | team | first  | 1   | LowerPriority | Hold        |
      | team | second | 1   |               |             |
    And ClusterQueue "team" is changed:
      | spec.flavorFungibility.whenCanPreempt | MayStopSearch |
      | spec.stopPolicy                       | None          |
    And these Jobs run in "team":
      | name | priority |
      | low  | 10       |
    When these Jobs are submitted to "team":
      | name | priority |
      | high | 100      |
    Then the Workload of "low" has had the condition Preempted=True/InClusterQueue
    And Job "high" runs 1 pod

  Rule: The preference decides when neither borrowing nor preempting stops the search

    Background:
      Given these queues:
        | name   | flavor | cpu | cohort | preemption    | stop policy |
        | team   | first  | 0   | shared | LowerPriority | Hold        |
        | team   | second | 2   |        |               |             |
        | lender | first  | 2   | shared |               |             |

    @id.fungibility.prefers-borrowing @needs.fungibility-preference
    Scenario: BorrowingOverPreemption borrows
      Given ClusterQueue "team" is changed:
        | spec.flavorFungibility.whenCanBorrow  | TryNextFlavor           |
        | spec.flavorFungibility.whenCanPreempt | TryNextFlavor           |
        | spec.flavorFungibility.preference     | BorrowingOverPreemption |
        | spec.stopPolicy                       | None                    |
      And these Jobs run in "team":
        | name | cpu | priority |
        | low  | 2   | 10       |
      When these Jobs are submitted to "team":
        | name | cpu | priority |
        | high | 2   | 100      |
      Then the Workload of "high" has:
        | status.admission.podSetAssignments[0].flavors.cpu | first |
      And Job "low" is undisturbed

    @id.fungibility.prefers-preempting @needs.fungibility-preference
    Scenario: PreemptionOverBorrowing preempts
      Given ClusterQueue "team" is changed:
        | spec.flavorFungibility.whenCanBorrow  | TryNextFlavor           |
        | spec.flavorFungibility.whenCanPreempt | TryNextFlavor           |
        | spec.flavorFungibility.preference     | PreemptionOverBorrowing |
        | spec.stopPolicy                       | None                    |
      And these Jobs run in "team":
        | name | cpu | priority |
        | low  | 2   | 10       |
      When these Jobs are submitted to "team":
        | name | cpu | priority |
        | high | 2   | 100      |
      Then the Workload of "low" has had the condition Preempted=True/InClusterQueue
      And the Workload of "high" has:
        | status.admission.podSetAssignments[0].flavors.cpu | second |
