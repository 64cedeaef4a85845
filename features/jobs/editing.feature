@core
Feature: Editing a queued Job
  A Job never runs with more than its Workload was admitted for.
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/jobs/

  Background:
    Given a queue "team" with 3 cpu

  @id.editing.waiting-resized
  Scenario: A waiting Job that is made smaller keeps its Workload, and starts once it fits
    When these Jobs are submitted to "team":
      | name  | pods |
      | train | 4    |
    Then Job "train" waits
    When Job "train" is changed:
      | spec.parallelism | 2 |
    Then Job "train" runs 2 pods
    And the Workload of "train" has:
      | spec.podSets[main].count | 2       |
      | metadata.generation      | (not) 1 |
    And Job "train" has an event "UpdatedWorkload"

  @id.editing.waiting-moved
  Scenario: A waiting Job can move to another queue
    Given a queue "large" with 4 cpu
    When Job "train" is submitted to "team" with 4 cpu
    Then LocalQueue "team" has:
      | status.pendingWorkloads | 1 |
    When Job "train" is changed:
      | metadata.labels[kueue.x-k8s.io/queue-name] | large |
    Then Job "train" runs 1 pod
    And the Workload of "train" has:
      | spec.queueName                | large |
      | status.admission.clusterQueue | large |
    And LocalQueue "team" has:
      | status.pendingWorkloads | 0 |

  @id.editing.running-resized
  Scenario: A running Job that is resized is stopped and admitted anew
    Given these Jobs run in "team":
      | name  | pods | completions |
      | train | 2    | 9           |
    When Job "train" is changed:
      | spec.parallelism | 3 |
    Then the Workload of "train" is replaced
    And Job "train" has had:
      | spec.suspend | true |
    And Job "train" runs 3 pods
    And queue "team" has 3 cpu reserved
    And Job "train" has an event "DeletedWorkload"

  @id.editing.running-outgrows-quota
  Scenario: A running Job cannot grow past the quota
    Given these Jobs run in "team":
      | name  | pods | completions |
      | train | 2    | 9           |
    When Job "train" is changed:
      | spec.parallelism | 4 |
    Then the Workload of "train" is replaced
    And Job "train" waits
    And queue "team" has 0 cpu reserved

  @id.editing.running-annotated
  Scenario: An edit that leaves the pods as they are does not stop a Job
    Given these Jobs run in "team":
      | name  |
      | train |
    When Job "train" is changed:
      | metadata.annotations[note] | reviewed |
      | spec.activeDeadlineSeconds | 3600     |
    Then Job "train" is undisturbed

  @id.editing.repeated-variable
  Scenario Outline: A Job that sets a variable twice, as Kubernetes allows, starts and can be stopped
    When this is created:
      """
      kind: Job
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        template:
          spec:
            restartPolicy: Never
            initContainers: [{name: first, image: none, env: <init>}]
            containers: [{name: main, image: none, env: <main>, resources: {requests: {cpu: 1}}}]
      """
    Then Job "train" runs 1 pod
    When the Workload of "train" is deactivated
    Then Job "train" waits

    Examples:
      | case           | init                                       | main                                       |
      | container      | []                                         | [{name: A, value: x}, {name: A, value: z}] |
      | init container | [{name: A, value: x}, {name: A, value: z}] | []                                         |

  @id.editing.queue-name-removed @provisional
  Scenario: A waiting Job that stops naming a queue gets none of its quota
    Given these Jobs run in "team":
      | name  | cpu |
      | first | 3   |
    And Job "second" is submitted to "team"
    Then Job "second" waits
    When Job "second" is changed:
      | metadata.labels[kueue.x-k8s.io/queue-name] | (absent) |
    And Job "first" succeeds
    Then the queues settle

  @id.editing.preempted-moved @provisional
  Scenario: A preempted Job can move to another queue
    Given these queues:
      | name  | cpu | preemption    |
      | busy  | 1   | LowerPriority |
      | spare | 1   |               |
    And these Jobs run in "busy":
      | name | priority |
      | low  | 1        |
    When these Jobs run in "busy":
      | name | priority |
      | high | 2        |
    Then Job "low" waits
    When Job "low" is changed:
      | metadata.labels[kueue.x-k8s.io/queue-name] | spare |
    Then the Workload of "low" has:
      | status.admission.clusterQueue | spare |
    And Job "low" runs 1 pod
