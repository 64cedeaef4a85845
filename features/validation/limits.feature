Feature: Limits on names, resources and conditions
  Promised by https://kueue.sigs.k8s.io/docs/reference/kueue.v1beta2/

  @needs.worker-nomination @id.validation.workload.unnominated-worker
  Scenario: A Workload's chosen worker is one of those that were nominated
    When Job "train" is submitted to "nowhere"
    Then the Workload of "train" has the condition QuotaReserved=False
    When the Workload of "train" is changed:
      | status.nominatedClusterNames | [east, west] |
    Then changing the Workload of "train" is refused, naming "clusterName":
      | status.nominatedClusterNames | (absent) |
      | status.clusterName           | north    |

  @needs.fair-sharing @id.validation.cluster-queue.tiny-weight
  Scenario: A weight too small to tell from its neighbours is refused
    Then this is refused, naming "fairSharing":
      """
      kind: ClusterQueue
      metadata: {name: team}
      spec: {fairSharing: {weight: 1n}}
      """

  @id.validation.workload.class-name
  Scenario: A Workload's priority class has a well-formed name
    Then this is refused, naming "priorityClass":
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        priority: 3
        priorityClassRef: {group: scheduling.k8s.io, kind: PriorityClass, name: No_Such}
        podSets:
          - template:
              spec:
                containers: [{name: main, image: none}]
      """

  @needs.pod-level-resources @id.validation.workload.pod-resources
  Scenario: A pod's own request is not negative
    Then this is refused, naming "requests":
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        podSets:
          - template:
              spec:
                resources: {requests: {cpu: -2}}
                containers: [{name: main, image: none}]
      """

  @id.validation.workload.template
  Scenario Outline: A template's limits and annotations must make sense
    Then this is refused, naming "<field>":
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        podSets:
          - template:
              metadata: {annotations: <annotations>}
              spec:
                containers: [{name: main, image: none, resources: {limits: <limits>}}]
      """

    Examples:
      | case           | limits    | annotations   | field       |
      | negative limit | {cpu: -1} | {}            | limits      |
      | limit on pods  | {pods: 2} | {}            | limits      |
      | annotation     | {}        | {a/b/c: text} | annotations |

  @id.validation.workload.status
  Scenario Outline: A Workload's status holds well-formed names and conditions
    When Job "train" is submitted to "nowhere"
    Then the Workload of "train" has the condition QuotaReserved=False
    And changing the Workload of "train" is refused, naming "<field>":
      | <path> | <value> |

    Examples:
      | case             | path                                    | value                                                      | field        |
      | queue            | status.admission                        | {clusterQueue: No_Such, podSetAssignments: [{name: main}]} | clusterQueue |
      | condition status | status.conditions[QuotaReserved].status | Perhaps                                                    | Perhaps      |
      | condition reason | status.conditions[QuotaReserved].reason | two words                                                  | reason       |

  @id.validation.workload.template-label
  Scenario: A template's labels are ones that a pod could have
    Then this is refused, naming "labels":
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        podSets:
          - template:
              metadata: {labels: {team: "has spaces"}}
              spec:
                containers: [{name: main, image: none}]
      """
