@needs.topology @kubernetes.min.1.28 @needs.plain-pods
Feature: Plain pods in a topology
  A queued pod carries its request itself, and starts behind two gates.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/2724-topology-aware-scheduling

  Background:
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job, pod, deployment]
      """

  @id.topology.pod
  Scenario: A pod waits behind both gates, and then runs where it was placed
    Given a fleet of 1 node with 1 cpu
    And a queue "team" with 20 cpu
    When these pods are submitted to "team":
      | name  | cpu | topology      |
      | large | 2   | required node |
    Then the pod "large" waits
    And Pod "large" has:
      | spec.schedulingGates[kueue.x-k8s.io/topology].name | kueue.x-k8s.io/topology |
    When these nodes join the fleet:
      | name | cpu |
      | n2   | 2   |
    Then the pod "large" runs
    And the Workload of "large" is placed on "n2"

  @id.topology.pod.implied
  Scenario: A pod that asks for nothing is placed where every flavor has a topology
    Given a fleet of 2 nodes with 1 cpu
    And a queue "team" with 20 cpu
    When these pods are submitted to "team":
      | name   |
      | first  |
      | second |
    Then the pods "first, second" run
    And Pod "first" has:
      | spec.nodeSelector[kubernetes.io/hostname] | (matches) .*n\d |
    And the fleet has room for 0 pods of 1 cpu

  @id.topology.pod-group
  Scenario: The pods of a group are ranked by the label that they name
    Given a fleet of 2 racks of 1 node with 2 cpu
    And a queue "team" with 4 cpu
    When these pods are submitted to "team":
      | name | group | group size | topology       | metadata.labels[rank] | metadata.annotations[kueue.x-k8s.io/pod-group-pod-index-label] |
      | a    | train | 4          | required block | 0                     | rank                                                           |
      | b    | train | 4          | required block | 2                     | rank                                                           |
      | c    | train | 4          | required block | 1                     | rank                                                           |
      | d    | train | 4          | required block | 3                     | rank                                                           |
    Then the pods "a, b, c, d" run
    And Pod "b" has:
      | metadata.labels[kueue.x-k8s.io/pod-group-pod-index] | 2 |
    And the ranks of Workload "train" are together in each rack

  @id.topology.pod.node-fails
  Scenario: A single pod is not given another node when its own fails
    Given a fleet of 1 node with 1 cpu
    And a queue "team" with 1 cpu
    And these pods are submitted to "team":
      | name | topology      | metadata.finalizers |
      | only | required node | [example.com/slow]  |
    Then the pod "only" runs
    When these nodes join the fleet:
      | name  | cpu |
      | spare | 1   |
    Then the queues settle
    When the node "n1" is deleted
    Then for 3 seconds, the fleet has room for 1 pod of 1 cpu
    And all along, the fleet has room for 1 pod of 1 cpu
    When the pods that are terminating are let go
    Then queue "team" has 0 cpu reserved
