Feature: The pod as the API server creates it
  Defaulting comes first, and then the admission plug-ins. Quota and flavors are for the pod that results.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/workload/#resource-requests

  @core @id.created-pod.limit-before-default-request @provisional
  Scenario: A container with only a limit is charged that limit, and not a LimitRange's default request
    Given this is created:
      """
      kind: LimitRange
      metadata: {name: defaults}
      spec:
        limits: [{type: Container, defaultRequest: {cpu: 500m}}]
      """
    And a queue "team" with 5 cpu
    When these Jobs are submitted to "team":
      | name  | spec.template.spec.containers[main].resources |
      | train | {limits: {cpu: 2}}                            |
    Then the pod of "train" has:
      | spec.containers[main].resources.requests[cpu] | 2 |
    And queue "team" has 2 cpu reserved

  @core @id.created-pod.runtime-class-selector @provisional
  Scenario: A Job gets a flavor that agrees with the node selector of its RuntimeClass
    Given this is created:
      """
      kind: RuntimeClass
      metadata: {name: sandbox}
      handler: sandbox
      scheduling: {nodeSelector: {pool: sandboxed}}
      """
    And these flavors:
      | name      | node labels    |
      | plain     | pool=plain     |
      | sandboxed | pool=sandboxed |
    And these queues:
      | name | flavor    | cpu |
      | team | plain     | 2   |
      | team | sandboxed | 2   |
    When these Jobs are submitted to "team":
      | name  | spec.template.spec.runtimeClassName |
      | train | sandbox                             |
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[main].flavors[cpu] | sandboxed |

  @core @id.created-pod.runtime-class-toleration @provisional
  Scenario: A Job may use a tainted flavor that its RuntimeClass tolerates
    Given this is created:
      """
      kind: RuntimeClass
      metadata: {name: sandbox}
      handler: sandbox
      scheduling: {tolerations: [{key: sandbox, operator: Exists}]}
      """
    And these flavors:
      | name      | taints                  |
      | sandboxed | sandbox=only:NoSchedule |
    And these queues:
      | name | flavor    | cpu |
      | team | sandboxed | 2   |
    When these Jobs are submitted to "team":
      | name  | spec.template.spec.runtimeClassName |
      | train | sandbox                             |
    Then Job "train" runs 1 pod

  @id.created-pod.pod-level-limit-beside-requests @needs.pod-level-resources @kubernetes.min.1.34 @provisional
  Scenario: A pod's own limit is charged only if its containers have no requests
    Given a queue "team" with 8 cpu
    When these Jobs are submitted to "team":
      | name  | cpu | spec.template.spec.resources |
      | train | 1   | {limits: {cpu: 4}}           |
    Then the pod of "train" has:
      | spec.resources.requests[cpu] | 1 |
    And queue "team" has 1 cpu reserved
    When these Jobs are submitted to "team":
      | name  | spec.template.spec.containers[main].resources | spec.template.spec.resources |
      | serve | {}                                            | {limits: {cpu: 2}}           |
    Then queue "team" has 3 cpu reserved

  @id.created-pod.pod-level-limit-too-low @needs.pod-level-resources @kubernetes.min.1.34 @provisional
  Scenario: A Job whose containers request more than their pod's limit gets no quota
    Given a queue "team" with 4 cpu
    When these Jobs are submitted to "team":
      | name  | cpu | spec.template.spec.resources |
      | train | 2   | {limits: {cpu: 1}}           |
    Then Job "train" waits
