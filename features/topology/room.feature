@needs.topology @kubernetes.min.1.28
Feature: Room on nodes
  A Workload needs both quota and room. Room is what usable nodes offer, less assignments and other pods.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/topology_aware_scheduling/

  @id.topology.usable-nodes
  Scenario: Only a node that is Ready, uncordoned and fully labelled counts
    Given a fleet of these nodes:
      | name     | rack | cpu |
      | good     |      | 1   |
      | cordoned |      | 4   |
      | unready  |      | 4   |
      | rackless | none | 4   |
    And a fleet "other" of 1 node with 4 cpu
    And a queue "team" with 20 cpu
    And the node "cordoned" is cordoned
    And the node "unready" is not ready
    Then the queues settle
    When these Jobs are submitted to "team":
      | name   | pods | topology      |
      | pair   | 2    | unconstrained |
      | single | 1    | unconstrained |
    Then the Workload of "single" is placed on "good"
    And Job "pair" waits

  @id.topology.allocatable
  Scenario: A node offers what is allocatable, not its capacity
    Given a fleet of 1 node with 4 cpu
    And a queue "team" with 20 cpu
    And Node "n1" is changed:
      | status.allocatable[cpu] | 2 |
    Then the queues settle
    When Job "train" is submitted to "team" with 3 cpu
    Then Job "train" waits
    When Node "n1" is changed:
      | status.allocatable[cpu] | 3 |
    Then Job "train" runs 1 pod

  @id.topology.same-rack-name
  Scenario: Racks of one name in two blocks are two racks
    Given a fleet of 2 blocks of 1 rack of 1 node with 2 cpu
    And a queue "team" with 20 cpu
    When these Jobs are submitted to "team":
      | name  | pods | topology      |
      | train | 3    | required rack |
    Then the Workload of "train" is pending
    And Job "train" waits

  @id.topology.quota-and-room
  Scenario: Room does not make up for quota
    Given a fleet of 2 nodes with 8 nvidia.com/gpu
    And a queue "team" with 8 nvidia.com/gpu
    When these Jobs run in "team":
      | name  | nvidia.com/gpu |
      | first | 8              |
    And Job "second" is submitted to "team" with 8 nvidia.com/gpu
    Then Job "second" waits
    And the fleet has room for 1 pod of 8 nvidia.com/gpu

  @id.topology.held-without-pods @provisional
  Scenario: An assignment takes room although its pods do not exist
    Given a fleet of 1 node with 2 cpu
    And an external check "budget"
    And these queues:
      | name    | cpu | checks |
      | checked | 4   | budget |
      | team    | 4   |        |
    When Job "held" is submitted to "checked" with 2 cpu
    Then the Workload of "held" has:
      | status.admission.podSetAssignments[0].topologyAssignment.levels[0] | kubernetes.io/hostname |
      | status.admission.podSetAssignments[0].delayedTopologyRequest       | (absent)               |
    When Job "train" is submitted to "team"
    Then Job "train" waits
    When Job "held" is deleted
    Then Job "train" runs 1 pod

  @id.topology.foreign-pod
  Scenario: A pod that was not placed takes room until it ends
    Given a fleet of 1 node with 4 cpu
    And a queue "team" with 20 cpu
    And these pods are submitted:
      | name  | cpu | node |
      | agent | 2   | n1   |
    Then the pod "agent" runs
    And the queues settle
    When these Jobs are submitted to "team":
      | name  | cpu |
      | large | 3   |
      | small | 1   |
    Then Job "small" runs 1 pod
    And Job "large" waits
    When the pod "agent" succeeds
    Then Job "large" runs 1 pod

  @id.topology.foreign-pod.deleted
  Scenario: So does deleting it
    Given a fleet of 1 node with 2 cpu
    And a queue "team" with 20 cpu
    And these pods are submitted:
      | name  | cpu | node |
      | agent | 2   | n1   |
    Then the pod "agent" runs
    And the queues settle
    When Job "train" is submitted to "team"
    Then Job "train" waits
    When Pod "agent" is deleted
    Then Job "train" runs 1 pod

  @id.topology.own-pods
  Scenario: A pod that was placed is not counted a second time
    Given a fleet of 1 node with 4 cpu
    And a queue "team" with 20 cpu
    When these Jobs run in "team":
      | name   | pods | topology      |
      | first  | 1    | required node |
      | second | 1    |               |
    Then the queues settle
    When these Jobs run in "team":
      | name  | pods |
      | third | 2    |
    Then the fleet has room for 0 pods of 1 cpu

  @id.topology.pod-limit @needs.topology-details
  Scenario: A node takes no more pods than it allows
    Given a fleet of 2 nodes with 8 cpu and 2 pods
    And a queue "team" with 20 cpu
    When these Jobs are submitted to "team":
      | name    | pods | topology      |
      | crowded | 3    | required node |
      | spread  | 4    | required rack |
    Then the Workload of "spread" is placed as "2, 2" pods per node
    And Job "crowded" waits

  @id.topology.taints @needs.topology-details
  Scenario: A pod set is kept off the nodes whose taints it does not tolerate
    Given a fleet of these nodes:
      | name     | cpu | taints                    |
      | disliked | 1   | busy=yes:PreferNoSchedule |
      | reserved | 4   | team=a:NoSchedule         |
    And a queue "team" with 20 cpu
    When these Jobs are submitted to "team":
      | name     | cpu | tolerations       |
      | plain    | 1   |                   |
      | refused  | 2   |                   |
      | tolerant | 2   | team=a:NoSchedule |
    Then the Workload of "plain" is placed on "disliked"
    And the Workload of "tolerant" is placed on "reserved"
    And Job "refused" waits
    When the node "reserved" loses the taint "team=a:NoSchedule"
    Then Job "refused" runs 1 pod

  @id.topology.selectors @needs.topology-details
  Scenario: It is kept to the nodes that its selector and affinity accept
    Given a fleet of these nodes:
      | name | cpu | labels     |
      | old  | 2   | model=old  |
      | new  | 8   | model=new  |
      | next | 9   | model=next |
    And a queue "team" with 20 cpu
    When these Jobs run in "team":
      | name      | node selector | spec.template.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms |
      | selecting | model=new     |                                                                                                           |
      | affine    |               | [{matchExpressions: [{key: model, operator: NotIn, values: [old, new]}]}]                                 |
    Then the Workload of "selecting" is placed on "new"
    And the Workload of "affine" is placed on "next"

  @id.topology.whole-pods @needs.exact-placement @provisional
  Scenario: A pod must fit on one node, also where the Topology ends at racks
    Given a fleet of 2 nodes with 1 cpu
    And these topologies:
      | name  | levels |
      | racks | rack   |
    And these flavors:
      | name   | fleet   | topology |
      | racked | default | racks    |
    And these queues:
      | name | flavor | cpu |
      | team | racked | 4   |
    When Job "train" is submitted to "team" with 2 cpu
    Then Job "train" waits

  @id.topology.more-room @needs.topology-details
  Scenario: A waiting Workload is tried again when a node joins, is uncordoned or recovers
    Given a fleet of 2 nodes with 1 cpu
    And a queue "team" with 20 cpu
    And the node "n1" is cordoned
    And the node "n2" is not ready
    Then the queues settle
    When these Jobs are submitted to "team":
      | name  | count |
      | train | 3     |
    Then exactly 3 of the Jobs "train-*" wait
    When the node "n1" is uncordoned
    Then exactly 1 of the Jobs "train-*" runs
    When the node "n2" is back
    Then exactly 2 of the Jobs "train-*" run
    When these nodes join the fleet:
      | name | cpu |
      | n3   | 1   |
    Then exactly 3 of the Jobs "train-*" run

  @id.topology.race @needs.topology-details
  Scenario: Queues that share no quota are never given the same room
    Given a fleet of 2 nodes with 2 cpu
    And these queues:
      | name  | cpu |
      | red   | 20  |
      | green | 20  |
      | blue  | 20  |
    When these Jobs are submitted:
      | name      | count | queue |
      | job-red   | 3     | red   |
      | job-green | 3     | green |
      | job-blue  | 3     | blue  |
    Then exactly 4 of the Jobs "job-*" run

  @id.topology.restart @needs.topology-details
  Scenario: Room that is taken stays taken after a restart
    Given a fleet of 2 nodes with 2 cpu
    And a queue "team" with 20 cpu
    And these pods are submitted:
      | name  | cpu | node |
      | agent | 2   | n1   |
    Then the pod "agent" runs
    And the queues settle
    When these Jobs run in "team":
      | name  | cpu |
      | first | 2   |
    And Job "second" is submitted to "team"
    Then Job "second" waits
    When the implementation is killed and restarted
    Then Job "second" waits
    And Job "first" is undisturbed
    When Job "first" succeeds
    Then the Workload of "second" is placed on "n2"
