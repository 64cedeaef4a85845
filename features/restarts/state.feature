@core
Feature: Restarting the implementation
  All that it knows is in the API, so a restart changes nothing.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission/

  @id.restart.carries-on
  Scenario Outline: Running Jobs run on, and waiting Jobs keep their places
    Given these queues:
      | name | cpu | strategy   |
      | team | 1   | StrictFIFO |
    And these Jobs run in "team":
      | name  |
      | train |
    And these Jobs are submitted to "team", a second apart:
      | name  |
      | older |
      | newer |
    When the implementation is <restarted>
    Then Job "train" is undisturbed
    And the status of the Workload of "train" has changed at most 0 times
    And Job "older" waits
    When Job "train" succeeds
    Then Job "older" runs 1 pod
    And Job "newer" waits

    Examples:
      | restarted            |
      | restarted            |
      | killed and restarted |

  @id.restart.finished
  Scenario: Finished Workloads are not admitted again, and hold no quota
    Given a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name |
      | good |
      | bad  |
    When Job "good" succeeds
    And Job "bad" fails
    Then the Workload of "good" has the condition Finished=True
    And the Workload of "bad" has the condition Finished=True
    And queue "team" has 0 cpu reserved
    When the implementation is restarted
    And Job "next" is submitted to "team" with 2 cpu
    Then Job "next" runs 1 pod
    And the status of the Workload of "good" has changed at most 0 times
    And the status of the Workload of "bad" has changed at most 0 times

  @id.restart.finished-while-waiting
  Scenario: A Workload that finished without ever running is not admitted
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    When this is created:
      """
      kind: Workload
      metadata: {name: withdrawn}
      spec:
        queueName: team
        podSets:
          - template:
              spec:
                containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
      """
    Then Workload "withdrawn" is pending
    When Workload "withdrawn" is changed:
      | status.conditions[Finished].status | True   |
      | status.conditions[Finished].reason | Failed |
    Then ClusterQueue "team" has:
      | status.pendingWorkloads | 0 |
    When Job "train" succeeds
    And the implementation is restarted
    And Job "next" is submitted to "team"
    Then Job "next" runs 1 pod
    And all along, Workload "withdrawn" lacks the condition QuotaReserved=True

  @id.restart.deactivated
  Scenario: A deactivated Workload is not admitted, even for a moment
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    And Job "paused" is submitted to "team"
    When the Workload of "paused" is deactivated
    Then the Workload of "paused" has the condition Evicted=True
    When Job "train" succeeds
    Then queue "team" has 0 cpu reserved
    When the implementation is restarted
    And Job "next" is submitted to "team"
    Then Job "next" runs 1 pod
    And Job "paused" waits

  @id.restart.stopped-queues
  Scenario: Stopped queues admit nothing, even for a moment
    Given these queues:
      | name    | cpu | stop policy |
      | cluster | 1   | Hold        |
      | local   | 1   | None        |
    When LocalQueue "local" is changed:
      | spec.stopPolicy | Hold |
    Then LocalQueue "local" has the condition Active=False/Stopped
    When these Jobs are submitted:
      | name | queue   |
      | a    | cluster |
      | b    | local   |
    Then Job "a" waits
    And Job "b" waits
    When the implementation is restarted
    Then for 1 second, Job "a" waits
    And Job "b" waits

  @id.restart.terminating-queue @provisional
  Scenario: A deleted ClusterQueue stays closed, and still goes with its last Job
    Given a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    When ClusterQueue "team" is deleted
    Then ClusterQueue "team" has the condition Active=False/Terminating
    When Job "next" is submitted to "team"
    # Whether a manager schedules before it has looked at the queue differs from start to start.
    And the implementation is killed and restarted
    Then for 1 second, Job "next" waits
    When the implementation is killed and restarted
    Then for 1 second, Job "next" waits
    When the implementation is killed and restarted
    Then for 1 second, Job "next" waits
    When the implementation is killed and restarted
    Then for 1 second, Job "next" waits
    When the implementation is killed and restarted
    Then for 1 second, Job "next" waits
    And Job "train" is undisturbed
    When Job "train" succeeds
    Then ClusterQueue "team" does not exist

  @id.restart.reclaimed-quota
  Scenario: Quota that finished pods gave back stays free, and the rest stays taken
    Given a queue "team" with 3 cpu
    And these Jobs run in "team":
      | name  | pods |
      | train | 3    |
    When 1 pod of "train" succeeds
    Then queue "team" has 2 cpu reserved
    When the implementation is killed and restarted
    And these Jobs are submitted to "team":
      | name  | cpu | priority |
      | large | 2   | 100      |
      | small | 1   | 0        |
    Then Job "small" runs 1 pod
    And Job "large" waits
