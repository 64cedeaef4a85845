@needs.topology @kubernetes.min.1.28
Feature: Which flavor a pod set gets
  A request for a topology can be met only by a flavor that has one.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/topology_aware_scheduling/

  @id.topology.plain-flavor
  Scenario: A pod set that asks for a topology passes over a flavor without one
    Given a fleet "racked" of 1 node with 1 cpu
    And these flavors:
      | name  |
      | plain |
    And these queues:
      | name | flavor | cpu |
      | team | plain  | 4   |
      | team | racked | 1   |
    When these Jobs run in "team":
      | name  | topology      |
      | first | required rack |
    And these Jobs are submitted to "team":
      | name   | topology       |
      | second | preferred rack |
    Then the Workload of "first" is placed on "racked-n1"
    And the Workload of "second" is pending
    And Job "second" waits

  @id.topology.level-missing
  Scenario: It passes over a flavor whose Topology lacks its level
    Given a fleet "racked" of 1 node with 4 cpu
    And these topologies:
      | name  | levels |
      | hosts | node   |
    And these flavors:
      | name | fleet  | topology |
      | flat | racked | hosts    |
    And these queues:
      | name | flavor | cpu |
      | team | flat   | 4   |
      | team | racked | 4   |
    When these Jobs are submitted to "team":
      | name    | topology                 |
      | train   | required rack            |
      | unknown | required example.com/row |
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[0].flavors[cpu] | racked |
    And Job "unknown" waits

  @id.topology.implied
  Scenario: Where every flavor has a topology, a pod set that asks for nothing is placed too
    Given a fleet of 2 racks of 1 node with 2 cpu
    And a queue "team" with 10 cpu
    When these Jobs run in "team":
      | name  | pods |
      | train | 3    |
    And Job "wide" is submitted to "team" with 2 cpu
    Then the Workload of "train" is placed in 2 racks
    And the Workload of "train" has:
      | spec.podSets[0].topologyRequest.unconstrained | (absent) |
    And Job "wide" waits

  @id.topology.not-implied @needs.topology-details
  Scenario: Beside a flavor without a topology, such a pod set takes only that
    Given a fleet "racked" of 1 node with 2 cpu
    And these flavors:
      | name  |
      | plain |
    And these queues:
      | name | flavor | cpu |
      | team | racked | 2   |
      | team | plain  | 1   |
    When these Jobs run in "team":
      | name  |
      | train |
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[0].flavors[cpu] | plain |
    And the fleet has room for 2 pods of 1 cpu

  @id.topology.next-flavor @needs.topology-details
  Scenario: A flavor with quota and no room gives way to the next
    Given a fleet "small" of 1 node with 1 cpu
    And a fleet "large" of 1 node with 2 cpu
    And these queues:
      | name | flavor | cpu |
      | team | small  | 10  |
      | team | large  | 10  |
    When these Jobs run in "team":
      | name  | pods | topology      |
      | train | 2    | required node |
    Then the Workload of "train" is placed on "large-n1"

  @id.topology.two-flavors @needs.topology-details
  Scenario: A pod set cannot take its resources from two flavors with topologies
    Given a fleet "one" of 1 node with 1 cpu and 1Gi memory
    And a fleet "other" of 1 node with 1 cpu and 1Gi memory
    And these queues:
      | name | flavor | cpu | memory |
      | team | one    | 1   |        |
      | team | other  |     | 1Gi    |
    When these Jobs are submitted to "team":
      | name  | cpu | memory | topology      |
      | train | 1   | 1Gi    | required node |
    Then Job "train" waits

  @id.topology.overlapping-flavors @needs.topology-details @provisional
  Scenario: Two flavors that select the same node share its room
    Given a fleet of 1 node with 2 cpu
    And these flavors:
      | name  | fleet   | topology |
      | again | default | default  |
    And these queues:
      | name  | flavor  | cpu |
      | one   | default | 4   |
      | other | again   | 4   |
    When these Jobs run:
      | name  | queue | cpu |
      | first | one   | 2   |
    And Job "second" is submitted to "other"
    Then Job "second" waits
    When Job "first" succeeds
    Then Job "second" runs 1 pod

  @id.topology.unconstrained-false @needs.exact-placement @provisional
  Scenario: To say that a pod set is not unconstrained asks for nothing
    Given a fleet of 1 node with 1 cpu
    And a queue "team" with 1 cpu
    When these Jobs are submitted to "team":
      | name  | spec.template.metadata.annotations[kueue.x-k8s.io/podset-unconstrained-topology] |
      | train | false                                                                            |
    Then Job "train" runs 1 pod

  @id.topology.no-requests @needs.topology-details
  Scenario: A pod set that requests nothing gets no flavor, and so cannot be placed
    Given a fleet of 1 node with 1 cpu
    And a queue "team" with 1 cpu
    When these Jobs are submitted to "team":
      | name  | topology      | spec.template.spec.containers |
      | train | required node | [{name: main, image: none}]   |
    Then the Workload of "train" is pending
    And Job "train" waits
