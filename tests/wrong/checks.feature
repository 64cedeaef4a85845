Feature: Wrong expectations of how soon something happens

  Background:
    Given an external check "budget"
    And these queues:
      | name | cpu | checks |
      | team | 1   | budget |
    And Job "train" is submitted to "team"

  @id.wrong.too-soon
  Scenario: A prompt eviction is said to take long
    When check "budget" of "train" is set to Retry
    Then after at least 10 minutes, the Workload of "train" has had the condition Evicted=True

  @id.wrong.so-from-before
  Scenario: What was already true is said to come later
    When check "budget" of "train" is set to Ready
    Then after at least 10 minutes, Job "train" has:
      | spec.parallelism | 1 |
