@needs.fair-sharing
Feature: Fair sharing with the strategy LessThanOrEqualToFinalShare alone
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/1714-fair-sharing

  @id.fair-sharing.final-share
  Scenario: No Job is preempted if that would leave its queue with the lower share
    Given the implementation is configured with:
      """
      fairSharing:
        preemptionStrategies: [LessThanOrEqualToFinalShare]
      """
    And these queues:
      | name   | cpu | cohort | reclaim |
      | early  | 0   | shared | Any     |
      | late   | 0   | shared | Any     |
      | lender | 4   | shared |         |
    And these Jobs run in "early":
      | name | cpu |
      | all  | 4   |
    When Job "small" is submitted to "late"
    Then Job "small" waits
    And Job "all" is undisturbed
