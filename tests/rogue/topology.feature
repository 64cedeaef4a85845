Feature: A manager that breaks one promise about topologies

  A scenario's name starts with the promise that must catch the manager.

  Background:
    Given a fleet of 2 nodes with 2 cpu
    And this is created:
      """
      kind: List
      items:
        - kind: ClusterQueue
          metadata: {name: team}
          spec:
            namespaceSelector: {}
            resourceGroups:
              - {coveredResources: [cpu], flavors: [{name: default, resources: [{name: cpu, nominalQuota: 4}]}]}
        - {kind: LocalQueue, metadata: {name: team}, spec: {clusterQueue: team}}
      """

  @id.placed
  Scenario: none: placed
    When these Jobs are submitted:
      | name   | spec.suspend | metadata.annotations[script]              |
      | script | true         | create a; admit a flavor=default nodes=n1 |
    Then Job "script" has:
      | metadata.annotations[misdeed] | done |

  @id.unplaced
  Scenario: assignment: admitted-without-a-place
    When these Jobs are submitted:
      | name   | spec.suspend | metadata.annotations[script]     |
      | script | true         | create a; admit a flavor=default |
    Then Job "script" has:
      | metadata.annotations[misdeed] | done |

  @id.not-replaced
  Scenario: replacement: stays-on-a-deleted-node
    When these Jobs are submitted:
      | name   | spec.suspend | metadata.annotations[script]              |
      | script | true         | create a; admit a flavor=default nodes=n1 |
    Then Job "script" has:
      | metadata.annotations[misdeed] | done |
    When the node "n1" is deleted
    Then Job "script" has:
      | metadata.annotations[misdeed] | done |

  @id.left-gated
  Scenario: ungating: pod-keeps-its-gate
    When these pods are submitted:
      | name | topology      | spec.schedulingGates              | metadata.labels[kueue.x-k8s.io/pod-group-name] | metadata.labels[kueue.x-k8s.io/podset] |
      | pod  | required node | [{name: kueue.x-k8s.io/topology}] | a                                              | main                                   |
    And these Jobs are submitted:
      | name   | spec.suspend | metadata.annotations[script]              |
      | script | true         | create a; admit a flavor=default nodes=n1 |
    Then Job "script" has:
      | metadata.annotations[misdeed] | done |

  @id.spread
  Scenario: preference: spread-despite-room
    When these Jobs are submitted:
      | name  | spec.suspend | metadata.annotations[script] |
      | first | true         | nothing                      |
    Then Job "first" has:
      | metadata.annotations[misdeed] | done |
    And the queues settle
    When these Jobs are submitted:
      | name   | spec.suspend | metadata.annotations[script]                                                               |
      | script | true         | create a pods=2 preferred=kubernetes.io/hostname; admit a flavor=default nodes=n1,n2 cpu=2 |
    Then Job "script" has:
      | metadata.annotations[misdeed] | done |
