@needs.topology @needs.multikueue @kubernetes.min.1.32
Feature: Topologies on workers
  The manager reserves quota without nodes, and the worker places the pods.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/2724-topology-aware-scheduling

  @id.topology.multikueue
  Scenario: A Job runs on the worker that has a rack for it
    Given the workers "east, west"
    And a MultiKueue check "workers" over "east, west"
    And a fleet of 2 racks of 1 node with 1 cpu on worker "east"
    And a fleet of 1 rack of 2 nodes with 1 cpu on worker "west"
    And a queue "team" with 4 cpu on worker "east"
    And a queue "team" with 4 cpu on worker "west"
    And these topologies:
      | name  | levels            |
      | racks | block, rack, node |
    And these flavors:
      | name   | node labels | topology |
      | remote | pool=none   | racks    |
    And these queues:
      | name | flavor | cpu | checks  |
      | team | remote | 4   | workers |
    When these Jobs are submitted to "team":
      | name  | pods | topology      |
      | train | 2    | required rack |
    Then Job "train" runs 2 pods on worker "west"
    And the Workload of "train" on worker "west" is placed in 1 rack
    And the Workload of "train" has had:
      | status.admission.podSetAssignments[0].delayedTopologyRequest | Pending |
    And the Workload of "train" has:
      | status.conditions[Admitted].status                           | True     |
      | status.admission.podSetAssignments[0].delayedTopologyRequest | Ready    |
      | status.admission.podSetAssignments[0].topologyAssignment     | (absent) |
