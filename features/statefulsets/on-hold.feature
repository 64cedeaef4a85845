@needs.statefulsets @kubernetes.min.1.28
Feature: A Workload on hold
  QuotaReserved=False/OnHold keeps a Workload out of its queue. It is how a StatefulSet without replicas keeps its Workload.
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/statefulset/

  @id.statefulsets.on-hold-while-waiting
  Scenario: A waiting Workload that is put on hold does not take the quota that comes free
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | first |
    And this is created:
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        queueName: team
        podSets:
          - template:
              spec:
                containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
      """
    Then for 2 seconds, Workload "manual" is pending
    When Workload "manual" is changed:
      | status.conditions[QuotaReserved].reason | OnHold |
    And Job "first" succeeds
    Then the Workload of "first" has the condition Finished=True
    And for 3 seconds, Workload "manual" has the condition QuotaReserved=False/OnHold
