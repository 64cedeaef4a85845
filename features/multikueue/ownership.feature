@needs.multikueue @kubernetes.min.1.32
Feature: A manager removes only its own objects from a worker
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/693-multikueue

  Background:
    Given the workers "east, west"
    And a MultiKueue check "fleet" over "east, west"

  @id.multikueue.namesake
  Scenario: A worker's own Job of the same name survives when that worker loses the race
    Given these queues:
      | name | cpu | checks |
      | team | 1   | fleet  |
    And these queues on worker "east":
      | name | cpu | stop policy |
      | team | 1   | Hold        |
    And a queue "team" with 0 cpu on worker "west"
    And these Jobs run on worker "west":
      | name  |
      | train |
    When Job "train" is submitted to "team"
    Then from now on, Job "train" is undisturbed on worker "west"
    And the Workload of "train" on worker "east" has:
      | spec.queueName | team |
    And the Workload of "train" on worker "west" has:
      | spec.queueName | team |
    When ClusterQueue "team" on worker "east" is changed:
      | spec.stopPolicy | None |
    Then Job "train" runs 1 pod on worker "east"
    And the Workload of "train" on worker "west" does not exist

  @id.multikueue.garbage
  Scenario: A copy without an original is collected, unless another manager made it
    Given the implementation is configured with:
      """
      multiKueue: {workerLostTimeout: 15s, gcInterval: 2s}
      """
    When this is created on worker "east":
      """
      kind: Workload
      metadata: {name: theirs, labels: {kueue.x-k8s.io/multikueue-origin: another-manager}}
      spec: {podSets: [{template: {spec: {containers: [{name: main, image: none}]}}}]}
      ---
      kind: Workload
      metadata: {name: ours, labels: {kueue.x-k8s.io/multikueue-origin: multikueue}}
      spec: {podSets: [{template: {spec: {containers: [{name: main, image: none}]}}}]}
      """
    Then Workload "ours" on worker "east" does not exist
    And Workload "theirs" on worker "east" has:
      | metadata.deletionTimestamp | (absent) |

  @id.multikueue.namesake-outlives-job
  Scenario: A worker's own Job of the same name survives when the manager's Job is deleted
    Given these queues:
      | name | cpu | checks |
      | team | 1   | fleet  |
    And a queue "team" with 0 cpu on worker "west"
    And these Jobs run on worker "west":
      | name  |
      | train |
    When Job "train" is submitted to "team"
    Then from now on, Job "train" is undisturbed on worker "west"
    And the Workload of "train" on worker "west" has:
      | spec.queueName | team |
    When Job "train" is deleted
    Then for 1 second, the Workload of "train" on worker "west" does not exist
