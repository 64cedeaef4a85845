@needs.multikueue
Feature: The deadline after a worker's outage

  @id.outage.longer-deadline
  Scenario: An expectation may take longer than usual once a worker was killed
    Given the implementation is configured with:
      """
      multiKueue: {workerLostTimeout: 35s}
      """
    And the worker "east"
    And a MultiKueue check "fleet" over "east"
    And these queues:
      | name | cpu | checks |
      | team | 1   | fleet  |
    And a queue "team" with 1 cpu on worker "east"
    When Job "train" is submitted to "team"
    Then Job "train" has:
      | status.active | 1 |
    When worker "east" is killed
    Then the Workload of "train" has had the condition Evicted=True/AdmissionCheck
