@needs.topology @kubernetes.min.1.28
Feature: Asking for a topology
  Annotations on a pod template become the topologyRequest of its pod set.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/2724-topology-aware-scheduling

  Background:
    Given a queue "team" with 0 cpu

  @id.topology.request
  Scenario: Each annotation has its field in the Workload
    When these Jobs are submitted to "team":
      | name     | topology        |
      | strict   | required rack   |
      | wishing  | preferred block |
      | anywhere | unconstrained   |
    Then the Workload of "strict" has:
      | spec.podSets[0].topologyRequest.required  | kueue-conformance/rack |
      | spec.podSets[0].topologyRequest.preferred | (absent)               |
    And the Workload of "wishing" has:
      | spec.podSets[0].topologyRequest.preferred | kueue-conformance/block |
    And the Workload of "anywhere" has:
      | spec.podSets[0].topologyRequest.unconstrained | true |

  @id.topology.request.slices
  Scenario: So have slices, their layers and groups
    When these Jobs are submitted to "team":
      | name    | pods | topology       | slices                 | topology group |
      | sliced  | 4    |                | 2 per rack             |                |
      | layered | 8    | required block | 4 per rack, 2 per node |                |
      | grouped | 1    | required rack  |                        | pair           |
    Then the Workload of "sliced" has:
      | spec.podSets[0].topologyRequest.podSetSliceRequiredTopology | kueue-conformance/rack |
      | spec.podSets[0].topologyRequest.podSetSliceSize             | 2                      |
    And the Workload of "layered" has:
      | spec.podSets[0].topologyRequest.podsetSliceRequiredTopologyConstraints[0].size     | 4                      |
      | spec.podSets[0].topologyRequest.podsetSliceRequiredTopologyConstraints[1].topology | kubernetes.io/hostname |
    And the Workload of "grouped" has:
      | spec.podSets[0].topologyRequest.podSetGroupName | pair |

  @id.topology.request.none
  Scenario: The label that numbers pods, or an annotation on the Job itself, asks for nothing
    Given a queue "plain" with 2 cpu
    When these Jobs run in "plain":
      | name      | mode    | metadata.annotations[kueue.x-k8s.io/podset-required-topology] |
      | indexed   | Indexed |                                                               |
      | misplaced |         | kueue-conformance/rack                                        |
    Then the Workload of "indexed" has:
      | spec.podSets[0].topologyRequest.podIndexLabel            | batch.kubernetes.io/job-completion-index |
      | status.admission.podSetAssignments[0].topologyAssignment | (absent)                                 |
    And the Workload of "misplaced" has:
      | spec.podSets[0].topologyRequest.required | (absent) |

  @id.topology.refused
  Scenario Outline: A template with <what> is refused
    Then this is refused, naming "kueue.x-k8s.io/podset-":
      """
      kind: Job
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        parallelism: 4
        completions: 4
        template:
          metadata: {annotations: {kueue.x-k8s.io/podset-<one>, kueue.x-k8s.io/podset-<other>}}
          spec: {restartPolicy: Never, containers: [{name: main, image: none}]}
      """

    Examples:
      | what                     | one                             | other                       |
      | two kinds of request     | required-topology: a/rack       | preferred-topology: a/block |
      | a level that is no label | required-topology: not a label  | note: none                  |
      | a word for a boolean     | unconstrained-topology: perhaps | note: none                  |
      | a slice level alone      | slice-required-topology: a/rack | note: none                  |
      | a slice size alone       | slice-size: "2"                 | required-topology: a/rack   |
      | empty slices             | slice-required-topology: a/rack | slice-size: "0"             |
      | a slice above its count  | slice-required-topology: a/rack | slice-size: "8"             |
      | a group without a level  | group-name: pair                | note: none                  |

  @id.topology.refused-layers
  Scenario Outline: Layers of slices are refused with <what>
    Then this is refused, naming "kueue.x-k8s.io/podset-":
      """
      kind: Job
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        parallelism: 8
        completions: 8
        template:
          metadata:
            annotations:
              kueue.x-k8s.io/podset-required-topology: a/zone
              kueue.x-k8s.io/podset-slice-required-topology-constraints: '<layers>'
              kueue.x-k8s.io/podset-<other>
          spec: {restartPolicy: Never, containers: [{name: main, image: none}]}
      """

    Examples:
      | what          | layers                                                                                                            | other            |
      | no entry      | []                                                                                                                | note: none       |
      | four entries  | [{"topology":"a/a","size":8},{"topology":"a/b","size":4},{"topology":"a/c","size":2},{"topology":"a/d","size":1}] | note: none       |
      | a level twice | [{"topology":"a/a","size":4},{"topology":"a/a","size":2}]                                                         | note: none       |
      | a remainder   | [{"topology":"a/a","size":4},{"topology":"a/b","size":3}]                                                         | note: none       |
      | a slice size  | [{"topology":"a/a","size":4}]                                                                                     | slice-size: "2"  |
      | a group       | [{"topology":"a/a","size":4}]                                                                                     | group-name: pair |

  @id.topology.refused-edit
  Scenario: A waiting Job cannot be given a second kind of request
    When these Jobs are submitted to "team":
      | name  | topology      |
      | train | required rack |
    Then changing Job "train" is refused, naming "kueue.x-k8s.io/podset-":
      | spec.template.metadata.annotations[kueue.x-k8s.io/podset-preferred-topology] | kueue-conformance/block |

  @id.topology.refused-workload
  Scenario: A Workload that is written by hand needs a size with its slice level
    Then this is refused, naming "podSetSliceSize":
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        queueName: team
        podSets:
          - count: 2
            topologyRequest: {podSetSliceRequiredTopology: a/rack}
            template: {spec: {containers: [{name: main, image: none}]}}
      """

  @id.topology.refused-group @needs.jobset
  Scenario: The members of a group must name the same level
    Then this is refused, naming "kueue.x-k8s.io/podset-":
      """
      kind: JobSet
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        replicatedJobs:
          - name: leader
            replicas: 1
            template:
              spec:
                template:
                  metadata: {annotations: {kueue.x-k8s.io/podset-group-name: pair, kueue.x-k8s.io/podset-required-topology: a/rack}}
                  spec: {containers: [{name: main, image: none}]}
          - name: workers
            replicas: 2
            template:
              spec:
                template:
                  metadata: {annotations: {kueue.x-k8s.io/podset-group-name: pair, kueue.x-k8s.io/podset-required-topology: a/block}}
                  spec: {containers: [{name: main, image: none}]}
      """
