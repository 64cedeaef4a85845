@core
Feature: Settings that change how Jobs are taken in
  Promised by https://kueue.sigs.k8s.io/docs/reference/kueue-config.v1beta2/

  Background:
    Given the implementation is configured with:
      """
      manageJobsWithoutQueueName: true
      integrations:
        labelKeysToCopy: [project]
      resources:
        excludeResourcePrefixes: [network.example.com/]
      """
    And a queue "team" with 1 cpu

  @id.settings.jobs-without-queue
  Scenario: With manageJobsWithoutQueueName, a Job is held until it names a queue
    When these Jobs are submitted:
      | name  |
      | train |
    Then Job "train" waits
    When Job "train" is changed:
      | metadata.labels[kueue.x-k8s.io/queue-name] | team |
    Then Job "train" runs 1 pod

  @id.settings.copied-labels
  Scenario: The labels in labelKeysToCopy reach the Workload, and no others
    When these Jobs are submitted to "team":
      | name  | metadata.labels[project] | metadata.labels[owner] |
      | train | vision                   | research               |
    Then the Workload of "train" has:
      | metadata.labels[project] | vision   |
      | metadata.labels[owner]   | (absent) |

  @id.settings.excluded-resources
  Scenario: Resources under excludeResourcePrefixes need no quota, and others still do
    When these Jobs are submitted to "team":
      | name     | cpu  | network.example.com/port | example.com/gpu |
      | excluded | 500m | 1                        |                 |
      | counted  | 500m |                          | 1               |
    Then Job "excluded" runs 1 pod
    And the Workload of "excluded" has:
      | status.admission.podSetAssignments[main].resourceUsage | {cpu: 500m} |
    And the Workload of "counted" is pending
    And Job "counted" waits
