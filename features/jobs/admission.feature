@core
Feature: Admitting Jobs

  Background:
    Given a queue "team" with 2 cpu

  @id.admission.fits
  Scenario: A Job that fits its queue starts
    When these Jobs are submitted to "team":
      | name  | pods | cpu |
      | train | 2    | 1   |
    Then Job "train" runs 2 pods
    And the Workload of "train" has the condition Admitted=True/Admitted
    And queue "team" has 2 cpu reserved

  @id.admission.waits-for-quota
  Scenario: A Job waits until a running one has finished
    Given these Jobs run in "team":
      | name  | cpu |
      | first | 2   |
    When Job "second" is submitted to "team"
    Then Job "second" waits
    When Job "first" succeeds
    Then Job "second" runs 1 pod
