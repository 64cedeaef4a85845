@needs.topology @kubernetes.min.1.28
Feature: Losing nodes, and the manager with them
  A lost node says nothing, so its pods stay terminating while others take their place.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/2724-topology-aware-scheduling

  Background:
    Given a fleet of 1 rack of 2 nodes with 1 cpu
    And a queue "team" with 20 cpu
    And these Jobs run in "team":
      | name  | mode    | pods | topology      | backoff limit |
      | train | Indexed | 2    | required rack | 100           |
    And these nodes join the fleet:
      | name     | rack | cpu |
      | r1-spare | r1   | 1   |
      | r2-n1    | r2   | 1   |
      | r2-n2    | r2   | 1   |
    Then the queues settle

  @id.topology.node-lost @slow
  Scenario: A lost node is replaced in its rack, and its return changes nothing
    Then from now on, the Workload of "train" has the condition Admitted=True
    When the node "r1-n1" is lost
    And the pods on the node "r1-n1" are evicted
    Then from now on, the Workload of "train" is placed on "r1-n2, r1-spare"
    And within 1 minute, Job "train" runs the indexes "0, 1"
    When the node "r1-n1" is back
    Then the fleet has room for 3 pods of 1 cpu

  @id.topology.rack-lost @slow
  Scenario: A gang whose rack is lost starts again in another
    When the nodes "r1-*" are lost
    And the pods on the nodes "r1-*" are evicted
    Then the Workload of "train" has had the condition Evicted=True/NodeFailures
    And the Workload of "train" is placed on "r2-*"
    And within 1 minute, Job "train" runs the indexes "0, 1"
    When the nodes "r1-*" are back
    Then the fleet has room for 3 pods of 1 cpu

  @id.topology.killed-in-replacement
  Scenario Outline: The manager is killed after write <write> of a replacement
    When write <write> of the implementation to "workloads" is followed by a crash
    And the node "r1-n1" is deleted
    Then the Workload of "train" is placed on "r1-n2, r1-spare"
    And the Workload of "train" has:
      | status.unhealthyNodes | (absent) |
    And within 1 minute, Job "train" runs the indexes "0, 1"
    And no running Job loses its admission

    Examples:
      | write |
      | 1     |
      | 2     |

  @id.topology.deleted-while-stopped
  Scenario: A node that was deleted while the manager was down is replaced
    When the implementation is killed
    And the node "r1-n1" is deleted
    And the implementation is started
    Then the Workload of "train" is placed on "r1-n2, r1-spare"
    And no running Job loses its admission
