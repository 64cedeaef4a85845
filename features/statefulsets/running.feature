@needs.statefulsets @kubernetes.min.1.28
Feature: A StatefulSet that runs
  An admitted StatefulSet holds quota for all its replicas until it is evicted, scaled to zero or deleted.
  Kueue's task "Run StatefulSet" says that it cannot be scaled otherwise. The rest is what Kueue v0.19 does.
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/statefulset/

  Background:
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job, pod, statefulset]
      """
    And a queue "team" with 3 cpu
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
    Then StatefulSet "db" has:
      | status.readyReplicas | 3 |
    And queue "team" has 3 cpu reserved

  @id.statefulsets.evicted
  Scenario: Eviction deletes its pods, and the new ones wait for the same Workload
    When the Workload of "db" is deactivated
    Then every pod of "db" has:
      | spec.schedulingGates[kueue.x-k8s.io/admission] | (present) |
    And queue "team" has 0 cpu reserved
    And all along, the Workload of "db" lacks the condition Finished=True
    When the Workload of "db" is reactivated
    Then StatefulSet "db" has:
      | status.readyReplicas | 3 |
    And queue "team" has 3 cpu reserved

  @id.statefulsets.deleted
  Scenario: Deleting it frees its quota
    When StatefulSet "db" is deleted
    Then the Workload of "db" does not exist
    And queue "team" has 0 cpu reserved

  @id.statefulsets.no-scaling
  Scenario: It cannot be scaled in or out
    Then changing StatefulSet "db" is refused, naming "spec.replicas":
      | spec.replicas | 2 |
    And changing StatefulSet "db" is refused, naming "spec.replicas":
      | spec.replicas | 4 |

  @id.statefulsets.scaled-to-zero
  Scenario: Scaling to zero frees its quota, and scaling back takes it again
    When StatefulSet "db" is changed:
      | spec.replicas | 0 |
    Then the Workload of "db" has the condition QuotaReserved=False/OnHold
    And queue "team" has 0 cpu reserved
    And StatefulSet "db" has:
      | status.replicas | 0 |
    When StatefulSet "db" is changed:
      | spec.replicas | 3 |
    Then StatefulSet "db" has:
      | status.readyReplicas | 3 |
    And queue "team" has 3 cpu reserved

  @id.statefulsets.resized-through-zero @provisional
  Scenario: After scaling to zero and back to fewer replicas, it is charged for those
    When StatefulSet "db" is changed:
      | spec.replicas | 0 |
    Then the Workload of "db" has the condition QuotaReserved=False/OnHold
    And StatefulSet "db" has:
      | status.replicas | 0 |
    When StatefulSet "db" is changed:
      | spec.replicas | 2 |
    Then StatefulSet "db" has:
      | status.readyReplicas | 2 |
    And queue "team" has 2 cpu reserved

  @id.statefulsets.still-scaling-down
  Scenario: It cannot be scaled up while a pod from before is still there
    When some pod of "db" is changed:
      | metadata.finalizers | [example.com/keep] |
    And StatefulSet "db" is changed:
      | spec.replicas | 0 |
    Then the Workload of "db" has the condition QuotaReserved=False/OnHold
    And StatefulSet "db" has:
      | status.replicas | 1 |
    And changing StatefulSet "db" is refused, naming "spec.replicas":
      | spec.replicas | 3 |
    When some pod of "db" is changed:
      | metadata.finalizers | (absent) |
    Then StatefulSet "db" has:
      | status.replicas | 0 |

  @id.statefulsets.frozen-fields
  Scenario: Its requests, placement and queue cannot change
    Then changing StatefulSet "db" is refused, naming "requests":
      | spec.template.spec.containers[main].resources.requests[cpu] | 2 |
    And changing StatefulSet "db" is refused, naming "nodeSelector":
      | spec.template.spec.nodeSelector[example.com/pool] | fast |
    And changing StatefulSet "db" is refused, naming "queue-name":
      | metadata.labels[kueue.x-k8s.io/queue-name] | other |
    And changing StatefulSet "db" is refused, naming "queue-name":
      | metadata.labels[kueue.x-k8s.io/queue-name] | (absent) |

  @id.statefulsets.rolling-update
  Scenario: A new image is rolled out under the same admission
    When StatefulSet "db" is changed:
      | spec.template.spec.containers[main].image | registry.k8s.io/pause:3.10 |
    Then StatefulSet "db" has:
      | status.observedGeneration | 2 |
      | status.updatedReplicas    | 3 |
      | status.readyReplicas      | 3 |
    And all along, the Workload of "db" has the condition Admitted=True

  @id.statefulsets.workload-deleted
  Scenario: It gets a new Workload if its own is deleted
    When the Workload of "db" is deleted
    Then the Workload of "db" is replaced
