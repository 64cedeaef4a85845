@core
Feature: Killing the implementation in the middle of its work
  Nothing is lost, and nothing is done twice.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission/

  @id.killed.after-submissions
  Scenario: Jobs that were submitted just before are each queued once
    Given a queue "team" with 3 cpu
    When these Jobs are submitted to "team":
      | name |
      | a    |
      | b    |
      | c    |
      | d    |
      | e    |
    And the implementation is killed and restarted
    # A queue's counts may pass through the right values before every Job has its Workload.
    Then the queues settle
    And for 1 second, ClusterQueue "team" has:
      | status.admittedWorkloads | 3 |
      | status.pendingWorkloads  | 2 |
    When ClusterQueue "team" is changed:
      | spec.resourceGroups[0].flavors[default].resources[cpu].nominalQuota | 9 |
    Then Job "a" runs 1 pod
    And Job "b" runs 1 pod
    And Job "c" runs 1 pod
    And Job "d" runs 1 pod
    And Job "e" runs 1 pod
    And queue "team" has 5 cpu reserved

  @id.killed.after-ending
  Scenario: The quota of Jobs that ended or were deleted just before is passed on
    Given a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name    |
      | ended   |
      | deleted |
    And Job "next" is submitted to "team" with 2 cpu
    When Job "ended" succeeds
    And Job "deleted" is deleted
    And the implementation is killed and restarted
    Then Job "next" runs 1 pod
    And the Workload of "ended" has the condition Finished=True/Succeeded
    And the Workload of "deleted" does not exist

  @id.killed.during-eviction
  Scenario: An eviction that had just begun is completed
    Given these flavors:
      | name | node labels |
      | spot | pool=spot   |
    And these queues:
      | name | flavor | cpu |
      | team | spot   | 2   |
    And these Jobs run in "team":
      | name  | pods |
      | train | 2    |
    When ClusterQueue "team" is changed:
      | spec.stopPolicy | HoldAndDrain |
    And the implementation is killed and restarted
    Then Job "train" waits
    And Job "train" has:
      | spec.template.spec.nodeSelector | (absent) |
    And queue "team" has 0 cpu reserved
    When ClusterQueue "team" is changed:
      | spec.stopPolicy | None |
    Then Job "train" runs 2 pods
