@needs.pods-ready
Feature: Evicting Jobs whose pods do not get ready

  Background:
    Given the implementation is configured with:
      """
      waitForPodsReady:
        timeout: 6s
        requeuingStrategy:
          backoffLimitCount: 1
          backoffBaseSeconds: 2
      """
    And a queue "team" with 2 cpu

  @id.pods-ready.in-time
  Scenario: A Job whose pods get ready outlasts the timeout
    When these Jobs run in "team":
      | name  | pods |
      | train | 2    |
    Then the Workload of "train" has the condition PodsReady=True/Started|PodsReady
    And for 7 seconds, Job "train" runs 2 pods

  @id.pods-ready.timeout
  Scenario: A Job that is not ready in time is requeued, and deactivated at the limit
    When these Jobs are submitted to "team":
      | name  | ready |
      | stuck | no    |
    Then the Workload of "stuck" has the condition PodsReady=False/WaitForStart|PodsReady
    And the Workload of "stuck" has had the condition Evicted=True/PodsReadyTimeout
    And the Workload of "stuck" has had:
      | status.requeueState.count     | 1         |
      | status.requeueState.requeueAt | (present) |
    And the Workload of "stuck" has had the condition Requeued=True/BackoffFinished
    And within 30 seconds, the Workload of "stuck" has:
      | spec.active | false |
    And the Workload of "stuck" has the condition Evicted=True/DeactivatedDueToRequeuingLimitExceeded|InactiveWorkload
    And queue "team" has 0 cpu reserved

  @id.pods-ready.makes-room
  Scenario: The quota of a Job that was not ready in time goes to the next
    Given these Jobs run in "team":
      | name  | cpu | ready |
      | stuck | 2   | no    |
    When Job "next" is submitted to "team" with 2 cpu
    Then within 30 seconds, Job "next" runs 1 pod
    And the Workload of "stuck" has the condition Evicted=True/PodsReadyTimeout
