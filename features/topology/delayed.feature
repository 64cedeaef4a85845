@needs.topology @kubernetes.min.1.28 @needs.provisioning
Feature: Placing pods once their nodes are provisioned
  With a provisioning check, quota is reserved first, and the pods are placed when every check is Ready.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/2724-topology-aware-scheduling

  Background:
    Given a fleet of 1 node with 1 cpu
    And a provisioning check "nodes" with:
      | spec.podSetUpdates.nodeSelector | [{key: pool, valueFromProvisioningClassDetail: Pool}] |
    And these queues:
      | name | cpu | checks |
      | team | 4   | nodes  |
    And these Jobs are submitted to "team":
      | name  | pods | topology      |
      | train | 2    | required rack |
    Then the Workload of "train" has:
      | status.conditions[QuotaReserved].status                      | True     |
      | status.admission.podSetAssignments[0].delayedTopologyRequest | Pending  |
      | status.admission.podSetAssignments[0].topologyAssignment     | (absent) |

  @id.topology.delayed
  Scenario: The pods are placed on the nodes that the request names
    When these nodes join the fleet:
      | name   | rack | cpu | labels     |
      | theirs | r0   | 2   | pool=other |
      | ours   | r2   | 4   | pool=new   |
    Then the Workload of "train" lacks the condition Admitted=True
    When the ProvisioningRequest of "train" is changed:
      | status.provisioningClassDetails[Pool] | new |
    And the autoscaler marks the request of "train" as Provisioned
    Then the Workload of "train" is placed on "ours"
    And the Workload of "train" has:
      | status.admission.podSetAssignments[0].delayedTopologyRequest | Ready |
    And Job "train" runs 2 pods

  @id.topology.delayed.late-nodes
  Scenario: The Workload keeps its quota until the nodes are there, also through a restart
    When the autoscaler marks the request of "train" as Provisioned
    Then the Workload of "train" has:
      | status.admissionChecks[nodes].state | Ready |
    And from now on, the Workload of "train" has the condition QuotaReserved=True
    And the Workload of "train" lacks the condition Admitted=True
    When the implementation is killed and restarted
    Then the Workload of "train" lacks the condition Admitted=True
    When these nodes join the fleet:
      | name | cpu |
      | n2   | 1   |
    Then within 1 minute, Job "train" runs 2 pods
