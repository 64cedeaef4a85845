@core
Feature: Finding the Workload that covers an owned Job
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/369-job-interface

  Background:
    Given a queue "team" with 1 cpu

  @id.children.of-prebuilt
  Scenario: The child of a Job that waits for its prebuilt Workload is suspended
    Given these Jobs are submitted to "team":
      | name   | metadata.labels[kueue.x-k8s.io/prebuilt-workload-name] |
      | parent | not-there-yet                                          |
    When these Jobs are submitted to "team":
      | name  | owner  |
      | child | parent |
    Then Job "child" has:
      | spec.suspend | true |
    And the Workload of "child" does not exist

  @id.children.grandchild
  Scenario: The grandchild of an admitted Job runs
    Given these Jobs run in "team":
      | name   |
      | parent |
    And these Jobs are submitted to "team":
      | name  | owner  |
      | child | parent |
    When these Jobs are submitted to "team":
      | name       | owner |
      | grandchild | child |
    Then for 3 seconds, Job "grandchild" has:
      | spec.suspend  | false |
      | status.active | 1     |

  @id.children.wrong-uid
  Scenario: A Job whose owner only has the name of an admitted Job is queued on its own
    Given these Jobs run in "team":
      | name   |
      | parent |
    # The garbage collector cannot look up the second owner's kind, so it leaves the Job alone.
    When this is created:
      """
      kind: Job
      metadata:
        name: stray
        labels: {kueue.x-k8s.io/queue-name: team}
        ownerReferences:
          - {apiVersion: batch/v1, kind: Job, name: parent, uid: 00000000-0000-4000-8000-000000000001, controller: true}
          - {apiVersion: example.com/v1, kind: Keeper, name: keeper, uid: 00000000-0000-4000-8000-000000000002}
      spec:
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
      """
    Then Job "stray" waits
    And the Workload of "stray" is pending
