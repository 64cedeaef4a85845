@core
Feature: A flavor's node labels
  A flavor is passed over if a pod could not run on nodes with its labels.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/resource_flavor/

  Background:
    Given these flavors:
      | name     | node labels   |
      | reserved | pool=reserved |
      | spot     | pool=spot     |
    And these queues:
      | name | flavor   | cpu |
      | team | reserved | 1   |
      | team | spot     | 1   |

  @id.flavors.node-selector
  Scenario Outline: A node selector rules out the flavors that contradict it
    When these Jobs are submitted to "team":
      | name  | node selector |
      | train | <selector>    |
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[main].flavors | {cpu: <flavor>} |
    And Job "train" runs 1 pod

    Examples:
      | case             | selector  | flavor   |
      | a flavor's label | pool=spot | spot     |
      | some other label | disk=ssd  | reserved |

  @id.flavors.none-suits
  Scenario: A Job that contradicts every flavor waits
    When these Jobs are submitted to "team":
      | name  | node selector |
      | train | pool=private  |
    Then the Workload of "train" is pending
    And Job "train" waits

  @id.flavors.required-affinity
  Scenario Outline: Required node affinity rules out the flavors that contradict it
    When this is created:
      """
      kind: Job
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
            affinity:
              nodeAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms:
                    - matchExpressions: [{key: pool, operator: <operator>, values: [<value>]}]
      """
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[main].flavors | {cpu: spot} |

    Examples:
      | operator | value    |
      | In       | spot     |
      | NotIn    | reserved |

  @id.flavors.preferred-affinity
  Scenario: Preferred node affinity rules out nothing
    When this is created:
      """
      kind: Job
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
            affinity:
              nodeAffinity:
                preferredDuringSchedulingIgnoredDuringExecution:
                  - weight: 100
                    preference:
                      matchExpressions: [{key: pool, operator: In, values: [spot]}]
      """
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[main].flavors | {cpu: reserved} |

  @id.flavors.label-of-another-flavor
  Scenario: A flavor is judged by its own labels, not by those of its neighbours
    Given these flavors:
      | name | node labels |
      | fast | disk=ssd    |
    And these queues:
      | name  | flavor   | cpu |
      | mixed | reserved | 1   |
      | mixed | fast     | 1   |
    When these Jobs are submitted to "mixed":
      | name  | node selector |
      | train | disk=ssd      |
    Then the Workload of "train" has the condition Admitted=True
    And within 1 second, the Workload of "train" has:
      | status.admission.podSetAssignments[main].flavors | {cpu: reserved} |

  @id.flavors.label-changed
  Scenario: Changing a flavor's label starts the Job that it kept waiting
    When these Jobs are submitted to "team":
      | name  | node selector |
      | train | pool=private  |
    Then the Workload of "train" is pending
    And for 2 seconds, Job "train" waits
    When ResourceFlavor "spot" is changed:
      | spec.nodeLabels[pool] | private |
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[main].flavors | {cpu: spot} |
