Feature: A rogue manager

  Every step here passes. Only the invariants can tell that something was wrong.

  @id.rogue
  Scenario Outline: <job>
    Given this is created:
      """
      kind: ClusterQueue
      metadata: {name: team}
      spec:
        namespaceSelector: {}
        resourceGroups:
          - coveredResources: [cpu]
            flavors: [{name: default, resources: [{name: cpu, nominalQuota: 1}]}]
      """
    And this is created:
      """
      kind: LocalQueue
      metadata: {name: team}
      spec: {clusterQueue: team}
      """
    When these Jobs are submitted:
      | name  | spec.suspend |
      | <job> | true         |
    Then Job "<job>" has:
      | metadata.annotations[misdeed] | done |

    Examples:
      | job         |
      | honest      |
      | over-quota  |
      | unadmitted  |
      | finished    |
      | deactivated |
      | unreserved  |
      | unbooked    |
