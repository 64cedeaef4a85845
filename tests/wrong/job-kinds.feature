Feature: Wrong claims about a custom job

  Background:
    Given a queue "team" with 2 cpu
    When these jobs of the kind "JobSet" are submitted to "team":
      | name  |
      | train |

  @id.wrong.custom-pods
  Scenario: It has two pods, and not one
    Then for 2 seconds, the job "train" runs 2 pods
    And within 3 seconds, the job "train" runs 1 pod

  @id.wrong.custom-waits
  Scenario: It fits, though it is suspended at first
    Then within 3 seconds, the job "train" waits

  @id.wrong.custom-undisturbed
  Scenario: It is deactivated
    Then the job "train" runs 2 pods
    When the Workload of "train" is deactivated
    Then within 3 seconds, the job "train" is undisturbed
