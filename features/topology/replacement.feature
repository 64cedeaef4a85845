@needs.topology @kubernetes.min.1.28
Feature: What a replacement keeps
  The new nodes keep the request true, and pods that cannot start are made anew.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/2724-topology-aware-scheduling

  @id.topology.replacement.several
  Scenario: The pods of one node may go to several, also to one that is in use
    Given a fleet of these nodes:
      | name    | cpu |
      | failing | 2   |
      | kept    | 1   |
    And a queue "team" with 20 cpu
    And these Jobs run in "team":
      | name  | pods | topology      | backoff limit |
      | train | 3    | required rack | 100           |
    And Node "kept" is changed:
      | status.allocatable[cpu] | 2 |
    And these nodes join the fleet:
      | name  | cpu |
      | spare | 1   |
    Then the queues settle
    When the node "failing" is deleted
    Then the Workload of "train" is placed on "kept, spare"
    And the Workload of "train" is placed as "2, 1" pods per node
    And no running Job loses its admission

  @id.topology.replacement.slice
  Scenario: A broken slice is made whole in its own rack
    Given a fleet of 2 racks of 2 nodes with 1 cpu
    And a queue "team" with 20 cpu
    And these Jobs run in "team":
      | name  | pods | topology       | slices     | backoff limit |
      | train | 4    | required block | 2 per rack | 100           |
    And these nodes join the fleet:
      | name | rack | cpu |
      | far  | r1   | 1   |
      | near | r2   | 4   |
    Then the queues settle
    When the node "r2-n1" is deleted
    Then the Workload of "train" is placed on "r1-*, r2-n2, near"
    And no running Job loses its admission

  @id.topology.replacement.stuck-pod
  Scenario: A pod that was sent to a node which then failed is ended, so that another is made
    Given a fleet of 1 node with 1 cpu
    And a queue "team" with 20 cpu
    And these Jobs are submitted to "team":
      | name  | topology      | backoff limit | spec.template.spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution |
      | train | required rack | 100           | [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: absent}}}]   |
    Then the pod of "train" has:
      | spec.nodeSelector[kubernetes.io/hostname] | (matches) .*n1 |
      | spec.nodeName                             | (absent)       |
    When these nodes join the fleet:
      | name  | cpu |
      | spare | 1   |
    And the node "n1" is not ready
    Then some pod of "train" has the condition TerminatedByKueue=True/UnschedulableOnAssignedNode
    And some pod of "train" has:
      | status.phase | Failed |
    And the Workload of "train" is placed on "spare"

  @id.topology.replacement.patient
  Scenario: Without failing fast, the node stays listed until it recovers or another is found
    Given the implementation is configured with:
      """
      featureGates: {TASFailedNodeReplacementFailFast: false}
      """
    And a fleet of 2 nodes with 1 cpu
    And a queue "team" with 20 cpu
    And these Jobs run in "team":
      | name  | pods | topology      | backoff limit |
      | train | 2    | required rack | 100           |
    Then from now on, the Workload of "train" has the condition Admitted=True
    When the node "n1" is not ready
    And the pods on the node "n1" are evicted
    Then the Workload of "train" has:
      | status.unhealthyNodes[0].name | (matches) .*n1 |
    When the node "n1" is back
    Then the Workload of "train" has:
      | status.unhealthyNodes | (absent) |
    When the node "n2" is deleted
    Then the Workload of "train" has:
      | status.unhealthyNodes[0].name | (matches) .*n2 |
    When these nodes join the fleet:
      | name  | cpu |
      | spare | 1   |
    Then the Workload of "train" is placed on "n1, spare"

  @id.topology.hostname-label @needs.exact-placement @provisional
  Scenario: A node whose name differs from its hostname label has not failed
    Given a fleet of these nodes:
      | name | hostname | cpu |
      | n1   | host     | 1   |
    And a queue "team" with 20 cpu
    When these Jobs are submitted to "team":
      | name  | topology      |
      | train | required node |
    Then the Workload of "train" has had the condition Admitted=True
    And for 3 seconds, the Workload of "train" lacks the condition Evicted=True
    And all along, the Workload of "train" lacks the condition Evicted=True
    And Job "train" runs 1 pod
