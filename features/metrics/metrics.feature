@needs.metrics
Feature: Prometheus metrics
  Promised by https://kueue.sigs.k8s.io/docs/reference/metrics/

  Background:
    Given the implementation is configured with:
      """
      metrics: {enableClusterQueueResources: true}
      fairSharing:
        preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]
      """

  @id.metrics.queue
  Scenario: Gauges follow a queue's Workloads and status, and counters their admissions
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | first |
    When Job "second" is submitted to "team"
    Then the metrics show:
      | kueue_pending_workloads{cluster_queue=team, status=inadmissible} | 1               |
      | kueue_pending_workloads{cluster_queue=team, status=active}       | 0               |
      | kueue_reserving_active_workloads{cluster_queue=team}             | 1               |
      | kueue_admitted_active_workloads{cluster_queue=team}              | 1               |
      | kueue_cluster_queue_status{cluster_queue=team, status=active}    | 1               |
      | kueue_cluster_queue_status{cluster_queue=team, status=pending}   | 0               |
      | kueue_admission_cycle_preemption_skips{cluster_queue=team}       | 0 (or) (absent) |
      | kueue_admission_attempts_total{result=success}                   | (present)       |
      | kueue_admission_attempts_total{result=inadmissible}              | (present)       |
      | kueue_admission_attempt_duration_seconds_count{result=success}   | (present)       |
    When Job "first" succeeds
    And Job "second" succeeds
    And ClusterQueue "team" is changed:
      | spec.stopPolicy | Hold |
    Then the metrics show:
      | kueue_pending_workloads{cluster_queue=team}                      | 0 |
      | kueue_admitted_active_workloads{cluster_queue=team}              | 0 |
      | kueue_cluster_queue_status{cluster_queue=team, status=pending}   | 1 |
      | kueue_quota_reserved_workloads_total{cluster_queue=team}         | 2 |
      | kueue_admitted_workloads_total{cluster_queue=team}               | 2 |
      | kueue_quota_reserved_wait_time_seconds_count{cluster_queue=team} | 2 |
      | kueue_admission_wait_time_seconds_count{cluster_queue=team}      | 2 |
    When ClusterQueue "team" is deleted
    Then the metrics show:
      | kueue_cluster_queue_status{cluster_queue=team}     | (absent) |
      | kueue_admitted_workloads_total{cluster_queue=team} | (absent) |

  @id.metrics.checks @needs.admission-checks
  Scenario: A reservation counts before its admission does
    Given an external check "budget"
    And these queues:
      | name | cpu | checks |
      | team | 2   | budget |
    When Job "train" is submitted to "team" with 500m cpu
    Then the metrics show:
      | kueue_reserving_active_workloads{cluster_queue=team}                       | 1               |
      | kueue_admitted_active_workloads{cluster_queue=team}                        | 0 (or) (absent) |
      | kueue_cluster_queue_resource_reservation{cluster_queue=team, resource=cpu} | 0.5             |
      | kueue_cluster_queue_resource_usage{cluster_queue=team, resource=cpu}       | 0               |
    When check "budget" of "train" is set to Ready
    Then the metrics show:
      | kueue_admitted_workloads_total{cluster_queue=team}                   | 1   |
      | kueue_admission_checks_wait_time_seconds_count{cluster_queue=team}   | 1   |
      | kueue_cluster_queue_resource_usage{cluster_queue=team, resource=cpu} | 0.5 |

  @id.metrics.cohort @needs.cohorts @needs.fair-sharing
  Scenario: Quotas, shares and preemptions are reported for each queue of a cohort
    Given these queues:
      | name  | cpu | cohort | borrowing limit | lending limit | reclaim |
      | owner | 2   | all    |                 | 2             | Any     |
      | guest | 0   | all    | 1               |               |         |
    And these Jobs run in "guest":
      | name     |
      | borrower |
    Then the metrics show:
      | kueue_cluster_queue_nominal_quota{cohort=all, cluster_queue=owner, flavor=default, resource=cpu} | 2   |
      | kueue_cluster_queue_lending_limit{cluster_queue=owner}                                           | 2   |
      | kueue_cluster_queue_borrowing_limit{cluster_queue=guest}                                         | 1   |
      | kueue_cluster_queue_weighted_share{cluster_queue=guest}                                          | 500 |
    When Job "train" is submitted to "owner" with 2 cpu
    Then Job "train" runs 1 pod
    And the metrics show:
      | kueue_evicted_workloads_total{cluster_queue=guest, reason=Preempted}                        | 1 |
      | kueue_preempted_workloads_total{preempting_cluster_queue=owner, reason=InCohortReclamation} | 1 |

  @id.metrics.access
  Scenario: Only those who may read the metrics get them
    Given a queue "team" with 1 cpu
    Then the metrics show:
      | kueue_cluster_queue_status{cluster_queue=team, status=active} | 1 |
    And the metrics are refused without the right to read them

  @id.metrics.tls @needs.tls-settings
  Scenario Outline: The oldest version of TLS can be set
    Given the implementation is configured with:
      """
      tls: {minVersion: <version>}
      """
    Then a client that has only TLS 1.2 <result> the metrics

    Examples:
      | version      | result       |
      | VersionTLS12 | gets         |
      | VersionTLS13 | does not get |
