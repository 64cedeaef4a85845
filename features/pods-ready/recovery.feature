@needs.pods-ready-recovery
Feature: Jobs whose pods stop being ready
  Promised by https://kueue.sigs.k8s.io/docs/tasks/manage/setup_wait_for_pods_ready/

  @id.pods-ready.recovers
  Scenario: A Job that has recovered outlasts the recovery timeout
    Given the implementation is configured with:
      """
      waitForPodsReady:
        timeout: 10m
        blockAdmission: false
      """
    And a queue "team" with 3 cpu
    And these Jobs run in "team":
      | name   | pods |
      | train  | 2    |
      | broken | 1    |
    Then the Workload of "train" has the condition PodsReady=True/Started
    And the Workload of "broken" has the condition PodsReady=True/Started
    When the pods of "train" become unready
    Then the Workload of "train" has the condition PodsReady=False/WaitForRecovery
    When the pods of "train" become ready
    Then the Workload of "train" has the condition PodsReady=True/Recovered
    When the pods of "broken" become unready
    And the implementation is reconfigured with:
      """
      waitForPodsReady:
        recoveryTimeout: 2s
      """
    Then the Workload of "broken" has had the condition Evicted=True/PodsReadyTimeout
    And Job "train" is undisturbed

  @id.pods-ready.does-not-recover
  Scenario: A Job that does not recover is evicted
    Given the implementation is configured with:
      """
      waitForPodsReady:
        timeout: 10m
        recoveryTimeout: 6s
        requeuingStrategy:
          backoffBaseSeconds: 3600
      """
    And a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name  | pods |
      | train | 2    |
    Then the Workload of "train" has the condition PodsReady=True/Started
    When the pods of "train" become unready
    Then after at least 5 seconds, the Workload of "train" has the condition Evicted=True/PodsReadyTimeout
    And queue "team" has 0 cpu reserved
