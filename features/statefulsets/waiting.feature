@needs.statefulsets @kubernetes.min.1.28
Feature: A StatefulSet that waits
  A queued StatefulSet has one Workload for all its replicas, and its pods are gated until that is admitted.
  Kueue describes this in its task "Run StatefulSet".
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/statefulset/

  Background:
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job, pod, statefulset]
      """
    And a queue "team" with 3 cpu
    And these Jobs run in "team":
      | name  |
      | first |
    And this is created:
      """
      kind: StatefulSet
      metadata: {name: db, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        replicas: 3
        serviceName: db
        podManagementPolicy: Parallel
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
      """
    Then the Workload of "db" has the condition QuotaReserved=False
    And every pod of "db" has:
      | spec.schedulingGates[kueue.x-k8s.io/admission] | (present) |

  @id.statefulsets.all-or-nothing
  Scenario: No replica runs until there is quota for all
    Then for 1 second, every pod of "db" has:
      | spec.schedulingGates[kueue.x-k8s.io/admission] | (present) |
    And queue "team" has 1 cpu reserved
    When Job "first" succeeds
    Then StatefulSet "db" has:
      | status.readyReplicas | 3 |
    And queue "team" has 3 cpu reserved
    And LocalQueue "team" has:
      | status.admittedWorkloads | 1 |
    And the queues settle

  @id.statefulsets.pod-metadata
  Scenario: Its pods are marked as one group, and get no finalizer
    Then StatefulSet "db" has:
      | spec.template.metadata.annotations[kueue.x-k8s.io/pod-suspending-parent] | statefulset |
    And every pod of "db" has:
      | metadata.labels[kueue.x-k8s.io/managed]                       | true                               |
      | metadata.labels[kueue.x-k8s.io/queue-name]                    | team                               |
      | metadata.annotations[kueue.x-k8s.io/pod-group-name]           | (matches) statefulset-db-[0-9a-f]+ |
      | metadata.annotations[kueue.x-k8s.io/prebuilt-workload-name]   | (matches) statefulset-db-[0-9a-f]+ |
      | metadata.annotations[kueue.x-k8s.io/pod-group-total-count]    | 3                                  |
      | metadata.annotations[kueue.x-k8s.io/pod-group-serving]        | true                               |
      | metadata.annotations[kueue.x-k8s.io/pod-group-fast-admission] | true                               |
      | metadata.annotations[kueue.x-k8s.io/role-hash]                | main                               |
      | metadata.finalizers                                           | (absent)                           |

  @id.statefulsets.queue-changed
  Scenario: It can move to another queue while no replica is ready
    When a queue "spare" with 3 cpu
    And StatefulSet "db" is changed:
      | metadata.labels[kueue.x-k8s.io/queue-name] | spare |
    Then StatefulSet "db" has:
      | status.readyReplicas | 3 |
    And queue "spare" has 3 cpu reserved

  @id.statefulsets.update-while-waiting @provisional
  Scenario: A rolling update does not let its pods run without quota
    When StatefulSet "db" is changed:
      | spec.template.spec.containers[main].env | [{name: RELEASE, value: next}] |
    Then StatefulSet "db" has:
      | status.observedGeneration | 2 |
    And for 2 seconds, every pod of "db" has:
      | spec.schedulingGates[kueue.x-k8s.io/admission] | (present) |
