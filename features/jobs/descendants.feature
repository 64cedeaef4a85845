@core
Feature: Finding the Workload that covers an owned Job

  Background:
    Given a queue "team" with 1 cpu

  @id.children.of-prebuilt
  Scenario: The child of a Job that waits for its prebuilt Workload is suspended
    Given these Jobs are submitted to "team":
      | name   | metadata.labels[kueue.x-k8s.io/prebuilt-workload-name] |
      | parent | not-there-yet                                          |
    When these Jobs are submitted to "team":
      | name  | owner  |
      | child | parent |
    Then Job "child" has:
      | spec.suspend | true |
    And the Workload of "child" does not exist

  @id.children.grandchild
  Scenario: The grandchild of an admitted Job runs
    Given these Jobs run in "team":
      | name   |
      | parent |
    And these Jobs are submitted to "team":
      | name  | owner  |
      | child | parent |
    When these Jobs are submitted to "team":
      | name       | owner |
      | grandchild | child |
    Then for 3 seconds, Job "grandchild" has:
      | spec.suspend  | false |
      | status.active | 1     |
