Feature: Validating queues and cohorts
  Promised by https://kueue.sigs.k8s.io/docs/reference/kueue.v1beta2/

  @core @id.validation.cluster-queue.quota
  Scenario Outline: A ClusterQueue's quota must make sense
    Then this is refused, naming "<field>":
      """
      kind: ClusterQueue
      metadata: {name: team}
      spec:
        cohortName: <cohort>
        resourceGroups:
          - coveredResources: [cpu]
            flavors:
              - name: default
                resources: [{name: cpu, <quota>}]
      """

    Examples:
      | case                     | cohort | quota                               | field          |
      | negative quota           | null   | nominalQuota: -1                    | nominalQuota   |
      | negative borrowing limit | all    | nominalQuota: 1, borrowingLimit: -1 | borrowingLimit |
      | negative lending limit   | all    | nominalQuota: 1, lendingLimit: -1   | lendingLimit   |
      | borrowing without cohort | null   | nominalQuota: 1, borrowingLimit: 1  | borrowingLimit |
      | lending without cohort   | null   | nominalQuota: 1, lendingLimit: 1    | lendingLimit   |
      | lending more than it has | all    | nominalQuota: 1, lendingLimit: 2    | lendingLimit   |

  @core @id.validation.cluster-queue.groups
  Scenario Outline: Each flavor lists its group's resources, and nothing is in two groups
    Given these queues:
      | name | flavor   | cpu | memory | example.com/gpu |
      | team | standard | 1   | 1Gi    |                 |
      | team | gpu      |     |        | 1               |
    Then changing ClusterQueue "team" is refused, naming "resourceGroups":
      | spec.resourceGroups<path> | <value> |

    Examples:
      | case                   | path                             | value                                                                                        |
      | resource missing       | [0].flavors[0].resources[memory] | (absent)                                                                                     |
      | resource not covered   | [1].flavors[0].resources[0].name | example.com/tpu                                                                              |
      | flavor in two groups   | [1].flavors[0].name              | standard                                                                                     |
      | resource in two groups | [1]                              | {coveredResources: [cpu], flavors: [{name: gpu, resources: [{name: cpu, nominalQuota: 1}]}]} |

  @core @id.validation.cluster-queue.policy
  Scenario Outline: A ClusterQueue's policies must make sense
    Then this is refused, naming "<field>":
      """
      kind: ClusterQueue
      metadata: {name: team}
      spec:
        <spec>
      """

    Examples:
      | case                    | field               | spec                                                                                  |
      | unknown strategy        | queueingStrategy    | queueingStrategy: Random                                                              |
      | unknown stop policy     | stopPolicy          | stopPolicy: Pause                                                                     |
      | selector without values | namespaceSelector   | namespaceSelector: {matchExpressions: [{key: team, operator: In}]}                    |
      | borrowing, no reclaim   | reclaimWithinCohort | preemption: {reclaimWithinCohort: Never, borrowWithinCohort: {policy: LowerPriority}} |
      | negative weight         | fairSharing         | fairSharing: {weight: -1}                                                             |

  @core @id.validation.cluster-queue.too-many-groups
  Scenario: A ClusterQueue has at most 16 resource groups
    Then this is refused, naming "at most 16":
      """
      kind: ClusterQueue
      metadata: {name: team}
      spec:
        resourceGroups:
          - {coveredResources: [example.com/a], flavors: [{name: a, resources: [{name: example.com/a, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/b], flavors: [{name: b, resources: [{name: example.com/b, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/c], flavors: [{name: c, resources: [{name: example.com/c, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/d], flavors: [{name: d, resources: [{name: example.com/d, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/e], flavors: [{name: e, resources: [{name: example.com/e, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/f], flavors: [{name: f, resources: [{name: example.com/f, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/g], flavors: [{name: g, resources: [{name: example.com/g, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/h], flavors: [{name: h, resources: [{name: example.com/h, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/i], flavors: [{name: i, resources: [{name: example.com/i, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/j], flavors: [{name: j, resources: [{name: example.com/j, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/k], flavors: [{name: k, resources: [{name: example.com/k, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/l], flavors: [{name: l, resources: [{name: example.com/l, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/m], flavors: [{name: m, resources: [{name: example.com/m, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/o], flavors: [{name: o, resources: [{name: example.com/o, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/p], flavors: [{name: p, resources: [{name: example.com/p, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/q], flavors: [{name: q, resources: [{name: example.com/q, nominalQuota: 1}]}]}
          - {coveredResources: [example.com/r], flavors: [{name: r, resources: [{name: example.com/r, nominalQuota: 1}]}]}
      """

  @core @id.validation.local-queue.cluster-queue
  Scenario: A LocalQueue cannot move to another ClusterQueue
    Given a queue "team" with 1 cpu
    Then changing LocalQueue "team" is refused, naming "clusterQueue":
      | spec.clusterQueue | other |

  @needs.cohort-trees @id.validation.cohort.quota
  Scenario Outline: A Cohort's quota must make sense
    Then this is refused, naming "<field>":
      """
      kind: Cohort
      metadata: {name: all}
      spec:
        resourceGroups:
          - coveredResources: [cpu]
            flavors:
              - name: default
                resources: [{name: cpu, <quota>}]
      """

    Examples:
      | case                     | quota                              | field          |
      | negative quota           | nominalQuota: -1                   | nominalQuota   |
      | borrowing without parent | nominalQuota: 1, borrowingLimit: 1 | borrowingLimit |
      | lending without parent   | nominalQuota: 1, lendingLimit: 1   | lendingLimit   |

  @needs.cohort-trees @id.validation.cohort.lending
  Scenario: A Cohort may lend more than its own quota, since its members add theirs
    When these cohorts:
      | name     | parent | cpu | lending limit |
      | research | all    | 1   | 5             |
    Then Cohort "research" has:
      | spec.resourceGroups[0].flavors[0].resources[cpu].lendingLimit | 5 |

  @needs.admission-checks @id.validation.cluster-queue.check-flavor
  Scenario: A check cannot be limited to a flavor that its queue does not have
    Given an external check "budget"
    And these queues:
      | name | cpu | checks |
      | team | 1   | budget |
    Then changing ClusterQueue "team" is refused, naming "onFlavors":
      | spec.admissionChecksStrategy.admissionChecks[0].onFlavors | [misspelt] |
