@needs.pods-ready
Feature: Starting one Job at a time
  Promised by https://kueue.sigs.k8s.io/docs/tasks/manage/setup_wait_for_pods_ready/

  @id.pods-ready.blocks
  Scenario: With blockAdmission nothing is admitted in any queue until the last Job is ready
    Given the implementation is configured with:
      """
      waitForPodsReady:
        timeout: 10m
        blockAdmission: true
      """
    And these queues:
      | name  | cpu |
      | team  | 1   |
      | other | 1   |
    And these Jobs run in "team":
      | name | ready |
      | slow | no    |
    When Job "next" is submitted to "other"
    Then the Workload of "next" is blocked by unready pods
    When the pods of "slow" become ready
    Then Job "next" runs 1 pod

  @id.pods-ready.does-not-block
  Scenario: Without blockAdmission a Job that is not ready holds back no other
    Given the implementation is configured with:
      """
      waitForPodsReady:
        timeout: 10m
        blockAdmission: false
      """
    And a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name | ready |
      | slow | no    |
    When Job "next" is submitted to "team"
    Then Job "next" runs 1 pod
    And the Workload of "slow" has the condition PodsReady=False
