@needs.multikueue @needs.worker-nomination @needs.lost-worker-release @kubernetes.min.1.32 @worker-loss
Feature: Every kind of job after its worker is lost
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/693-multikueue

  @id.job-kinds.worker-lost @each-job-kind.with-managed-by
  Scenario: It moves to another worker
    Given the implementation is configured with:
      """
      multiKueue: {workerLostTimeout: 5s}
      """
    And the workers "east, west"
    And a MultiKueue check "fleet" over "east, west"
    And these queues:
      | name | cpu | checks |
      | team | 2   | fleet  |
    And a queue "team" with 2 cpu on worker "east"
    When these jobs of the kind "<kind>" are submitted to "team":
      | name  |
      | train |
    Then the job "train" runs 2 pods on worker "east"
    And the Workload of "train" has the condition Admitted=True
    When a queue "team" with 2 cpu on worker "west"
    And worker "east" resets its connections
    Then the job "train" runs 2 pods on worker "west"
