@core
Feature: Admitting Jobs
  A Job that names a queue is held until the queue has quota for all of its pods.
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/jobs/

  Background:
    Given a queue "team" with 2 cpu

  @id.admission.fits
  Scenario: A Job that fits its queue starts
    When these Jobs are submitted to "team":
      | name  | pods | cpu |
      | train | 2    | 1   |
    Then Job "train" runs 2 pods
    And the Workload of "train" has the condition Admitted=True/Admitted
    And queue "team" has 2 cpu reserved

  @id.admission.recorded
  Scenario: The Workload records what was reserved, and where
    When these Jobs are submitted to "team":
      | name  | pods | cpu  |
      | train | 3    | 500m |
    Then the Workload of "train" has:
      | status.conditions[QuotaReserved].status                | True           |
      | status.conditions[QuotaReserved].reason                | QuotaReserved  |
      | status.admission.clusterQueue                          | team           |
      | status.admission.podSetAssignments                     | (count) 1      |
      | status.admission.podSetAssignments[main].count         | 3              |
      | status.admission.podSetAssignments[main].flavors       | {cpu: default} |
      | status.admission.podSetAssignments[main].resourceUsage | {cpu: 1500m}   |

  @id.admission.all-or-nothing
  Scenario: A Job starts with all of its pods or not at all
    When these Jobs are submitted to "team":
      | name  | pods | cpu |
      | train | 3    | 1   |
    Then the Workload of "train" is pending
    And Job "train" waits
    And all along, Job "train" has:
      | spec.suspend | true |
    And all along, the Workload of "train" has:
      | status.admission | (absent) |
    And all along, the Workload of "train" lacks the condition Admitted=True

  @id.admission.pods-at-once
  Scenario Outline: A Job needs quota for the pods that it can run at once
    When these Jobs are submitted to "team":
      | name  | pods          | completions   | cpu |
      | train | <parallelism> | <completions> | 1   |
    Then Job "train" runs 2 pods
    And queue "team" has 2 cpu reserved

    Examples:
      | case              | parallelism | completions |
      | more completions  | 2           | 5           |
      | fewer completions | 5           | 2           |
      | no completions    | 2           | (absent)    |

  @id.admission.waits-for-quota
  Scenario: A Job waits until a running one has finished
    Given these Jobs run in "team":
      | name  | cpu |
      | first | 2   |
    When Job "second" is submitted to "team"
    Then Job "second" waits
    When Job "first" succeeds
    Then Job "second" runs 1 pod

  @id.admission.burst
  Scenario: Jobs that arrive together get no more than the quota
    When these Jobs are submitted to "team":
      | name |
      | a    |
      | b    |
      | c    |
      | d    |
      | e    |
    Then for 1 second, ClusterQueue "team" has:
      | status.admittedWorkloads | 2 |
      | status.pendingWorkloads  | 3 |

  @id.admission.unsuspended-by-hand
  Scenario: A Job that is unsuspended by hand is suspended again
    When Job "eager" is submitted to "team" with 3 cpu
    Then Job "eager" has an event "CreatedWorkload"
    When Job "eager" is changed:
      | spec.suspend | false |
    Then for 1 second, Job "eager" has:
      | spec.suspend | true |
    And all along, the Workload of "eager" lacks the condition QuotaReserved=True

  @id.admission.submitted-suspended
  Scenario: A Job that is submitted suspended starts like any other
    When these Jobs are submitted to "team":
      | name  | spec.suspend |
      | train | true         |
    Then Job "train" runs 1 pod
