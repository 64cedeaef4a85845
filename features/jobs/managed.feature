Feature: Which Jobs are managed
  By default, only those with the label kueue.x-k8s.io/queue-name.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/3589-manage-jobs-selectively

  @core @id.managed.unlabelled
  Scenario: A Job that names no queue is left alone
    Given a queue "team" with 1 cpu
    When these Jobs are submitted:
      | name | pods |
      | free | 2    |
    Then Job "free" runs 2 pods
    And all along, Job "free" has:
      | spec.suspend | false |
    And all along, the Workload of "free" does not exist

  @core @id.managed.unlabelled-suspended
  Scenario: A suspended Job that names no queue is not started
    Given a queue "team" with 1 cpu
    When these Jobs are submitted:
      | name   | spec.suspend |
      | paused | true         |
    Then all along, Job "paused" has:
      | spec.suspend | true |
    And all along, the Workload of "paused" does not exist

  @needs.default-local-queue @id.managed.default-queue
  Scenario: A LocalQueue called default takes the Jobs that name no queue
    Given a queue "default" with 1 cpu
    And a queue "team" with 1 cpu
    When these Jobs are submitted:
      | name    | queue |
      | unnamed |       |
      | named   | team  |
    Then Job "unnamed" has:
      | metadata.labels[kueue.x-k8s.io/queue-name] | default |
    And Job "unnamed" runs 1 pod
    And the Workload of "named" has:
      | status.admission.clusterQueue | team |
