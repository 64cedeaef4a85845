@needs.topology @kubernetes.min.1.28
Feature: Required, preferred and unconstrained placement
  Which of several domains with room is chosen is not a promise.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/topology_aware_scheduling/

  @id.topology.required
  Scenario Outline: All pods are in the one <level> that they require
    Given a fleet of 2 blocks of 2 racks of 2 nodes with 2 cpu
    And a queue "team" with 20 cpu
    When these Jobs run in "team":
      | name  | pods   | topology         |
      | train | <pods> | required <level> |
    Then the Workload of "train" is placed in 1 <level>

    Examples:
      | level | pods |
      | node  | 2    |
      | rack  | 4    |
      | block | 7    |

  @id.topology.fragmented
  Scenario: A Workload waits for a whole rack, however much is free in total
    Given a fleet of 2 racks of 2 nodes with 2 cpu
    And a queue "team" with 20 cpu
    And these Jobs run in "team":
      | name  | node selector             |
      | left  | kueue-conformance/rack=r1 |
      | right | kueue-conformance/rack=r2 |
    When these Jobs are submitted to "team":
      | name  | pods | topology      |
      | train | 4    | required rack |
    Then the Workload of "train" is pending
    And Job "train" waits
    And the fleet has room for 6 pods of 1 cpu
    When Job "right" succeeds
    Then the Workload of "train" is placed on "r2-*"
    And Job "train" runs 4 pods

  @id.topology.preferred
  Scenario Outline: <pods> pods that prefer a rack get <what>
    Given a fleet of these nodes:
      | name | block | rack | cpu |
      | a    | b1    | r1   | 2   |
      | b    | b1    | r2   | 2   |
      | c    | b1    | r3   | 2   |
      | d    | b2    | r1   | 2   |
      | e    | b2    | r1   | 1   |
    And a queue "team" with 20 cpu
    Then the queues settle
    When these Jobs run in "team":
      | name  | pods   | topology       |
      | train | <pods> | preferred rack |
    Then the Workload of "train" is placed in <domains>

    Examples:
      | pods | what              | domains  |
      | 3    | the one with room | 1 rack   |
      | 5    | one block         | 1 block  |
      | 9    | what there is     | 2 blocks |

  @id.topology.unconstrained
  Scenario: Unconstrained pods go anywhere, each of them whole
    Given a fleet of 3 blocks of 1 node with 3 cpu
    And a queue "team" with 20 cpu
    When these Jobs are submitted to "team":
      | name  | pods | cpu | topology      |
      | four  | 4    | 2   | unconstrained |
      | three | 3    | 2   | unconstrained |
    Then Job "three" runs 3 pods
    And the Workload of "three" is placed in 3 blocks
    And Job "four" waits

  @id.topology.every-resource
  Scenario: The scarcest resource of each node decides how many pods it takes
    Given a fleet of these nodes:
      | name     | cpu | nvidia.com/gpu |
      | few-cpus | 1   | 8              |
      | few-gpus | 8   | 4              |
      | no-gpus  | 8   |                |
    And a queue "team" with 20 cpu and 20 nvidia.com/gpu
    When these Jobs run in "team":
      | name  | pods | cpu | nvidia.com/gpu | topology      |
      | train | 3    | 1   | 2              | required rack |
    Then the Workload of "train" is placed on "few-*"
    And the Workload of "train" is placed as "1, 2" pods per node

  @id.topology.assignment
  Scenario: An assignment names only hosts if its Topology has them, and otherwise every level
    Given a fleet "hosted" of 1 node with 2 cpu
    And a fleet "other" of 2 racks of 2 nodes with 1 cpu
    And these topologies:
      | name  | levels      |
      | racks | block, rack |
    And these flavors:
      | name   | fleet | topology |
      | racked | other | racks    |
    And these queues:
      | name   | flavor | cpu |
      | fine   | hosted | 4   |
      | coarse | racked | 4   |
    When these Jobs run:
      | name   | queue  | pods | topology      |
      | first  | fine   | 2    | required rack |
      | second | coarse | 2    | required rack |
    Then the Workload of "first" has:
      | status.admission.podSetAssignments[0].topologyAssignment.levels                | [kubernetes.io/hostname] |
      | status.admission.podSetAssignments[0].topologyAssignment.slices[0].domainCount | 1                        |
    And the Workload of "second" has:
      | status.admission.podSetAssignments[0].topologyAssignment.levels | [kueue-conformance/block, kueue-conformance/rack] |
    And the Workload of "second" is placed in 1 rack
    And every pod of "second" has:
      | spec.nodeSelector[kueue-conformance/block] | b1         |
      | spec.nodeSelector[kueue-conformance/rack]  | r1 (or) r2 |
      | spec.nodeSelector[kubernetes.io/hostname]  | (absent)   |

  @id.topology.assignment-checked
  Scenario: An assignment whose lists differ in length is refused
    Given a fleet of 2 nodes with 1 cpu
    And a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name  | pods |
      | train | 2    |
    Then changing the Workload of "train" is refused, naming "topologyAssignment":
      | status.admission.podSetAssignments[0].topologyAssignment.slices | [{domainCount: 2, valuesPerLevel: [{individual: {roots: [a]}}], podCounts: {universal: 1}}] |

  @id.topology.wide
  Scenario: A gang of 32 pods fills one block of a larger fleet
    Given a fleet of 2 blocks of 4 racks of 4 nodes with 8 nvidia.com/gpu
    And a queue "team" with 256 nvidia.com/gpu
    When these Jobs run in "team":
      | name  | mode    | pods | nvidia.com/gpu | topology       |
      | train | Indexed | 32   | 4              | required block |
    Then the Workload of "train" is placed in 16 nodes
    And the ranks of the Workload of "train" are together in each rack

  @id.topology.slices
  Scenario: Each rack holds whole slices, and may hold several
    Given a fleet of these nodes:
      | name | rack | cpu |
      | a    | r1   | 5   |
      | b    | r2   | 3   |
      | c    | r3   | 1   |
    And a queue "team" with 20 cpu
    When these Jobs are submitted to "team":
      | name  | pods | slices     |
      | eight | 8    | 2 per rack |
      | six   | 6    | 2 per rack |
    Then the Workload of "six" is placed as "4, 2" pods per rack
    And Job "eight" waits

  @id.topology.slices.within-level
  Scenario: The level of the whole pod set holds beside that of its slices
    Given a fleet of these nodes:
      | name | block | rack | cpu |
      | a    | b1    | r1   | 3   |
      | b    | b1    | r2   | 1   |
      | c    | b2    | r1   | 2   |
      | d    | b2    | r2   | 3   |
    And a queue "team" with 20 cpu
    When these Jobs run in "team":
      | name  | pods | topology       | slices     |
      | train | 4    | required block | 2 per rack |
    Then the Workload of "train" is placed on "c, d"

  @id.topology.slices.wrong-order
  Scenario: Slices that are wider than their pod set, or than the layer before, never start
    Given a fleet of 1 node with 20 cpu
    And a queue "team" with 20 cpu
    When these Jobs are submitted to "team":
      | name     | pods | topology       | slices                 |
      | wider    | 4    | required rack  | 2 per block            |
      | reversed | 4    | required block | 4 per node, 2 per rack |
      | equal    | 4    | required rack  | 2 per rack             |
    Then Job "equal" runs 4 pods
    And Job "wider" waits
    And Job "reversed" waits

  @id.topology.slices.layers
  Scenario: Every layer of slices holds at once
    Given a fleet of these nodes:
      | name   | rack | cpu |
      | odd-1  | r1   | 3   |
      | odd-2  | r1   | 1   |
      | even-1 | r2   | 3   |
      | even-2 | r2   | 3   |
      | even-3 | r3   | 5   |
    And a queue "team" with 20 cpu
    When these Jobs run in "team":
      | name  | mode    | pods | topology       | slices                 |
      | train | Indexed | 8    | required block | 4 per rack, 2 per node |
    Then the Workload of "train" is placed on "even-*"
    And the Workload of "train" is placed as "2, 2, 4" pods per node
    And the ranks of the Workload of "train" are together in each rack

  @id.topology.partial @needs.topology-details @needs.partial-admission
  Scenario: A Job that may shrink gets as many pods as have both quota and room
    Given a fleet of 2 racks of 1 node with 3 cpu
    And a queue "team" with 5 cpu
    When these Jobs are submitted to "team":
      | name  | pods | min pods | topology      |
      | train | 6    | 2        | required rack |
    Then Job "train" runs 3 pods
    And queue "team" has 3 cpu reserved
