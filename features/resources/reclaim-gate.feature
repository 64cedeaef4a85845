Feature: Turning reclaimable pods off
  Promised by https://kueue.sigs.k8s.io/docs/concepts/workload/#dynamic-reclaim

  @id.reclaimable.gate-off @needs.reclaimable-pods-gate
  Scenario: With the gate off, pods that are recorded as reclaimable free no quota
    Given the implementation is configured with:
      """
      featureGates: {ReclaimablePods: false}
      """
    And a queue "team" with 2 cpu
    And this is created:
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        queueName: team
        podSets:
          - name: main
            count: 2
            template:
              spec:
                containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
      """
    Then Workload "manual" has the condition Admitted=True
    When Workload "manual" is changed:
      | status.reclaimablePods | [{name: main, count: 1}] |
    And Job "next" is submitted to "team"
    Then Job "next" waits
    And queue "team" has 2 cpu reserved
