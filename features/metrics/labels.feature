@needs.metrics
Feature: The values and labels that dashboards rely on
  Promised by https://kueue.sigs.k8s.io/docs/reference/metrics/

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

  @id.metrics.no-limit @needs.cohorts
  Scenario Outline: A limit that is not set is infinite
    Given these queues:
      | name | cpu | cohort |
      | team | 1   | all    |
    Then the metrics show:
      | kueue_cluster_queue_<limit>_limit{cluster_queue=team} | inf |

    Examples:
      | limit     |
      | borrowing |
      | lending   |

  @id.metrics.large-quota
  Scenario: A quota is reported in full although its thousandths exceed 64 bits
    Given a queue "team" with 10Pi memory
    Then the metrics show:
      | kueue_cluster_queue_nominal_quota{cluster_queue=team} | 11258999068426240 |

  @id.metrics.ready-once @needs.pods-ready-recovery
  Scenario: The wait for ready pods is measured at the start, and not again after a recovery
    Given the implementation is configured with:
      """
      waitForPodsReady: {timeout: 10m, blockAdmission: false}
      """
    And a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    Then the Workload of "train" has the condition PodsReady=True/Started
    When the pods of "train" become unready
    Then the Workload of "train" has the condition PodsReady=False/WaitForRecovery
    When the pods of "train" become ready
    Then the Workload of "train" has the condition PodsReady=True/Recovered
    # Once the Job's end has been handled, so has its recovery.
    When Job "train" succeeds
    Then the Workload of "train" has the condition Finished=True
    And the metrics show:
      | kueue_ready_wait_time_seconds_count{cluster_queue=team}                | 1 |
      | kueue_admitted_until_ready_wait_time_seconds_count{cluster_queue=team} | 1 |
