@needs.plain-pods @kubernetes.min.1.27
Feature: Plain pods
  A pod that names a queue waits behind a scheduling gate until its Workload is admitted.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/976-plain-pods

  Background:
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job, pod, deployment]
      """

  @id.pods.workload
  Scenario: A pod is gated, and gets a Workload of its own
    Given a queue "team" with 1 cpu
    When these pods are submitted to "team":
      | name  | cpu |
      | large | 2   |
    Then the Workload of "large" has:
      | metadata.name                                                        | (matches) pod-large-[0-9a-f]{5} |
      | metadata.ownerReferences[large].kind                                 | Pod                             |
      | metadata.ownerReferences[large].controller                           | true                            |
      | metadata.labels[kueue.x-k8s.io/job-uid]                              | (matches) [0-9a-f-]{36}         |
      | spec.queueName                                                       | team                            |
      | spec.podSets                                                         | (count) 1                       |
      | spec.podSets[main].count                                             | 1                               |
      | spec.podSets[main].template.spec.containers[main].resources.requests | {cpu: 2}                        |
    And the Workload of "large" is pending
    And Pod "large" has:
      | metadata.labels[kueue.x-k8s.io/managed]     | true      |
      | metadata.finalizers[kueue.x-k8s.io/managed] | (present) |
    And Pod "large" has an event "CreatedWorkload"
    And the pod "large" waits

  @id.pods.start
  Scenario: An admitted pod gains its flavor's node labels and tolerations, and keeps other gates
    Given these flavors:
      | name | node labels | tolerations          |
      | spot | pool=spot   | spot=true:NoSchedule |
    And these queues:
      | name | flavor | cpu |
      | team | spot   | 2   |
    When these pods are submitted to "team":
      | name  | spec.schedulingGates        |
      | plain |                             |
      | held  | [{name: example.com/later}] |
    Then the pod "plain" runs
    And Pod "plain" has:
      | spec.nodeSelector             | {pool: spot} |
      | spec.tolerations[spot].effect | NoSchedule   |
    And Pod "plain" has an event "Started"
    And Pod "held" has:
      | spec.schedulingGates | [{name: example.com/later}] |
    And queue "team" has 2 cpu reserved

  @id.pods.end
  Scenario Outline: A pod that ends finishes its Workload, loses its finalizer and makes room
    Given a queue "team" with 1 cpu
    And these pods are submitted to "team":
      | name  |
      | first |
    Then the pod "first" runs
    When these pods are submitted to "team":
      | name   |
      | second |
    Then the Workload of "second" is pending
    And the pod "second" waits
    When the pod "first" <ends>
    Then the pod "second" runs
    And the Workload of "first" has the condition Finished=True/<reason>
    And Pod "first" has:
      | metadata.finalizers | (absent) |

    Examples:
      | ends     | reason    |
      | succeeds | Succeeded |
      | fails    | Failed    |

  @id.pods.deleted
  Scenario: A deleted pod goes, whether it ran or waited, and so does its Workload
    Given a queue "team" with 1 cpu
    And these pods are submitted to "team":
      | name    | cpu |
      | running | 1   |
      | waiting | 2   |
    Then the pod "running" runs
    And Pod "waiting" has an event "CreatedWorkload"
    When Pod "running" is deleted
    And Pod "waiting" is deleted
    Then Pod "running" does not exist
    And Pod "waiting" does not exist
    And the Workload of "running" does not exist
    And the Workload of "waiting" does not exist
    And queue "team" has 0 cpu reserved

  @id.pods.preempted
  Scenario: A preempted pod is told why, and deleted
    Given these queues:
      | name | cpu | preemption    |
      | team | 1   | LowerPriority |
    And these pods are submitted to "team":
      | name | priority |
      | low  | 1        |
    Then the pod "low" runs
    When these pods are submitted to "team":
      | name | priority |
      | high | 100      |
    Then the pod "high" runs
    And Pod "low" has had the condition TerminationTarget=True/WorkloadEvictedDueToPreempted
    And Pod "low" does not exist

  @id.pods.preempted-for-good
  Scenario: A preempted pod takes no quota in another flavor while it is being deleted
    Given these flavors:
      | name  | node labels |
      | first | pool=first  |
      | spare | pool=spare  |
    And these queues:
      | name | flavor | cpu | preemption    |
      | team | first  | 1   | LowerPriority |
      | team | spare  | 1   |               |
    And these pods are submitted to "team":
      | name | priority | metadata.finalizers |
      | low  | 1        | [example.com/keep]  |
    Then the pod "low" runs
    When these Jobs are submitted to "team":
      | name | priority | node selector |
      | high | 100      | pool=first    |
    Then Job "high" runs 1 pod
    And all along, the Workload of "low" lacks the condition Evicted=False
    When Pod "low" is changed:
      | metadata.finalizers | (absent) |
    Then Pod "low" does not exist

  @needs.admission-checks @id.pods.preempted-while-gated
  Scenario: A pod that is preempted before it has started stays, and queues again
    Given an external check "budget"
    And these queues:
      | name | cpu | preemption    | checks |
      | team | 1   | LowerPriority | budget |
    And these pods are submitted to "team":
      | name | priority |
      | low  | 1        |
    Then the Workload of "low" has the condition QuotaReserved=True
    When these pods are submitted to "team":
      | name | priority |
      | high | 100      |
    Then the Workload of "high" has the condition QuotaReserved=True
    And the pod "low" waits
    When Pod "high" is deleted
    Then the Workload of "low" has the condition Evicted=False/QuotaReserved

  @id.pods.ungated-by-hand
  Scenario: A pod whose gate is removed by hand is deleted
    Given a queue "team" with 1 cpu
    And these pods are submitted to "team":
      | name  | cpu |
      | large | 2   |
    Then Pod "large" has an event "CreatedWorkload"
    When Pod "large" is changed:
      | spec.schedulingGates | (absent) |
    Then Pod "large" has had the condition TerminationTarget=True/NotAdmitted
    And Pod "large" does not exist

  @id.pods.queue-change
  Scenario: A pod may move to another queue until it has started
    Given a queue "small" with 1 cpu
    And a queue "large" with 2 cpu
    And these pods are submitted to "small":
      | name  | cpu |
      | train | 2   |
    Then the Workload of "train" is pending
    When Pod "train" is changed:
      | metadata.labels[kueue.x-k8s.io/queue-name] | large |
    Then the pod "train" runs
    And changing Pod "train" is refused, naming "immutable":
      | metadata.labels[kueue.x-k8s.io/queue-name] | small |

  @id.pods.unlabelled
  Scenario: A pod that names no queue is left alone
    Given a queue "team" with 1 cpu
    When these pods are submitted:
      | name |
      | free |
    Then the pod "free" runs
    And all along, Pod "free" has:
      | spec.schedulingGates                    | (absent) |
      | metadata.finalizers                     | (absent) |
      | metadata.labels[kueue.x-k8s.io/managed] | (absent) |
    And all along, the Workload of "free" does not exist

  @needs.default-local-queue @id.pods.of-a-job
  Scenario: The default queue takes a plain pod, but not the pods of a Job that is queued itself
    Given a queue "default" with 3 cpu
    When these pods are submitted:
      | name  |
      | plain |
    And these Jobs are submitted:
      | name     | spec.template.metadata.labels[kueue.x-k8s.io/queue-name] |
      | train    |                                                          |
      | labelled | default                                                  |
    Then the pod "plain" runs
    And Job "train" runs 1 pod
    And Job "labelled" runs 1 pod
    And all along, every pod of "train" has:
      | spec.schedulingGates | (absent) |
    And all along, every pod of "labelled" has:
      | spec.schedulingGates | (absent) |
    And for 1 second, LocalQueue "default" has:
      | status.admittedWorkloads | 3               |
      | status.pendingWorkloads  | 0 (or) (absent) |
