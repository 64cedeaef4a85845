@needs.topology @kubernetes.min.1.28 @needs.topology-details
Feature: Preempting for room
  Lack of room leads to preemption as lack of quota does, under the same policies.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/2724-topology-aware-scheduling

  @id.topology.preemption
  Scenario: Only the Workloads in the way are preempted, although quota is ample
    Given a fleet of 2 racks of 2 nodes with 1 cpu
    And these queues:
      | name | cpu | preemption    |
      | team | 20  | LowerPriority |
    And these Jobs run in "team":
      | name   | priority | node selector             |
      | kept   | 9        | kueue-conformance/rack=r1 |
      | spared | 1        | kueue-conformance/rack=r1 |
      | victim | 2        | kueue-conformance/rack=r2 |
    When these Jobs are submitted to "team":
      | name   | priority | pods | topology      |
      | urgent | 5        | 2    | required rack |
    Then the Workload of "urgent" is placed on "r2-*"
    And Job "urgent" runs 2 pods
    And the Workload of "victim" has had the condition Preempted=True/InClusterQueue
    And Job "spared" is undisturbed
    And Job "kept" is undisturbed

  @id.topology.preemption.not-allowed
  Scenario: Without a policy nothing is preempted for room
    Given a fleet of 1 node with 1 cpu
    And a queue "team" with 20 cpu
    And these Jobs run in "team":
      | name | priority |
      | low  | 1        |
    When these Jobs are submitted to "team":
      | name | priority |
      | high | 2        |
    Then Job "high" waits
    And Job "low" is undisturbed

  @id.topology.preemption.in-vain
  Scenario: Nothing is preempted if another pod would still be in the way
    Given a fleet of 1 node with 3 cpu
    And these queues:
      | name | cpu | preemption    |
      | team | 20  | LowerPriority |
    And these pods are submitted:
      | name  | node |
      | agent | n1   |
    And these Jobs run in "team":
      | name | priority |
      | low  | 1        |
    Then the queues settle
    When these Jobs are submitted to "team":
      | name | priority | cpu |
      | high | 2        | 3   |
    Then Job "high" waits
    And Job "low" is undisturbed
    And the pod "agent" runs

  @id.topology.preemption.quota-and-room
  Scenario: Victims are taken until there is both quota and room
    Given a fleet of these nodes:
      | name  | rack | cpu |
      | large | r1   | 3   |
      | small | r2   | 1   |
    And these queues:
      | name | cpu | preemption    |
      | team | 3   | LowerPriority |
    And these Jobs run in "team":
      | name      | priority | node selector             |
      | has-room  | 1        | kueue-conformance/rack=r1 |
      | has-quota | 1        | kueue-conformance/rack=r2 |
    When these Jobs are submitted to "team":
      | name   | priority | cpu |
      | urgent | 2        | 3   |
    Then Job "urgent" runs 1 pod
    And exactly 2 of the Jobs "has-*" are preempted

  @id.topology.preemption.cohort @needs.cohorts
  Scenario: Room is taken back from a queue that borrows, and not from one that does not
    Given a fleet of 2 racks of 1 node with 2 cpu
    And these queues:
      | name   | cpu | cohort | reclaim |
      | owner  | 10  | all    | Any     |
      | within | 2   | all    |         |
      | guest  | 0   | all    |         |
    And these Jobs run:
      | name     | queue  | cpu |
      | entitled | within | 2   |
      | borrower | guest  | 2   |
    When Job "first" is submitted to "owner" with 2 cpu
    Then Job "first" runs 1 pod
    And the Workload of "borrower" has had the condition Preempted=True/InCohortReclamation
    When Job "second" is submitted to "owner" with 2 cpu
    Then Job "second" waits
    And Job "entitled" is undisturbed
