@needs.cohorts
Feature: A victim that is slow to stop
  A Workload with no Job keeps its quota after a preemption until its owner releases it.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/preemption/

  Background:
    Given these queues:
      | name   | cpu | memory | cohort | reclaim |
      | first  | 1   | 0      | shared | Any     |
      | guests | 0   | 1Gi    | shared |         |
    And this is created:
      """
      kind: Workload
      metadata: {name: slow-to-stop}
      spec:
        queueName: guests
        priority: 10
        podSets:
          - template:
              spec:
                containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
      """

  @id.reclaim.two-owners @provisional
  Scenario: A second owner reclaims its quota while the first waits for its victim
    Then Workload "slow-to-stop" has the condition Admitted=True
    When these queues:
      | name   | cpu | cohort | reclaim |
      | second | 1   | shared | Any     |
    And these Jobs run in "guests":
      | name  | priority |
      | guest | 20       |
    When Job "early" is submitted to "first"
    # Queue order has a resolution of one second.
    Then for 1 second, Workload "slow-to-stop" has the condition Evicted=True/Preempted
    When Job "late" is submitted to "second"
    Then the Workload of "guest" has had the condition Preempted=True/InCohortReclamation
    When Workload "slow-to-stop" is deleted
    Then Job "early" runs 1 pod
    And Job "late" runs 1 pod

  @id.fungibility.past-a-waiting-preemptor
  Scenario: A Job that has another flavor is not held up by a preemptor that waits for its victim
    Then Workload "slow-to-stop" has the condition Admitted=True
    When these flavors:
      | name  |
      | spare |
    And these queues:
      | name   | flavor  | cpu | cohort | reclaim |
      | second | default | 2   | shared | Any     |
      | third  | default | 0   | shared |         |
      | third  | spare   | 1   |        |         |
    And ClusterQueue "first" is changed:
      | spec.resourceGroups[0].flavors[0].resources[cpu].nominalQuota | 0 |
    When Job "large" is submitted to "second" with 2 cpu
    Then Workload "slow-to-stop" has the condition Evicted=True/Preempted
    # One cpu of the first flavor is unused, but "large" needs it.
    When Job "small" is submitted to "third"
    Then Job "small" runs 1 pod
    When Workload "slow-to-stop" is deleted
    Then Job "large" runs 1 pod

  @needs.fair-sharing @id.fair-sharing.victim-stays-out @provisional
  Scenario: A victim that has stopped does not start again while its preemptor waits for another
    Given the implementation is configured with:
      """
      fairSharing:
        preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]
      """
    Then Workload "slow-to-stop" has the condition Admitted=True
    When ClusterQueue "first" is changed:
      | spec.resourceGroups[0].flavors[0].resources[cpu].nominalQuota | 4 |
    And these Jobs run in "guests":
      | name  |
      | guest |
    Then queue "guests" has 2 cpu reserved
    # It borrows all of the memory, so its queue's share is the higher one.
    When Job "large" is submitted to "first" with 4 cpu and 1Gi memory
    Then Workload "slow-to-stop" has the condition Evicted=True/Preempted
    And the Workload of "guest" has had the condition QuotaReserved=False
    And for 3 seconds, Job "guest" waits
    When Workload "slow-to-stop" is deleted
    Then Job "large" runs 1 pod
