Feature: Every kind of job through restarts and upgrades
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/369-job-interface

  @id.job-kinds.restart @each-job-kind
  Scenario: A restart leaves a running job alone, and a waiting one in the queue
    Given a queue "team" with 2 cpu
    When these jobs of the kind "<kind>" are submitted to "team":
      | name  |
      | first |
    Then the job "first" runs 2 pods
    When these jobs of the kind "<kind>" are submitted to "team":
      | name   |
      | second |
    Then the job "second" waits
    When the implementation is killed and restarted
    Then the job "first" is undisturbed
    And the job "second" waits
    When <kind> "first" is deleted
    Then the job "second" runs 2 pods

  @id.job-kinds.upgrade @each-job-kind
  Scenario: A running and a waiting job come through an upgrade of the control plane
    Given a queue "team" with 2 cpu
    When these jobs of the kind "<kind>" are submitted to "team":
      | name  |
      | first |
    Then the job "first" runs 2 pods
    When these jobs of the kind "<kind>" are submitted to "team":
      | name   |
      | second |
    Then the job "second" waits
    When the control plane is upgraded
    Then the job "first" is undisturbed
    And the job "second" waits
    When the Workload of "first" is deactivated
    Then the job "second" runs 2 pods
