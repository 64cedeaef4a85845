Feature: A Job's Workload
  Each managed Job has one Workload, which stands for it in the queue.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/workload/

  Background:
    Given a queue "team" with 2 cpu

  @core @id.workload.describes-job
  Scenario: The Workload belongs to its Job and describes its pods
    When these Jobs are submitted to "team":
      | name  | pods | cpu  |
      | train | 2    | 500m |
    Then the Workload of "train" has:
      | metadata.name                                                        | (matches) job-train-[0-9a-f]{5} |
      | metadata.ownerReferences[train].kind                                 | Job                             |
      | metadata.ownerReferences[train].controller                           | true                            |
      | metadata.labels[kueue.x-k8s.io/job-uid]                              | (matches) [0-9a-f-]{36}         |
      | metadata.finalizers[kueue.x-k8s.io/resource-in-use]                  | (present)                       |
      | spec.queueName                                                       | team                            |
      | spec.active                                                          | true                            |
      | spec.podSets                                                         | (count) 1                       |
      | spec.podSets[main].count                                             | 2                               |
      | spec.podSets[main].template.spec.containers[main].resources.requests | {cpu: 500m}                     |
      | spec.podSets[main].template.metadata.labels[controller-uid]          | (absent)                        |

  @core @id.workload.name
  Scenario: The Workload's name follows from its Job, so that another implementation can find it
    When Job "train" is submitted to "team"
    Then the Workload of "train" has the name that Kueue derives

  @needs.pod-labels @id.workload.pod-labels
  Scenario: A started Job's pods say where they were admitted
    When Job "train" is submitted to "team"
    Then the pod of "train" has:
      | metadata.labels[kueue.x-k8s.io/podset]             | main                            |
      | metadata.labels[kueue.x-k8s.io/local-queue-name]   | team                            |
      | metadata.labels[kueue.x-k8s.io/cluster-queue-name] | team                            |
      | metadata.annotations[kueue.x-k8s.io/workload]      | (matches) job-train-[0-9a-f]{5} |

  @needs.workload-statistics @id.workload.shows-requests
  Scenario: A Workload that does not fit shows what it asks for in all
    When these Jobs are submitted to "team":
      | name  | pods | cpu |
      | train | 3    | 2   |
    Then the Workload of "train" has:
      | status.resourceRequests[main].resources | {cpu: 6} |

  @needs.workload-statistics @id.workload.counts-evictions
  Scenario: A Workload counts its evictions by reason
    Given these Jobs run in "team":
      | name  |
      | train |
    When LocalQueue "team" is changed:
      | spec.stopPolicy | HoldAndDrain |
    Then for 1 second, the Workload of "train" has:
      | status.schedulingStats.evictions                                 | (count) 1 |
      | status.schedulingStats.evictions[reason=LocalQueueStopped].count | 1         |

  @core @id.workload.by-hand
  Scenario: A Workload that is written by hand gets defaults and is admitted
    When this is created:
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        queueName: team
        podSets:
          - template:
              spec:
                containers: [{name: main, image: none, resources: {requests: {cpu: 2}}}]
      """
    Then Workload "manual" has:
      | spec.active           | true |
      | spec.podSets[0].name  | main |
      | spec.podSets[0].count | 1    |
    And Workload "manual" has the condition Admitted=True/Admitted
    And queue "team" has 2 cpu reserved

  @core @id.workload.by-hand-evicted
  Scenario: An evicted Workload that was written by hand keeps its quota for its owner to give up
    When this is created:
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        queueName: team
        podSets:
          - template:
              spec:
                containers: [{name: main, image: none, resources: {requests: {cpu: 2}}}]
      """
    Then Workload "manual" has the condition Admitted=True
    When ClusterQueue "team" is changed:
      | spec.stopPolicy | HoldAndDrain |
    Then Workload "manual" has the condition Evicted=True/ClusterQueueStopped
    And all along, Workload "manual" has:
      | status.admission.clusterQueue | team |
    And queue "team" has 2 cpu reserved

  @core @id.workload.all-pod-sets
  Scenario: A Workload waits unless all of its pod sets fit together
    When this is created:
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        queueName: team
        podSets:
          - name: driver
            template:
              spec:
                containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
          - name: workers
            count: 2
            template:
              spec:
                containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
      """
    Then Workload "manual" is pending
    And all along, Workload "manual" lacks the condition QuotaReserved=True
