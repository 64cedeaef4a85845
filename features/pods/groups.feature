@needs.plain-pods @kubernetes.min.1.27
Feature: Groups of pods
  Pods with the same kueue.x-k8s.io/pod-group-name share a Workload of that name, and start together.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/976-plain-pods

  Background:
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job, pod, deployment]
      """
    And these queues:
      | name | cpu | preemption    |
      | team | 4   | LowerPriority |

  @id.pod-groups.complete
  Scenario: A group gets its Workload once all of its pods are there, with a pod set for each shape
    When these pods are submitted to "team":
      | name     | group | group size | cpu |
      | driver   | train | 3          | 2   |
      | worker-1 | train | 3          | 1   |
    Then Pod "driver" has an event "ErrWorkloadCompose"
    And Workload "train" does not exist
    And the pods "driver, worker-1" wait
    When these pods are submitted to "team":
      | name     | group | group size | cpu |
      | worker-2 | train | 3          | 1   |
    Then the pods "driver, worker-1, worker-2" run
    And Workload "train" has:
      | metadata.annotations[kueue.x-k8s.io/is-group-workload] | true                  |
      | metadata.ownerReferences                               | (count) 3             |
      | metadata.ownerReferences[driver].kind                  | Pod                   |
      | metadata.ownerReferences[driver].controller            | (absent)              |
      | spec.podSets                                           | (count) 2             |
      | spec.podSets[0].name                                   | (matches) [0-9a-f]{8} |
    And queue "team" has 4 cpu reserved

  @id.pod-groups.all-or-nothing
  Scenario: No pod of a group starts unless all fit
    When these pods are submitted to "team":
      | name | group | group size | cpu |
      | a    | train | 2          | 2   |
      | b    | train | 2          | 3   |
    Then Workload "train" is pending
    And all along, the pods "a, b" wait

  @id.pod-groups.fast-admission
  Scenario: With fast admission the first pod reserves quota for all
    When these pods are submitted to "team":
      | name | group | group size | metadata.annotations[kueue.x-k8s.io/pod-group-fast-admission] |
      | a    | train | 3          | true                                                          |
    Then the pod "a" runs
    And queue "team" has 3 cpu reserved

  @id.pod-groups.fast-admission-off
  Scenario: A group that sets fast admission to false waits for all of its pods
    When these pods are submitted to "team":
      | name | group | group size | metadata.annotations[kueue.x-k8s.io/pod-group-fast-admission] |
      | a    | train | 2          | false                                                         |
    Then for 2 seconds, the pod "a" waits
    When these pods are submitted to "team":
      | name | group | group size | metadata.annotations[kueue.x-k8s.io/pod-group-fast-admission] |
      | b    | train | 2          | false                                                         |
    Then the pods "a, b" run

  @id.pod-groups.invalid
  Scenario: A pod is refused unless it has both a group and a size above zero
    Then this is refused, naming "pod-group-total-count":
      """
      kind: Pod
      metadata:
        name: no-size
        labels: {kueue.x-k8s.io/queue-name: team, kueue.x-k8s.io/pod-group-name: train}
      spec: {containers: [{name: main, image: none}]}
      ---
      kind: Pod
      metadata:
        name: no-group
        labels: {kueue.x-k8s.io/queue-name: team}
        annotations: {kueue.x-k8s.io/pod-group-total-count: "2"}
      spec: {containers: [{name: main, image: none}]}
      ---
      kind: Pod
      metadata:
        name: empty
        labels: {kueue.x-k8s.io/queue-name: team, kueue.x-k8s.io/pod-group-name: train}
        annotations: {kueue.x-k8s.io/pod-group-total-count: "0"}
      spec: {containers: [{name: main, image: none}]}
      """

  Rule: A group that runs

    Background:
      Given these pods are submitted to "team":
        | name | group | group size | cpu | priority |
        | a    | train | 2          | 2   | 1        |
        | b    | train | 2          | 2   | 1        |
      Then the pods "a, b" run

    @id.pod-groups.succeeds
    Scenario: Each pod that succeeds frees its quota, and the last finishes the Workload
      When the pod "a" succeeds
      Then queue "team" has 2 cpu reserved
      And Workload "train" lacks the condition Finished=True
      When the pod "b" succeeds
      Then Workload "train" has the condition Finished=True/Succeeded
      And Pod "a" has:
        | metadata.finalizers | (absent) |
      And Pod "b" has:
        | metadata.finalizers | (absent) |

    @id.pod-groups.replacement
    Scenario: The place of a failed pod is kept for its replacement
      Then queue "team" has 4 cpu reserved
      When the pod "a" fails
      Then Workload "train" has the condition WaitingForReplacementPods=True/PodsFailed
      And all along, queue "team" has 4 cpu reserved
      And all along, Pod "a" has:
        | metadata.finalizers[kueue.x-k8s.io/managed] | (present) |
      When these pods are submitted to "team":
        | name    | group | group size | cpu | priority |
        | a-again | train | 2          | 2   | 1        |
      Then the pods "a-again, b" run
      And Workload "train" has the condition WaitingForReplacementPods=False/PodsReady
      And Pod "a" has:
        | metadata.finalizers | (absent) |

    @id.pod-groups.unretriable
    Scenario: A group that gives up retries finishes when its last pod has ended
      When Pod "a" is changed:
        | metadata.annotations[kueue.x-k8s.io/retriable-in-group] | false |
      And the pod "a" fails
      Then Workload "train" has the condition WaitingForReplacementPods=True
      And Workload "train" lacks the condition Finished=True
      When the pod "b" succeeds
      Then Workload "train" has the condition Finished=True
      And queue "team" has 0 cpu reserved

    @id.pod-groups.excess
    Scenario: A pod that joins a full group is deleted
      When these pods are submitted to "team":
        | name  | group | group size | cpu | priority |
        | extra | train | 2          | 2   | 1        |
      Then Pod "extra" does not exist
      And all along, the pods "a, b" run

    @id.pod-groups.preempted
    Scenario: A preempted group loses its pods, and their replacements wait for quota
      When these Jobs run in "team":
        | name   | priority |
        | urgent | 100      |
      Then Pod "a" has had the condition TerminationTarget=True/WorkloadEvictedDueToPreempted
      And Workload "train" has the condition WaitingForReplacementPods=True/Preempted
      And Pod "a" has:
        | status.phase | Failed |
      And Pod "b" has:
        | status.phase | Failed |
      When these pods are submitted to "team":
        | name    | group | group size | cpu | priority |
        | a-again | train | 2          | 2   | 1        |
        | b-again | train | 2          | 2   | 1        |
      Then Pod "a" does not exist
      And Pod "b" does not exist
      And the pods "a-again, b-again" wait
      When Job "urgent" succeeds
      Then the pods "a-again, b-again" run

    @id.pod-groups.empty-takes-no-quota
    Scenario: A preempted group takes no quota and preempts nothing until its pods are replaced
      When these Jobs run in "team":
        | name   | priority |
        | urgent | 100      |
      Then Workload "train" has the condition WaitingForReplacementPods=True
      And Workload "train" has the condition QuotaReserved=False
      When these Jobs run in "team":
        | name  | priority |
        | small | 0        |
      And Job "urgent" succeeds
      Then the Workload of "urgent" has the condition Finished=True
      And queue "team" has 1 cpu reserved
      And Job "small" runs 1 pod
      And all along, Workload "train" has the condition QuotaReserved=False

    @id.pod-groups.workload-deleted
    Scenario: Deleting the Workload deletes the group's pods, ended ones too
      When the pod "a" fails
      And Workload "train" is deleted
      Then Pod "b" has had the condition TerminationTarget=True/WorkloadDeleted
      And Pod "a" does not exist
      And Pod "b" does not exist
      And Workload "train" does not exist
