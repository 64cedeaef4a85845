@needs.statefulsets @kubernetes.min.1.28
Feature: The Workload of a StatefulSet
  The Workload is made from the StatefulSet and not from its pods, which by default come one at a time.
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/statefulset/

  @id.statefulsets.workload
  Scenario: It asks for all replicas while only the first pod exists
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job, pod, statefulset]
      """
    And a queue "team" with 2 cpu
    When this is created:
      """
      kind: StatefulSet
      metadata: {name: db, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        replicas: 3
        serviceName: db
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
      """
    Then the Workload of "db" has:
      | metadata.name                                          | (matches) statefulset-db-[0-9a-f]+ |
      | metadata.ownerReferences[kind=StatefulSet].name        | db                                 |
      | metadata.annotations[kueue.x-k8s.io/is-group-workload] | true                               |
      | metadata.annotations[kueue.x-k8s.io/job-owner-name]    | db                                 |
      | spec.podSets                                           | (count) 1                          |
      | spec.podSets[main].count                               | 3                                  |
    And the Workload of "db" has the condition QuotaReserved=False
    And for 1 second, every pod of "db" has:
      | metadata.name                                  | db-0      |
      | spec.schedulingGates[kueue.x-k8s.io/admission] | (present) |
    When ClusterQueue "team" is changed:
      | spec.resourceGroups[0].flavors[0].resources[cpu].nominalQuota | 3 |
    Then StatefulSet "db" has:
      | status.readyReplicas | 3 |
    And queue "team" has 3 cpu reserved

  @id.statefulsets.implies-pod-integration
  Scenario: Its pods are gated even if the integration `pod` is not listed
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job, statefulset]
      """
    And a queue "team" with 2 cpu
    When this is created:
      """
      kind: StatefulSet
      metadata: {name: db, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        replicas: 3
        serviceName: db
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
      """
    Then the Workload of "db" has the condition QuotaReserved=False
    And for 1 second, every pod of "db" has:
      | spec.schedulingGates[kueue.x-k8s.io/admission] | (present) |
