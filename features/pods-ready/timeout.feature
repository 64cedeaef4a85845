@needs.pods-ready
Feature: Evicting Jobs whose pods do not get ready
  No scenario needs anything to happen before a timeout ends, so a slow machine cannot change an outcome.
  Promised by https://kueue.sigs.k8s.io/docs/tasks/manage/setup_wait_for_pods_ready/

  @id.pods-ready.in-time
  Scenario: A Job whose pods got ready outlasts the timeout
    Given the implementation is configured with:
      """
      waitForPodsReady:
        timeout: 10m
        blockAdmission: false
      """
    And a queue "team" with 3 cpu
    And these Jobs run in "team":
      | name  | pods | ready |
      | train | 2    | yes   |
      | stuck | 1    | no    |
    Then the Workload of "train" has the condition PodsReady=True/Started|PodsReady
    When the implementation is reconfigured with:
      """
      waitForPodsReady:
        timeout: 2s
      """
    Then the Workload of "stuck" has had the condition Evicted=True/PodsReadyTimeout
    And Job "train" is undisturbed

  @id.pods-ready.makes-room
  Scenario: The quota of a Job that was not ready in time goes to the next
    Given the implementation is configured with:
      """
      waitForPodsReady:
        timeout: 4s
        requeuingStrategy:
          backoffBaseSeconds: 3600
      """
    And a queue "team" with 1 cpu
    When these Jobs are submitted to "team", a second apart:
      | name  | ready |
      | stuck | no    |
      | next  | yes   |
    Then after at least 3 seconds, the Workload of "stuck" has the condition Evicted=True/PodsReadyTimeout
    And the Jobs started in the order "stuck, next"
    And Job "stuck" has:
      | spec.suspend | true |

  @id.pods-ready.timeout
  Scenario: A Job that is not ready in time is requeued, and deactivated at the limit
    Given the implementation is configured with:
      """
      waitForPodsReady:
        timeout: 4s
        requeuingStrategy:
          backoffLimitCount: 1
          backoffBaseSeconds: 2
      """
    And a queue "team" with 1 cpu
    When these Jobs are submitted to "team":
      | name  | ready |
      | stuck | no    |
    Then the Workload of "stuck" has had the condition PodsReady=False/WaitForStart|PodsReady
    And after at least 3 seconds, the Workload of "stuck" has had the condition Evicted=True/PodsReadyTimeout
    And the Workload of "stuck" has had:
      | status.requeueState.count     | 1         |
      | status.requeueState.requeueAt | (present) |
    And the Workload of "stuck" has had the condition Requeued=True/BackoffFinished
    And after at least 7 seconds, the Workload of "stuck" has:
      | spec.active | false |
    And the Workload of "stuck" has the condition Evicted=True/DeactivatedDueToRequeuingLimitExceeded|InactiveWorkloadRequeuingLimitExceeded
    And queue "team" has 0 cpu reserved

  @id.pods-ready.back-of-the-queue
  Scenario: A Job that was not ready in time goes to the back of its queue
    Given the implementation is configured with:
      """
      waitForPodsReady:
        timeout: 4s
        requeuingStrategy:
          backoffLimitCount: 1
          backoffBaseSeconds: 2
      """
    And these queues:
      | name | cpu | strategy   | stop policy |
      | team | 1   | StrictFIFO | Hold        |
    And these Jobs are submitted to "team", a second apart:
      | name  | cpu | ready |
      | stuck | 1   | no    |
      | huge  | 2   |       |
    When ClusterQueue "team" is changed:
      | spec.stopPolicy | None |
    Then the Workload of "stuck" has the condition Requeued=True/BackoffFinished
    And for 1 second, the Workload of "stuck" has the condition Evicted=True/PodsReadyTimeout
    When Job "huge" is deleted
    Then the Workload of "stuck" has had the condition Evicted=False
    And the Workload of "stuck" has:
      | spec.active | false |

  @id.pods-ready.keeps-its-place
  Scenario: With the timestamp Creation it keeps its place
    Given the implementation is configured with:
      """
      waitForPodsReady:
        timeout: 4s
        requeuingStrategy:
          timestamp: Creation
          backoffLimitCount: 1
          backoffBaseSeconds: 2
      """
    And these queues:
      | name | cpu | strategy   | stop policy |
      | team | 1   | StrictFIFO | Hold        |
    And these Jobs are submitted to "team", a second apart:
      | name  | cpu | ready |
      | stuck | 1   | no    |
      | huge  | 2   |       |
    When ClusterQueue "team" is changed:
      | spec.stopPolicy | None |
    Then the Workload of "stuck" has had the condition Evicted=False
    When Job "huge" is deleted
    Then the Workload of "stuck" has:
      | spec.active | false |

  @id.pods-ready.back-off-outlasts-restart @provisional
  Scenario: A Job that is backing off is not admitted early by a restart
    Given the implementation is configured with:
      """
      waitForPodsReady:
        timeout: 4s
        requeuingStrategy:
          backoffBaseSeconds: 3600
      """
    And a queue "team" with 1 cpu
    When these Jobs are submitted to "team":
      | name  | ready |
      | stuck | no    |
    Then the Workload of "stuck" has:
      | status.conditions[Requeued].reason | PodsReadyTimeout |
      | status.admission                   | (absent)         |
    # The order in which a manager reads its objects differs from start to start.
    When the implementation is restarted
    Then for 1 second, Job "stuck" waits
    When the implementation is restarted
    Then for 1 second, Job "stuck" waits
    When the implementation is restarted
    Then for 1 second, Job "stuck" waits
    When the implementation is restarted
    Then for 1 second, Job "stuck" waits

  @id.pods-ready.deactivation-ends-back-off
  Scenario: Deactivating a Job that is backing off clears its record
    Given the implementation is configured with:
      """
      waitForPodsReady:
        timeout: 4s
        requeuingStrategy:
          backoffBaseSeconds: 3600
      """
    And a queue "team" with 1 cpu
    When these Jobs are submitted to "team":
      | name  | ready |
      | stuck | no    |
    Then the Workload of "stuck" has:
      | status.requeueState.count | 1        |
      | status.admission          | (absent) |
    When the Workload of "stuck" is deactivated
    Then the Workload of "stuck" has:
      | status.requeueState | (absent) |
