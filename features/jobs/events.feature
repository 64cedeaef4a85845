@core
Feature: Events
  kubectl describe tells a Job's story.
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/jobs/

  Background:
    Given a queue "team" with 1 cpu

  @id.events.run
  Scenario: A Job that runs to its end
    When Job "train" is submitted to "team"
    And Job "train" succeeds
    Then Job "train" has an event "CreatedWorkload"
    And the Workload of "train" has an event "QuotaReserved"
    And the Workload of "train" has an event "Admitted"
    And Job "train" has an event "Started"
    And Job "train" has an event "FinishedWorkload"

  @id.events.pending
  Scenario: A Job that does not fit
    When Job "train" is submitted to "team" with 2 cpu
    Then the Workload of "train" has an event "Pending"

  @id.events.evicted
  Scenario: A Job that is evicted
    Given these Jobs run in "team":
      | name  |
      | train |
    When ClusterQueue "team" is changed:
      | spec.stopPolicy | HoldAndDrain |
    Then the Workload of "train" has an event "EvictedDueToClusterQueueStopped"
    And Job "train" has an event "Stopped"
