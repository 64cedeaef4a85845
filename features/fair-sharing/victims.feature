@needs.fair-sharing
Feature: The victims of fair sharing
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/1714-fair-sharing

  @id.fair-sharing.comes-to-rest @provisional
  Scenario: Two queues do not take turns at borrowing and reclaiming
    Given the implementation is configured with:
      """
      fairSharing:
        preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]
      """
    And these queues:
      | name  | cpu | cohort | reclaim |
      | major | 3   | shared | Any     |
      | minor | 1   | shared | Any     |
    And these Jobs run in "minor":
      | name   | cpu |
      | medium | 3   |
      | small  | 1   |
    # "large" needs both to go, and "small" may then reclaim its queue's quota.
    When Job "large" is submitted to "major" with 4 cpu
    Then the writes stop
    And Job "small" runs 1 pod

  @id.fair-sharing.after-own-victims @provisional
  Scenario: A victim in the preemptor's own queue lowers the share that others are compared with
    Given the implementation is configured with:
      """
      fairSharing:
        preemptionStrategies: [LessThanOrEqualToFinalShare]
      """
    And these queues:
      | name   | cpu | cohort | reclaim | preemption    |
      | ours   | 0   | shared | Any     | LowerPriority |
      | theirs | 0   | shared |         |               |
      | lender | 9   | shared |         |               |
    And these Jobs run:
      | name  | queue  | cpu | priority |
      | low   | ours   | 2   | 1        |
      | three | theirs | 3   | 1        |
      | four  | theirs | 4   | 1        |
    # Without "low" and "three", each queue has 4.
    When these Jobs are submitted to "ours":
      | name | cpu | priority |
      | high | 4   | 50       |
    Then Job "high" runs 1 pod
    And the Workload of "low" has the condition Preempted=True/InClusterQueue
    And the Workload of "three" has the condition Preempted=True/InCohortFairSharing
    And Job "four" is undisturbed
