@needs.topology @kubernetes.min.1.28
Feature: Upgrades and outages under placed gangs
  A gang keeps its places through what does not touch its nodes, and ends up whole after what does.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/2724-topology-aware-scheduling

  Background:
    Given a fleet of 3 racks of 2 nodes with 1 cpu
    And a queue "team" with 20 cpu
    And these Jobs run in "team":
      | name  | mode    | pods | topology      | backoff limit | spec.backoffLimitPerIndex |
      | train | Indexed | 2    | required rack | 100           | 100                       |

  @id.topology.upgrade @slow @kubernetes.min.1.29
  Scenario: The control plane is upgraded, and then the nodes rack by rack
    Given these Jobs run in "team":
      | name | mode    | pods | topology      | backoff limit | spec.backoffLimitPerIndex |
      | tune | Indexed | 2    | required rack | 100           | 100                       |
    When the control plane is upgraded
    Then no running Job is disturbed
    And the fleet has room for 2 pods of 1 cpu
    When the fleet is upgraded rack by rack
    Then within 2 minutes, Job "train" runs the indexes "0, 1"
    And within 2 minutes, Job "tune" runs the indexes "0, 1"
    And the Workload of "train" is placed in 1 rack
    And the Workload of "tune" is placed in 1 rack
    And the fleet has room for 2 pods of 1 cpu

  @id.topology.api-server-outage
  Scenario: Nodes are not taken for failed while the API server is away
    When the API server is restarted after 2 seconds
    And these Jobs run in "team":
      | name  | pods | topology       |
      | later | 4    | preferred rack |
    Then Job "train" is undisturbed
    And the fleet has room for 0 pods of 1 cpu
