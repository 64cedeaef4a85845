@needs.topology @kubernetes.min.1.28
Feature: Sending pods to their places
  A pod starts behind the gate kueue.x-k8s.io/topology, and leaves it with a selector for its domain.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/2724-topology-aware-scheduling

  @id.topology.gate
  Scenario: The template is gated while its Job runs, and each pod gets its own selector
    Given a fleet of 2 nodes with 1 cpu
    And a queue "team" with 2 cpu
    When these Jobs run in "team":
      | name  | pods | topology      |
      | train | 2    | required rack |
    Then Job "train" has:
      | spec.template.spec.schedulingGates[0].name              | kueue.x-k8s.io/topology |
      | spec.template.spec.nodeSelector[kubernetes.io/hostname] | (absent)                |
      | spec.template.spec.nodeSelector[kueue-conformance/rack] | (absent)                |
    And some pod of "train" has:
      | spec.nodeSelector[kubernetes.io/hostname] | (matches) .*n1 |
      | spec.schedulingGates                      | (absent)       |
    And some pod of "train" has:
      | spec.nodeSelector[kubernetes.io/hostname] | (matches) .*n2 |
    When the Workload of "train" is deactivated
    Then Job "train" has:
      | spec.suspend                       | true     |
      | spec.template.spec.schedulingGates | (absent) |
    And the fleet has room for 2 pods of 1 cpu

  @id.topology.gate.of-others
  Scenario: A pod keeps the gates of others
    Given a fleet of 1 node with 1 cpu
    And a queue "team" with 1 cpu
    When these Jobs are submitted to "team":
      | name  | topology      | spec.template.spec.schedulingGates |
      | train | required node | [{name: example.com/data}]         |
    Then the pod of "train" has:
      | spec.nodeSelector[kubernetes.io/hostname] | (matches) .*n1             |
      | spec.schedulingGates                      | [{name: example.com/data}] |

  @id.topology.next-pod
  Scenario: A later pod takes the place of one that has ended
    Given a fleet of 2 nodes with 4 cpu and 1 pods
    And a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name  | mode    | pods | completions | topology      |
      | train | Indexed | 2    | 4           | required rack |
    When index "1" of "train" succeeds
    Then Job "train" runs the indexes "0, 2"
    When index "0" of "train" succeeds
    Then Job "train" runs the indexes "2, 3"

  @id.topology.surplus-pod
  Scenario: A pod for which there is no place stays gated until one is free
    Given a fleet of 1 node with 8 cpu
    And a queue "team" with 8 cpu
    And this is created:
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        queueName: team
        podSets:
          - name: main
            count: 1
            topologyRequest: {required: kubernetes.io/hostname}
            template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}
      """
    Then Workload "manual" is placed on "n1"
    When these pods are submitted:
      | name  | topology      | spec.schedulingGates              | spec.tolerations                                   | metadata.annotations[kueue.x-k8s.io/workload] | metadata.labels[kueue.x-k8s.io/podset] |
      | first | required node | [{name: kueue.x-k8s.io/topology}] | [{key: kueue-conformance/fleet, operator: Exists}] | manual                                        | main                                   |
    Then the pod "first" runs
    When these pods are submitted:
      | name   | topology      | spec.schedulingGates              | spec.tolerations                                   | metadata.annotations[kueue.x-k8s.io/workload] | metadata.labels[kueue.x-k8s.io/podset] |
      | second | required node | [{name: kueue.x-k8s.io/topology}] | [{key: kueue-conformance/fleet, operator: Exists}] | manual                                        | main                                   |
    Then for 3 seconds, Pod "second" has:
      | spec.schedulingGates | (count) 1 |
    When the pod "first" succeeds
    Then the pod "second" runs

  @id.topology.ranks
  Scenario: Pods of neighbouring rank share a node and a rack
    Given a fleet of 2 racks of 3 nodes with 2 cpu
    And a queue "team" with 12 cpu
    When these Jobs run in "team":
      | name  | mode    | pods | topology       |
      | train | Indexed | 12   | required block |
    Then the ranks of the Workload of "train" are together in each node
    And the ranks of the Workload of "train" are together in each rack

  @id.topology.ranks.by-rack
  Scenario: Ranks follow racks, not the names of nodes
    Given a fleet of these nodes:
      | name | rack | cpu |
      | a    | r1   | 1   |
      | b    | r2   | 1   |
      | c    | r1   | 1   |
      | d    | r2   | 1   |
    And a queue "team" with 4 cpu
    When these Jobs run in "team":
      | name  | mode    | pods | topology       |
      | train | Indexed | 4    | required block |
    Then the ranks of the Workload of "train" are together in each rack
