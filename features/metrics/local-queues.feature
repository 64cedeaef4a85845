@needs.metrics @needs.local-queue-metrics
Feature: Metrics of LocalQueues, cohorts and pods
  Promised by https://kueue.sigs.k8s.io/docs/reference/metrics/

  @id.metrics.local-queue
  Scenario: A LocalQueue has the gauges, counters and histograms of a ClusterQueue
    Given these queues:
      | name    | cpu | preemption    |
      | counted | 2   | LowerPriority |
    And these Jobs run in "counted":
      | name    | cpu | priority |
      | routine | 2   | 1        |
    When these Jobs run in "counted":
      | name   | priority |
      | urgent | 100      |
      | brief  | 100      |
    And Job "brief" succeeds
    Then the metrics show:
      | kueue_local_queue_pending_workloads{name=counted}                                     | 1 |
      | kueue_local_queue_reserving_active_workloads{name=counted}                            | 1 |
      | kueue_local_queue_admitted_active_workloads{name=counted}                             | 1 |
      | kueue_local_queue_finished_workloads{name=counted}                                    | 1 |
      | kueue_local_queue_status{name=counted, active=True}                                   | 1 |
      | kueue_local_queue_status{name=counted, active=False}                                  | 0 |
      | kueue_local_queue_resource_reservation{name=counted, flavor=default, resource=cpu}    | 1 |
      | kueue_local_queue_resource_usage{name=counted, flavor=default, resource=cpu}          | 1 |
      | kueue_local_queue_quota_reserved_workloads_total{name=counted}                        | 3 |
      | kueue_local_queue_admitted_workloads_total{name=counted, priority_class=priority-100} | 2 |
      | kueue_local_queue_finished_workloads_total{name=counted}                              | 1 |
      | kueue_local_queue_evicted_workloads_total{name=counted, reason=Preempted}             | 1 |
      | kueue_local_queue_quota_reserved_wait_time_seconds_count{name=counted}                | 3 |
      | kueue_local_queue_admission_wait_time_seconds_count{name=counted}                     | 3 |
      | kueue_finished_workloads{cluster_queue=counted}                                       | 1 |
      | kueue_finished_workloads_total{cluster_queue=counted}                                 | 1 |

  @id.metrics.local-queue-deleted
  Scenario: A LocalQueue's series go with it
    Given a queue "passing" with 1 cpu
    And these Jobs run in "passing":
      | name  |
      | train |
    Then the metrics show:
      | kueue_local_queue_admitted_workloads_total{name=passing} | 1 |
    When Job "train" is deleted
    Then queue "passing" has 0 cpu reserved
    When LocalQueue "passing" is deleted
    Then the metrics show:
      | kueue_local_queue_admitted_workloads_total{name=passing} | (absent) |
      | kueue_local_queue_status{name=passing}                   | (absent) |

  @id.metrics.local-queue-selector
  Scenario: A selector limits the LocalQueues that have series
    Given the implementation is configured with:
      """
      metrics:
        localQueueMetrics: {enable: true, localQueueSelector: {matchLabels: {metered: "yes"}}}
      """
    And a queue "team" with 2 cpu
    And this is created:
      """
      kind: LocalQueue
      metadata: {name: chosen, labels: {metered: "yes"}}
      spec: {clusterQueue: team}
      """
    When these Jobs run:
      | name   | queue  |
      | seen   | chosen |
      | unseen | team   |
    Then the metrics show:
      | kueue_local_queue_admitted_workloads_total{name=chosen} | 1        |
      | kueue_local_queue_admitted_workloads_total{name=team}   | (absent) |

  @id.metrics.cohorts @needs.cohorts @needs.cohort-trees
  Scenario: Each cohort sums up its subtree, and has its place in the tree
    Given these cohorts:
      | name | parent | cpu |
      | top  |        | 1   |
      | left | top    |     |
    And these queues:
      | name | cpu | cohort |
      | team | 2   | left   |
    When these Jobs run in "team":
      | name  | cpu |
      | train | 3   |
    Then the metrics show:
      | kueue_cohort_info{cohort=left, parent_cohort=top, root_cohort=top}                | 1 |
      | kueue_cluster_queue_info{cluster_queue=team, parent_cohort=left, root_cohort=top} | 1 |
      | kueue_cohort_subtree_quota{cohort=left, resource=cpu}                             | 2 |
      | kueue_cohort_subtree_quota{cohort=top, resource=cpu}                              | 3 |
      | kueue_cohort_subtree_resource_reservations{cohort=top, resource=cpu}              | 3 |
      | kueue_cohort_subtree_admitted_active_workloads{cohort=top}                        | 1 |
      | kueue_cohort_subtree_admitted_workloads_total{cohort=top}                         | 1 |

  @id.metrics.slices @needs.elastic-jobs @kubernetes.min.1.28
  Scenario: Replaced slices, removed gates and created Workloads are counted
    Given a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name  | pods | completions | elastic |
      | train | 1    | 20          | yes     |
    When Job "train" is changed:
      | spec.parallelism | 2 |
    Then Job "train" runs 2 pods
    And the metrics show:
      | kueue_replaced_workload_slices_total{cluster_queue=team}            | 1            |
      | kueue_pod_scheduling_gate_removal_seconds_count{cluster_queue=team} | 2            |
      | kueue_workload_creation_latency_seconds_count{job_kind=Job}         | (at least) 1 |

  @id.metrics.local-queue-waits @needs.admission-checks @needs.pods-ready
  Scenario: A LocalQueue measures the waits for checks and for ready pods
    Given the implementation is configured with:
      """
      waitForPodsReady: {timeout: 10m, blockAdmission: false}
      """
    And an external check "budget"
    And these queues:
      | name  | cpu | checks |
      | timed | 1   | budget |
    When Job "train" is submitted to "timed"
    Then queue "timed" has 1 cpu reserved
    When check "budget" of "train" is set to Ready
    Then the Workload of "train" has the condition PodsReady=True
    And the metrics show:
      | kueue_local_queue_admission_checks_wait_time_seconds_count{name=timed}     | 1 |
      | kueue_local_queue_ready_wait_time_seconds_count{name=timed}                | 1 |
      | kueue_local_queue_admitted_until_ready_wait_time_seconds_count{name=timed} | 1 |

  @id.metrics.local-queue-usage @needs.admission-fair-sharing
  Scenario: A LocalQueue shows the usage by which it is ordered, with the weights of its resources
    Given the implementation is configured with:
      """
      admissionFairSharing: {usageHalfLifeTime: 1s, usageSamplingInterval: 1s, resourceWeights: {cpu: 10}}
      """
    And these queues:
      | name | cpu | spec.admissionScope.admissionMode |
      | team | 4   | UsageBasedAdmissionFairSharing    |
    When these Jobs run in "team":
      | name  | cpu |
      | train | 4   |
    Then the metrics show:
      | kueue_local_queue_admission_fair_sharing_usage{name=team, cluster_queue=team} | (at least) 35 |
    When Job "train" succeeds
    Then the metrics show:
      | kueue_local_queue_admission_fair_sharing_usage{name=team, cluster_queue=team} | (at most) 5 |

  @id.metrics.cohort-share @needs.cohorts @needs.cohort-trees @needs.fair-sharing
  Scenario: A cohort's share is what its subtree borrows of its parent's quota
    Given the implementation is configured with:
      """
      fairSharing:
        preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]
      """
    And these cohorts:
      | name  | parent | cpu |
      | top   |        | 2   |
      | left  | top    |     |
      | right | top    |     |
    And these queues:
      | name | cpu | cohort |
      | team | 2   | left   |
    When these Jobs run in "team":
      | name  | cpu |
      | train | 3   |
    Then the metrics show:
      | kueue_cohort_weighted_share{cohort=left}  | 250 |
      | kueue_cohort_weighted_share{cohort=right} | 0   |
