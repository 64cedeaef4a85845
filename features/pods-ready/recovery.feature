@needs.pods-ready-recovery
Feature: Jobs whose pods stop being ready

  Background:
    Given the implementation is configured with:
      """
      waitForPodsReady:
        timeout: 10m
        recoveryTimeout: 8s
      """
    And a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name  | pods |
      | train | 2    |
    Then the Workload of "train" has the condition PodsReady=True/Started

  @id.pods-ready.recovers
  Scenario: A Job that recovers in time runs on
    When the pods of "train" become unready
    Then the Workload of "train" has the condition PodsReady=False/WaitForRecovery
    When the pods of "train" become ready
    Then the Workload of "train" has the condition PodsReady=True/Recovered
    And for 8 seconds, Job "train" runs 2 pods

  @id.pods-ready.does-not-recover
  Scenario: A Job that does not recover is evicted
    When the pods of "train" become unready
    Then within 30 seconds, the Workload of "train" has the condition Evicted=True/PodsReadyTimeout
    And queue "team" has 0 cpu reserved
