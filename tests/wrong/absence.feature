Feature: Claims that are true only until somebody has looked

  Background:
    Given a queue "team" with 60 cpu

  @id.wrong.absent-soon
  Scenario: A Job that fits is said to have no admission
    When Job "train" is submitted to "team"
    Then within 3 seconds, the Workload of "train" has:
      | status.admission | (absent) |

  @id.wrong.has-had-nothing
  Scenario: The same in the past tense, of a field that is always there in the end
    When Job "train" is submitted to "team"
    Then within 3 seconds, the Workload of "train" has had:
      | status.conditions | (count) 0 |

  @id.wrong.has-had-nothing-long-ago
  Scenario: The same once that field has been written
    When Job "train" is submitted to "team"
    Then Job "train" runs 1 pod
    And within 3 seconds, the Workload of "train" has had:
      | status.conditions | (count) 0 |

  @id.wrong.zero-reserved
  Scenario: A queue that has not counted its Job yet
    When these Jobs run in "team":
      | name  |
      | train |
    Then within 3 seconds, queue "team" has 0 cpu reserved

  @id.wrong.zero-counted
  Scenario: The same as a field
    When these Jobs run in "team":
      | name  |
      | train |
    Then within 3 seconds, LocalQueue "team" has:
      | status.admittedWorkloads | 0 (or) (absent) |

  @id.wrong.zero-metric
  Scenario: The same as a metric
    When Job "train" is submitted to "team"
    Then within 3 seconds, the metrics show:
      | kueue_admitted_active_workloads{cluster_queue=team} | 0 (or) (absent) |

  @id.wrong.no-pods-yet
  Scenario: A Job whose pods are about to be made
    When Job "train" is submitted to "team"
    Then within 3 seconds, Job "train" has:
      | status.active | (absent) |

  @id.wrong.every-pod-so-far
  Scenario: True of the pods that are made first
    When these Jobs are submitted to "team":
      | name  | pods | mode    |
      | train | 40   | Indexed |
    Then within 3 seconds, every pod of "train" has:
      | metadata.annotations[batch.kubernetes.io/job-completion-index] | (not) 39 |
