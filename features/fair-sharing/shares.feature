@needs.fair-sharing
Feature: Fair sharing
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/1714-fair-sharing

  Background:
    Given the implementation is configured with:
      """
      fairSharing:
        preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]
      """

  @id.fair-sharing.share
  Scenario: A queue's share is what it borrows of the cohort's quota, divided by its weight
    Given these queues:
      | name   | cpu | cohort |
      | team   | 1   | shared |
      | lender | 3   | shared |
    When these Jobs run in "team":
      | name  | cpu |
      | train | 3   |
    Then ClusterQueue "team" has:
      | status.fairSharing.weightedShare | 500 |
    And ClusterQueue "lender" has:
      | status.fairSharing.weightedShare | 0 |
    When ClusterQueue "team" is changed:
      | spec.fairSharing.weight | 2 |
    Then ClusterQueue "team" has:
      | status.fairSharing.weightedShare | 250 |

  @id.fair-sharing.zero-weight
  Scenario: A queue of weight zero that borrows has the highest share there is
    Given these queues:
      | name   | cpu | cohort | spec.fairSharing.weight |
      | team   | 1   | shared | 0                       |
      | lender | 3   | shared |                         |
    When these Jobs run in "team":
      | name  | cpu |
      | train | 2   |
    Then ClusterQueue "team" has:
      | status.fairSharing.weightedShare | 9223372036854775807 |

  @id.fair-sharing.dominant-resource
  Scenario: The resource of which a queue borrows most decides its share
    Given these queues:
      | name   | cpu | memory | cohort |
      | team   | 0   | 0      | shared |
      | lender | 4   | 4Gi    | shared |
    When these Jobs run in "team":
      | name  | cpu | memory |
      | train | 1   | 3Gi    |
    Then ClusterQueue "team" has:
      | status.fairSharing.weightedShare | 750 |

  @id.fair-sharing.cohort-share @needs.cohort-trees
  Scenario: A cohort has a share of its parent
    Given these cohorts:
      | name     | parent  | cpu |
      | company  |         | 3   |
      | research | company | 1   |
    And these queues:
      | name | cpu | cohort   |
      | lab  | 0   | research |
    When these Jobs run in "lab":
      | name  | cpu |
      | train | 2   |
    Then Cohort "research" has:
      | status.fairSharing.weightedShare | 250 |

  @id.fair-sharing.lowest-share-first
  Scenario: Freed quota goes to the queue with the lowest share, not to the highest priority
    Given these queues:
      | name   | cpu | cohort | strategy   |
      | rich   | 0   | shared | StrictFIFO |
      | poor   | 0   | shared | StrictFIFO |
      | lender | 3   | shared |            |
    And these Jobs run in "rich":
      | name  | cpu |
      | long  | 2   |
      | short | 1   |
    When these Jobs are submitted:
      | name   | queue | priority |
      | urgent | rich  | 100      |
      | humble | poor  | 1        |
    Then Job "urgent" waits
    And Job "humble" waits
    When Job "short" succeeds
    Then Job "humble" runs 1 pod
    And Job "urgent" waits
    When Job "humble" succeeds
    Then Job "urgent" runs 1 pod

  Rule: A borrower preempts a queue that borrows more

    Background:
      Given these queues:
        | name   | cpu | cohort | reclaim |
        | early  | 0   | shared | Any     |
        | late   | 0   | shared | Any     |
        | lender | 4   | shared | Any     |

    @id.fair-sharing.evens-out
    Scenario: Two queues end with equal shares, and then leave each other alone
      Given these Jobs run in "early":
        | name    | cpu | priority |
        | kept    | 2   | 20       |
        | yielded | 2   | 10       |
      When Job "fair" is submitted to "late" with 2 cpu
      Then Job "fair" runs 1 pod
      And the Workload of "yielded" has the condition Preempted=True/InCohortFairSharing
      When Job "greedy" is submitted to "late" with 2 cpu
      Then Job "greedy" waits
      And Job "kept" is undisturbed
      And Job "fair" is undisturbed

    @id.fair-sharing.weights
    Scenario: A queue with three times the weight gets three times as much
      Given ClusterQueue "late" is changed:
        | spec.fairSharing.weight | 3 |
      And these Jobs run in "early":
        | name    | cpu | priority |
        | kept    | 1   | 30       |
        | second  | 1   | 20       |
        | yielded | 2   | 10       |
      When Job "heavy" is submitted to "late" with 3 cpu
      Then Job "heavy" runs 1 pod
      And queue "early" has 1 cpu reserved
      And Job "kept" is undisturbed

    @id.fair-sharing.richest-first
    Scenario: The victim comes from the queue with the highest share, whatever its priority
      Given these Jobs run:
        | name  | queue | cpu | priority |
        | large | early | 3   | 100      |
        | small | late  | 1   | 1        |
      When Job "own" is submitted to "lender"
      Then Job "own" runs 1 pod
      And the Workload of "large" has the condition Preempted=True/InCohortReclamation|InCohortFairSharing
      And Job "small" is undisturbed

    @id.fair-sharing.initial-share
    Scenario: LessThanInitialShare lets a small Job displace one that holds everything
      Given these Jobs run in "early":
        | name | cpu |
        | all  | 4   |
      When Job "small" is submitted to "late"
      Then Job "small" runs 1 pod
      And the Workload of "all" has the condition Preempted=True/InCohortFairSharing

  @id.fair-sharing.no-cohort
  Scenario: A queue outside any cohort admits and preempts as before
    Given these queues:
      | name | cpu | preemption    |
      | team | 1   | LowerPriority |
    And these Jobs run in "team":
      | name |
      | low  |
    When these Jobs are submitted to "team":
      | name | priority |
      | high | 100      |
    Then Job "high" runs 1 pod
    And Job "low" waits
