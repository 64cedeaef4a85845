@needs.topology @kubernetes.min.1.28
Feature: Topologies and their flavors
  A Topology lists node labels, widest first. A ResourceFlavor that names one places pods by it.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/topology_aware_scheduling/

  @id.topology.levels
  Scenario Outline: A Topology with <what> is refused
    Then this is refused, naming "spec.levels":
      """
      kind: Topology
      metadata: {name: wrong}
      spec: {levels: <levels>}
      """

    Examples:
      | what              | levels                                                               |
      | no level          | []                                                                   |
      | a level twice     | [{nodeLabel: example.com/rack}, {nodeLabel: example.com/rack}]       |
      | hosts above racks | [{nodeLabel: kubernetes.io/hostname}, {nodeLabel: example.com/rack}] |

  @id.topology.frozen
  Scenario: The levels of a Topology cannot be edited
    Given these topologies:
      | name  | levels      |
      | racks | block, rack |
    Then changing Topology "racks" is refused, naming "spec.levels":
      | spec.levels[1].nodeLabel | example.com/row |

  @id.topology.flavor-labels
  Scenario: A flavor with a topology needs a node label
    Then this is refused, naming "nodeLabel":
      """
      kind: ResourceFlavor
      metadata: {name: anywhere}
      spec: {topologyName: racks}
      """

  @id.topology.flavor-frozen
  Scenario: A flavor may gain a topology, and then only its taints may change
    Given these topologies:
      | name  | levels |
      | racks | rack   |
    And these flavors:
      | name | node labels | tolerations          |
      | gpu  | pool=gpu    | spot=true:NoSchedule |
    When ResourceFlavor "gpu" is changed:
      | spec.topologyName | racks |
    And ResourceFlavor "gpu" is changed:
      | spec.nodeTaints | [{key: gpu, value: "true", effect: NoSchedule}] |
    Then changing ResourceFlavor "gpu" is refused, naming "immutable":
      | spec.nodeLabels[pool] | other |
    And changing ResourceFlavor "gpu" is refused, naming "immutable":
      | spec.tolerations[0].value | "false" |
    And changing ResourceFlavor "gpu" is refused, naming "immutable":
      | spec.topologyName | other |

  @id.topology.missing
  Scenario: A queue is inactive until the Topology of its flavor exists
    Given a fleet of 1 node with 1 cpu
    And these flavors:
      | name | fleet   | topology |
      | late | default | racks    |
    And these queues:
      | name | flavor | cpu |
      | team | late   | 1   |
    And Job "train" is submitted to "team"
    Then ClusterQueue "team" has the condition Active=False/TopologyNotFound
    When these topologies:
      | name  | levels     |
      | racks | rack, node |
    Then ClusterQueue "team" has the condition Active=True
    And Job "train" runs 1 pod

  @id.topology.in-use @needs.topology-details
  Scenario: A deleted Topology works on until no flavor names it
    Given a fleet of 1 node with 1 cpu
    And a queue "team" with 1 cpu
    Then Topology "default" has:
      | metadata.finalizers[0] | kueue.x-k8s.io/resource-in-use |
    When Topology "default" is deleted
    And Job "train" is submitted to "team"
    Then the Workload of "train" is placed on "n1"
    When Job "train" succeeds
    And ClusterQueue "team" is deleted
    And ResourceFlavor "default" is deleted
    Then Topology "default" does not exist

  @id.topology.v1beta1 @needs.api-conversion
  Scenario: A Topology may be written, and an assignment read, in v1beta1
    Given a fleet of 2 racks of 1 node with 2 cpu
    And this is created in v1beta1:
      """
      kind: Topology
      metadata: {name: racks}
      spec: {levels: [{nodeLabel: kueue-conformance/block}, {nodeLabel: kueue-conformance/rack}]}
      """
    And these flavors:
      | name   | fleet   | topology |
      | racked | default | racks    |
    And these queues:
      | name | flavor | cpu |
      | team | racked | 4   |
    When these Jobs run in "team":
      | name  | pods | topology       |
      | train | 4    | required block |
    Then the Workload of "train" reads in v1beta1:
      | status.admission.podSetAssignments[0].topologyAssignment.levels               | (count) 2  |
      | status.admission.podSetAssignments[0].topologyAssignment.domains              | (count) 2  |
      | status.admission.podSetAssignments[0].topologyAssignment.domains[0].values[0] | b1         |
      | status.admission.podSetAssignments[0].topologyAssignment.domains[0].values[1] | r1 (or) r2 |
      | status.admission.podSetAssignments[0].topologyAssignment.domains[1].count     | 2          |
    When the Workload of "train" is written back in v1beta1
    Then the Workload of "train" is placed as "2, 2" pods per rack
    And Job "train" is undisturbed
