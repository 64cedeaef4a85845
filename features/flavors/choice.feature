@core
Feature: Choosing a flavor
  Each pod set gets the first flavor of each resource group that suits it and has room.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/cluster_queue/#flavors-and-resources

  Background:
    Given these flavors:
      | name     | node labels   |
      | reserved | pool=reserved |
      | spot     | pool=spot     |

  @id.flavors.in-order
  Scenario: Flavors are filled in the order of the ClusterQueue
    Given these queues:
      | name | flavor   | cpu |
      | team | spot     | 1   |
      | team | reserved | 9   |
    When these Jobs run in "team":
      | name   |
      | first  |
      | second |
    Then the pod of "first" has:
      | spec.nodeSelector | {pool: spot} |
    And the pod of "second" has:
      | spec.nodeSelector | {pool: reserved} |

  @id.flavors.not-split
  Scenario: A Job is not spread over two flavors
    Given these queues:
      | name | flavor   | cpu |
      | team | reserved | 1   |
      | team | spot     | 1   |
    When these Jobs are submitted to "team":
      | name  | pods |
      | train | 2    |
    Then the Workload of "train" is pending
    And Job "train" waits

  @id.flavors.one-per-group
  Scenario: The resources of one group all come from one flavor
    Given these queues:
      | name | flavor   | cpu | memory |
      | team | reserved | 4   | 1Gi    |
      | team | spot     | 4   | 4Gi    |
    When Job "train" is submitted to "team" with 1 cpu and 2Gi memory
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[main].flavors | {cpu: spot, memory: spot} |

  @id.flavors.groups-apart
  Scenario: Each resource group chooses its own flavor
    Given these flavors:
      | name  | node labels |
      | small | gpu=small   |
      | large | gpu=large   |
    And these queues:
      | name | flavor   | cpu | example.com/gpu |
      | team | reserved | 1   |                 |
      | team | spot     | 1   |                 |
      | team | small    |     | 1               |
      | team | large    |     | 2               |
    When Job "train" is submitted to "team" with 1 cpu and 2 example.com/gpu
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[main].flavors | {cpu: reserved, example.com/gpu: large} |
    And the pod of "train" has:
      | spec.nodeSelector | {pool: reserved, gpu: large} |

  @id.flavors.pod-sets-apart
  Scenario: Each pod set chooses its own flavor
    Given these queues:
      | name | flavor   | cpu |
      | team | reserved | 2   |
      | team | spot     | 2   |
    When this is created:
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        queueName: team
        podSets:
          - name: driver
            template:
              spec:
                containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
          - name: workers
            count: 2
            template:
              spec:
                containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
      """
    Then Workload "manual" has:
      | status.admission.podSetAssignments[driver].flavors  | {cpu: reserved} |
      | status.admission.podSetAssignments[workers].flavors | {cpu: spot}     |
