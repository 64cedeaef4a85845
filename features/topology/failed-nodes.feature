@needs.topology @kubernetes.min.1.28
Feature: Replacing a node that has failed
  The pods of a failed node get other nodes, and the rest of the Workload runs on.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/2724-topology-aware-scheduling

  Background:
    Given a fleet of 2 nodes with 1 cpu
    And these queues:
      | name | cpu | preemption    |
      | team | 20  | LowerPriority |
    And these Jobs run in "team":
      | name  | priority | mode    | pods | topology      | backoff limit | tolerations         |
      | train | 5        | Indexed | 2    | required rack | 100           | spot=yes:NoSchedule |

  @id.topology.node-deleted
  Scenario: A deleted node is replaced within the required rack
    Given these nodes join the fleet:
      | name | rack | cpu |
      | far  | r0   | 1   |
      | near | r1   | 4   |
    Then the queues settle
    When the node "n1" is deleted
    Then the Workload of "train" is placed on "n2, near"
    And the Workload of "train" has had:
      | status.unhealthyNodes[0].name | (matches) .*n1 |
    And the Workload of "train" has:
      | status.unhealthyNodes | (absent) |
    And within 1 minute, Job "train" runs the indexes "0, 1"
    And no running Job loses its admission

  @id.topology.node-not-ready
  Scenario: A node that is not Ready has failed only once its pods are gone
    Given these nodes join the fleet:
      | name  | cpu |
      | spare | 1   |
    When the node "n1" is not ready
    Then for 3 seconds, the Workload of "train" is placed on "n1, n2"
    When the pods on the node "n1" are evicted
    Then the Workload of "train" is placed on "n2, spare"
    And no running Job loses its admission

  @id.topology.node-recovers
  Scenario: A node that recovers with its pods is kept
    Given these nodes join the fleet:
      | name  | cpu |
      | spare | 1   |
    When the node "n1" is not ready
    And the node "n1" is back
    Then for 2 seconds, the Workload of "train" is placed on "n1, n2"
    And Job "train" is undisturbed

  @id.topology.node-tainted
  Scenario: A node with a taint that evicts its pods is replaced
    Given these nodes join the fleet:
      | name  | cpu |
      | spare | 1   |
    When the node "n1" gets the taint "repair=yes:NoExecute"
    Then the Workload of "train" is placed on "n2, spare"
    And no running Job loses its admission

  @id.topology.node-tainted.harmless
  Scenario: A taint that is tolerated, or only a preference, changes nothing
    Given these nodes join the fleet:
      | name  | cpu |
      | spare | 1   |
    When the node "n1" gets the taint "spot=yes:NoSchedule, busy=yes:PreferNoSchedule"
    And the pods on the node "n1" are evicted
    Then for 3 seconds, the Workload of "train" is placed on "n1, n2"

  @id.topology.node-drained
  Scenario: A cordoned node is kept while its pods run, and replaced when it is drained
    Given these nodes join the fleet:
      | name  | cpu |
      | spare | 1   |
    When the node "n1" is cordoned
    Then for 2 seconds, the Workload of "train" is placed on "n1, n2"
    When the node "n1" is drained
    Then the Workload of "train" is placed on "n2, spare"
    And no running Job loses its admission

  @id.topology.no-replacement
  Scenario: With no node to take its place, the Workload is evicted and placed afresh
    Given these nodes join the fleet:
      | name  | rack | cpu |
      | other | r2   | 2   |
    Then the queues settle
    When the node "n1" is deleted
    Then the Workload of "train" has had the condition Evicted=True/NodeFailures
    And the Workload of "train" is placed on "other"
    And the Workload of "train" has:
      | status.conditions[Requeued].status | True     |
      | status.unhealthyNodes              | (absent) |

  @id.topology.no-preemption-for-replacement
  Scenario: A replacement is not found by preempting
    Given these nodes join the fleet:
      | name  | cpu |
      | spare | 1   |
    And these Jobs run in "team":
      | name | priority |
      | low  | 1        |
    When the node "n1" is deleted
    Then the Workload of "train" has had the condition Evicted=True/NodeFailures

  @id.topology.two-nodes-fail
  Scenario: Two nodes that have failed at once evict the Workload
    Given these nodes join the fleet:
      | name  | cpu |
      | spare | 2   |
    When the implementation is stopped
    And the nodes "n1, n2" are deleted
    And the implementation is started
    Then the Workload of "train" has had the condition Evicted=True/NodeFailures
    And the Workload of "train" is placed on "spare"

  @id.topology.nodes-fail-in-turn
  Scenario: Nodes that fail one after the other are replaced in turn
    Given these nodes join the fleet:
      | name  | cpu |
      | spare | 2   |
    Then from now on, the Workload of "train" has the condition Admitted=True
    When the node "n1" is deleted
    Then the Workload of "train" is placed on "n2, spare"
    And the Workload of "train" has:
      | status.unhealthyNodes | (absent) |
    When the node "n2" is deleted
    Then the Workload of "train" is placed on "spare"
