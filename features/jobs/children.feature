@core
Feature: Jobs that a managed Job owns
  The parent's Workload covers them, so they get none of their own.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/369-job-interface

  Background:
    Given a queue "team" with 1 cpu

  @id.children.of-admitted
  Scenario: The child of an admitted Job runs, though the queue is full
    Given these Jobs run in "team":
      | name   |
      | parent |
    When these Jobs are submitted to "team":
      | name  | owner  |
      | child | parent |
    Then the pod of "child" has:
      | status.phase | Running |
    And all along, Job "child" has:
      | spec.suspend | false |
    And all along, the Workload of "child" does not exist

  @id.children.of-waiting
  Scenario: The child of a waiting Job is suspended, though it would fit
    When Job "parent" is submitted to "team" with 2 cpu
    Then the Workload of "parent" is pending
    When these Jobs are submitted to "team":
      | name  | owner  |
      | child | parent |
    Then Job "child" has an event "Suspended"
    And for 1 second, Job "child" has:
      | spec.suspend | true |
    And all along, the Workload of "child" does not exist
