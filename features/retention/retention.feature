@needs.retention
Feature: Deleting what has ended
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/1618-optional-gc-of-workloads

  Background:
    Given the implementation is configured with:
      """
      objectRetentionPolicies:
        workloads:
          afterFinished: 2s
          afterDeactivatedByKueue: 2s
      """
    And a queue "team" with 2 cpu

  @id.retention.finished
  Scenario: A finished Workload is deleted, and its Job and a running Workload stay
    Given these Jobs run in "team":
      | name    |
      | done    |
      | running |
    When Job "done" succeeds
    Then the Workload of "done" has had the condition Finished=True/Succeeded
    And the Workload of "done" does not exist
    And Job "done" has the condition Complete=True
    And Job "running" is undisturbed

  @id.retention.deactivated
  Scenario: A Job is deleted if Kueue deactivated it, but not if its user did
    Given these Jobs run in "team":
      | name   |
      | paused |
    When the Workload of "paused" is deactivated
    And this is created:
      """
      kind: Job
      metadata:
        name: overdue
        labels:
          kueue.x-k8s.io/queue-name: team
          kueue.x-k8s.io/max-exec-time-seconds: "1"
      spec:
        template:
          spec:
            restartPolicy: Never
            containers:
              - {name: main, image: pause, resources: {requests: {cpu: 1}}}
      """
    Then the Workload of "overdue" has had the condition Evicted=True/DeactivatedDueToMaximumExecutionTimeExceeded
    And Job "overdue" does not exist
    And Job "paused" has:
      | spec.suspend | true |

  @id.retention.orphaned
  Scenario: A finished Workload whose Job left it behind is deleted too
    Given these Jobs run in "team":
      | name  |
      | train |
    When Job "train" is deleted, leaving its dependents
    Then the Workload of "train" has had the condition Finished=True/OwnerNotFound
    And the Workload of "train" does not exist
