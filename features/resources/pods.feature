Feature: What a pod needs
  A pod is charged what Kubernetes' scheduler would set aside for it.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/workload/#resource-requests

  Background:
    Given a queue "team" with 20 cpu and 20Gi memory

  @core @id.requests.containers
  Scenario: Containers add up, and the largest init container counts where it needs more
    When this is created:
      """
      kind: Job
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        parallelism: 2
        template:
          spec:
            restartPolicy: Never
            initContainers:
              - {name: fetch, image: none, resources: {requests: {cpu: 2, memory: 5Gi}}}
              - {name: unpack, image: none, resources: {requests: {cpu: 2, memory: 4Gi}}}
            containers:
              - {name: main, image: none, resources: {requests: {cpu: 2, memory: 1Gi}}}
              - {name: helper, image: none, resources: {requests: {cpu: 1, memory: 1Gi}}}
      """
    Then queue "team" has 6 cpu and 10Gi memory reserved

  @core @kubernetes.min.1.29 @id.requests.sidecars
  Scenario: A sidecar adds to the containers, and to the init containers after it
    When this is created:
      """
      kind: Job
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        template:
          spec:
            restartPolicy: Never
            initContainers:
              - {name: before, image: none, resources: {requests: {memory: 5Gi}}}
              - {name: proxy, image: none, restartPolicy: Always, resources: {requests: {cpu: 1, memory: 2Gi}}}
              - {name: after, image: none, resources: {requests: {memory: 4Gi}}}
            containers:
              - {name: main, image: none, resources: {requests: {cpu: 2, memory: 1Gi}}}
      """
    Then queue "team" has 3 cpu and 6Gi memory reserved

  @core @id.requests.limits
  Scenario: A limit stands in for a missing request
    When these Jobs are submitted to "team":
      | name  | cpu | spec.template.spec.containers[main].resources.limits |
      | train | 1   | {cpu: 4, memory: 2Gi}                                |
    Then queue "team" has 1 cpu and 2Gi memory reserved

  @core @id.requests.nothing
  Scenario: A Job that asks for nothing starts, and is charged nothing
    When these Jobs are submitted to "team":
      | name  | spec.template.spec.containers[main].resources |
      | train | {}                                            |
    Then Job "train" runs 1 pod
    And ClusterQueue "team" has:
      | status.admittedWorkloads                          | 1 |
      | status.flavorsUsage[default].resources[cpu].total | 0 |

  @core @id.requests.above-limit
  Scenario: A Workload that asks for more than its own limit waits
    When this is created:
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        queueName: team
        podSets:
          - template:
              spec:
                containers: [{name: main, image: none, resources: {requests: {cpu: 2}, limits: {cpu: 1}}}]
      """
    Then Workload "manual" is pending
    And all along, Workload "manual" lacks the condition QuotaReserved=True

  @needs.pod-level-resources @kubernetes.min.1.34 @id.requests.pod-level
  Scenario: A request of the pod itself takes the place of its containers'
    When these Jobs are submitted to "team":
      | name  | cpu | memory | spec.template.spec.resources.requests[cpu] |
      | train | 1   | 1Gi    | 3                                          |
    Then queue "team" has 3 cpu and 1Gi memory reserved

  @needs.pod-level-resources @kubernetes.min.1.34 @id.requests.pod-level-limit
  Scenario: A limit of the pod itself stands in for a request that nothing states
    When these Jobs are submitted to "team":
      | name  | cpu | spec.template.spec.resources.limits[memory] |
      | train | 1   | 2Gi                                         |
    Then queue "team" has 1 cpu and 2Gi memory reserved

  @needs.pod-level-resources @kubernetes.min.1.34 @id.requests.pod-level-above-limit
  Scenario: A Workload whose pod asks for more than the pod's own limit waits
    When this is created:
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        queueName: team
        podSets:
          - template:
              spec:
                resources: {requests: {cpu: 2}, limits: {cpu: 1}}
                containers: [{name: main, image: none}]
      """
    Then Workload "manual" is pending
    And all along, Workload "manual" lacks the condition QuotaReserved=True
