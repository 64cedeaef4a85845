@needs.metrics
Feature: The values and labels that dashboards rely on

  Background:
    Given the implementation is configured with:
      """
      metrics: {enableClusterQueueResources: true}
      fairSharing:
        preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]
      """

  @id.metrics.deactivated @needs.admission-checks
  Scenario: Every deactivation is counted under one reason
    Given an external check "budget"
    And these queues:
      | name | cpu | checks |
      | team | 1   | budget |
    When Job "train" is submitted to "team"
    And check "budget" of "train" is set to Rejected
    Then the metrics show:
      | kueue_evicted_workloads_total{cluster_queue=team, reason=Deactivated, underlying_cause=AdmissionCheck} | 1 |

  @id.metrics.exact-share @needs.cohorts @needs.fair-sharing
  Scenario: A queue's share is not rounded
    Given these queues:
      | name  | cpu | cohort |
      | owner | 16  | all    |
      | guest | 0   | all    |
    And these Jobs run in "guest":
      | name     |
      | borrower |
    Then the metrics show:
      | kueue_cluster_queue_weighted_share{cluster_queue=guest} | 62.5 |

  @id.metrics.weightless-share @needs.cohorts @needs.fair-sharing
  Scenario: A queue that borrows at weight 0 has a share that is not a number
    Given these queues:
      | name  | cpu | cohort | spec.fairSharing.weight |
      | owner | 1   | all    | 1                       |
      | guest | 0   | all    | 0                       |
    And these Jobs run in "guest":
      | name     |
      | borrower |
    Then the metrics show:
      | kueue_cluster_queue_weighted_share{cohort=all, cluster_queue=guest} | NaN |
