Feature: What every kind of job is promised
  A job has one Workload, with a pod set for each of its roles. Its operator makes the pods.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/369-job-interface

  @id.job-kinds.gang @each-job-kind
  Scenario: All roles are admitted together, or none is
    Given a queue "team" with 2 cpu
    When these jobs of the kind "<kind>" are submitted to "team":
      | name  | pods |
      | train | 3    |
    Then the Workload of "train" is pending
    And the job "train" waits
    When ClusterQueue "team" is changed:
      | spec.resourceGroups[0].flavors[0].resources[cpu].nominalQuota | 3 |
    Then the job "train" runs 3 pods
    And queue "team" has 3 cpu reserved

  @id.job-kinds.roles @each-job-kind.with-roles
  Scenario: Each role is charged and placed by its own pod set
    Given these flavors:
      | name  | node labels | taints               | tolerations          |
      | small | pool=small  |                      |                      |
      | large | pool=large  | large=yes:NoSchedule | large=yes:NoSchedule |
    And these queues:
      | name | flavor | cpu |
      | team | small  | 1   |
      | team | large  | 2   |
    When these jobs of the kind "<kind>" are submitted to "team":
      | name  | pods |
      | train | 3    |
    Then the job "train" runs 3 pods
    And ClusterQueue "team" has:
      | status.flavorsUsage[small].resources[cpu].total | 1 |
      | status.flavorsUsage[large].resources[cpu].total | 2 |
    And some pod of "train" has:
      | spec.nodeSelector[pool] | small    |
      | spec.tolerations[large] | (absent) |
    And some pod of "train" has:
      | spec.nodeSelector[pool]       | large |
      | spec.tolerations[large].value | yes   |

  @id.job-kinds.children @each-job-kind @needs.default-local-queue
  Scenario: It gets the default queue, and what it owns is not charged again
    Given a queue "default" with 20 cpu
    When these jobs of the kind "<kind>" are submitted:
      | name  | pods |
      | train | 3    |
    Then the job "train" runs 3 pods
    And for 1 second, ClusterQueue "default" has:
      | status.admittedWorkloads | 1               |
      | status.pendingWorkloads  | 0 (or) (absent) |
    And queue "default" has 3 cpu reserved

  @id.job-kinds.preempted @each-job-kind
  Scenario: A preempted job stops, and later runs on another flavor
    Given these flavors:
      | name   | node labels |
      | first  | pool=first  |
      | second | pool=second |
    And these queues:
      | name | flavor | cpu | preemption    |
      | team | first  | 2   | LowerPriority |
      | team | second | 0   |               |
    When these jobs of the kind "<kind>" are submitted to "team":
      | name  | priority |
      | train | 1        |
    Then the job "train" runs 2 pods
    When these Jobs run in "team":
      | name   | priority | cpu |
      | urgent | 2        | 2   |
    Then the Workload of "train" has had the condition Evicted=True/Preempted
    And the job "train" waits
    And the queues settle
    When ClusterQueue "team" is changed:
      | spec.resourceGroups[0].flavors[second].resources[cpu].nominalQuota | 2 |
    Then the job "train" runs 2 pods
    And every pod of "train" has:
      | spec.nodeSelector[pool] | second |

  @id.job-kinds.slow-to-stop @each-job-kind.with-suspend
  Scenario: A preempted job keeps its quota until its operator reports that it has stopped
    Given these queues:
      | name | cpu | preemption    |
      | team | 2   | LowerPriority |
    When these jobs of the kind "<kind>" are submitted to "team":
      | name  | priority |
      | train | 1        |
    Then the job "train" runs 2 pods
    And the queues settle
    When every pod of "train" is changed:
      | metadata.finalizers | [example.com/slow] |
    And these Jobs are submitted to "team":
      | name   | priority | cpu |
      | urgent | 2        | 2   |
    Then the Workload of "train" has the condition Evicted=True/Preempted
    And for 1 second, the Workload of "urgent" lacks the condition QuotaReserved=True
    When the pods that are terminating are let go
    Then Job "urgent" runs 1 pod

  @id.job-kinds.succeeded @each-job-kind.with-end
  Scenario: A job that succeeds frees its quota
    Given a queue "team" with 2 cpu
    When these jobs of the kind "<kind>" are submitted to "team":
      | name  |
      | train |
    Then the job "train" runs 2 pods
    When the job "train" succeeds
    Then the Workload of "train" has the condition Finished=True/Succeeded
    And queue "team" has 0 cpu reserved

  @id.job-kinds.failed @each-job-kind.with-end
  Scenario: A job that fails frees its quota
    Given a queue "team" with 2 cpu
    When these jobs of the kind "<kind>" are submitted to "team":
      | name  |
      | train |
    Then the job "train" runs 2 pods
    When the job "train" fails
    Then the Workload of "train" has the condition Finished=True/Failed
    And queue "team" has 0 cpu reserved

  @id.job-kinds.deleted @each-job-kind
  Scenario: A job holds its quota until it is deleted
    Given a queue "team" with 2 cpu
    When these jobs of the kind "<kind>" are submitted to "team":
      | name  |
      | train |
    Then the job "train" runs 2 pods
    And queue "team" has 2 cpu reserved
    And all along, the Workload of "train" lacks the condition Finished=True
    When <kind> "train" is deleted
    Then the Workload of "train" does not exist
    And queue "team" has 0 cpu reserved

  @id.job-kinds.queue-fixed @each-job-kind
  Scenario: A running job cannot change its queue
    Given a queue "team" with 2 cpu
    And a queue "other" with 2 cpu
    When these jobs of the kind "<kind>" are submitted to "team":
      | name  |
      | train |
    Then the job "train" runs 2 pods
    And the queues settle
    And changing <kind> "train" is refused, naming "queue-name":
      | metadata.labels[kueue.x-k8s.io/queue-name] | other |

  @id.job-kinds.pods-ready @each-job-kind @needs.pods-ready
  Scenario: Its Workload says whether its pods are ready
    Given the implementation is configured with:
      """
      waitForPodsReady: {timeout: 10m, blockAdmission: false}
      """
    And a queue "team" with 4 cpu
    When these jobs of the kind "<kind>" are submitted to "team":
      | name    | ready |
      | healthy | yes   |
      | stuck   | no    |
    Then the job "stuck" runs 2 pods
    And the Workload of "healthy" has the condition PodsReady=True
    And all along, the Workload of "stuck" lacks the condition PodsReady=True
