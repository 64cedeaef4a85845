@core
Feature: The order of a queue
  Higher priority goes first, then greater age. The queueing strategy says whether a Job may pass
  one before it that does not fit.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/cluster_queue/#queueing-strategy

  @id.order.priority
  Scenario Outline: The Job with the highest priority goes first
    Given these queues:
      | name | cpu | strategy   | stop policy |
      | team | 1   | <strategy> | Hold        |
    When these Jobs are submitted to "team", a second apart:
      | name   | priority |
      | low    | -10      |
      | high   | 100      |
      | middle | 10       |
    Then ClusterQueue "team" has:
      | status.pendingWorkloads | 3 |
    When ClusterQueue "team" is changed:
      | spec.stopPolicy | None |
    Then Job "high" runs 1 pod
    And Job "middle" waits
    And Job "low" waits

    Examples:
      | strategy       |
      | StrictFIFO     |
      | BestEffortFIFO |

  @id.order.age
  Scenario: Jobs of one priority go in the order of their arrival
    Given these queues:
      | name | cpu | strategy   |
      | team | 1   | StrictFIFO |
    When these Jobs are submitted to "team", a second apart:
      | name |
      | one  |
      | two  |
      | six  |
      | ten  |
    And Job "one" succeeds
    And Job "two" succeeds
    And Job "six" succeeds
    Then the Jobs started in the order "one, two, six, ten"

  @id.order.age-after-waiting
  Scenario: Jobs that were set aside keep their order
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | first |
    When these Jobs are submitted to "team", a second apart:
      | name  | cpu  |
      | older | 1    |
      | newer | 900m |
    Then the Workload of "older" is pending
    And the Workload of "newer" is pending
    When Job "first" fails
    Then Job "older" runs 1 pod
    And Job "newer" waits

  @id.order.strict-blocks
  Scenario: Under StrictFIFO a Job that does not fit blocks those behind it
    Given these queues:
      | name | cpu | strategy   |
      | team | 2   | StrictFIFO |
    When these Jobs are submitted to "team", a second apart:
      | name  | cpu |
      | large | 3   |
      | small | 1   |
    Then for 1 second, Job "small" waits
    When Job "large" is deleted
    Then Job "small" runs 1 pod

  @id.order.strict-yields-to-priority
  Scenario: Under StrictFIFO a Job of higher priority passes a blocked one
    Given these queues:
      | name | cpu | strategy   |
      | team | 2   | StrictFIFO |
    When these Jobs are submitted to "team", a second apart:
      | name   | cpu | priority |
      | large  | 3   | 0        |
      | urgent | 1   | 100      |
    Then Job "urgent" runs 1 pod
    And Job "large" waits

  @id.order.strict-blocks-one-queue
  Scenario: A blocked queue holds up no other
    Given these queues:
      | name  | cpu | strategy   |
      | team  | 2   | StrictFIFO |
      | other | 2   | StrictFIFO |
    When these Jobs are submitted, a second apart:
      | name  | queue | cpu | priority |
      | large | team  | 3   | 100      |
      | small | other | 1   | 0        |
    Then Job "small" runs 1 pod
    And Job "large" waits

  @id.order.best-effort-passes
  Scenario: Under BestEffortFIFO a Job passes one that does not fit
    Given a queue "team" with 2 cpu
    When these Jobs are submitted to "team", a second apart:
      | name  | cpu | priority |
      | large | 3   | 100      |
      | small | 1   | 0        |
    Then Job "small" runs 1 pod
    And Job "large" waits
