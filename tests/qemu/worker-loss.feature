@needs.multikueue
Feature: Losing a worker, on the versions that the guest has
  The suite's own scenarios need Kubernetes 1.32, where a Job's managedBy is on by default.

  @id.guest.worker-loss
  Scenario: The Workload is evicted when its only worker stays lost
    Given a cluster with the feature gates "JobManagedBy=true"
    And the implementation is configured with:
      """
      multiKueue: {workerLostTimeout: 15s}
      """
    And the worker "east"
    And a MultiKueue check "fleet" over "east"
    And these queues:
      | name | cpu | checks |
      | team | 1   | fleet  |
    And a queue "team" with 1 cpu on worker "east"
    And Job "train" is submitted to "team"
    Then Job "train" has:
      | status.active | 1 |
    When worker "east" resets its connections
    Then after at least 15 seconds, the Workload of "train" has had the condition Evicted=True/AdmissionCheck
