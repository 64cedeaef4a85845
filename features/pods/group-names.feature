@needs.plain-pods @kubernetes.min.1.27
Feature: The name of a group
  A group's Workload has the group's name, which a pod's user chooses freely.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/976-plain-pods

  @id.pod-groups.name-taken
  Scenario: A group neither runs on another Workload of its name nor ends it
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job, pod, deployment]
      """
    And a queue "team" with 1 cpu
    And this is created:
      """
      kind: Workload
      metadata: {name: booked}
      spec:
        queueName: team
        podSets:
          - name: main
            count: 1
            template:
              spec:
                containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
      """
    Then from now on, Workload "booked" has:
      | status.conditions[Admitted].status | True     |
      | status.conditions[Finished]        | (absent) |
      | metadata.ownerReferences           | (absent) |
      | metadata.deletionTimestamp         | (absent) |
    When these pods are submitted to "team":
      | name     | group  | group size | metadata.annotations[kueue.x-k8s.io/role-hash] |
      | intruder | booked | 1          | main                                           |
    Then for 2 seconds, the pod "intruder" waits
    When Pod "intruder" is deleted
    Then Pod "intruder" does not exist
    And queue "team" has 1 cpu reserved
