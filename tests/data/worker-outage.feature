@needs.multikueue
Feature: The deadline after a worker's outage

  Background: An eviction takes longer than the usual deadline
    Given the implementation is configured with:
      """
      multiKueue: {workerLostTimeout: 45s}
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

  @id.outage.usual-deadline
  Scenario: While a killed worker is away, the eviction comes too late
    Then the Workload of "train" has had the condition Evicted=True/AdmissionCheck

  @id.outage.longer-deadline
  Scenario: Once a killed worker was back, the eviction comes in time
    When worker "east" returns
    And worker "east" resets its connections
    Then the Workload of "train" has had the condition Evicted=True/AdmissionCheck
