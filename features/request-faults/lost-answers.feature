Feature: A write whose answer is lost
  The API server may apply a write although the manager never hears of it.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission/

  @id.lost-answers.admission @provisional
  Scenario: An admission is not taken back without an eviction
    Given these flavors:
      | name  |
      | full  |
      | empty |
    And these queues:
      | name | flavor | cpu | stop policy |
      | team | full   | 1   | Hold        |
      | team | empty  | 0   |             |
    And Job "train" is submitted to "team"
    Then the Workload of "train" is inadmissible
    And the queues settle
    When write 1 of the implementation to "workloads" loses its answer
    And the implementation's watch of "workloads" lags
    And ClusterQueue "team" is changed:
      | spec.stopPolicy | None |
    Then Job "train" runs 1 pod
    And all along, the Workload of "train" lacks the condition QuotaReserved=False/Pending|WaitingForQuota|NoMatchingFlavor

  @id.lost-answers.usage @provisional
  Scenario: An admission whose answer is lost counts as usage
    Given these queues:
      | name | cpu | stop policy |
      | team | 1   | Hold        |
    And this is created:
      """
      kind: Workload
      metadata: {name: bare}
      spec:
        queueName: team
        podSets:
          - name: main
            count: 1
            template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}
      """
    Then Workload "bare" is inadmissible
    And the queues settle
    When write 1 of the implementation to "workloads" loses its answer
    And ClusterQueue "team" is changed:
      | spec.stopPolicy | None |
    Then Workload "bare" has the condition Admitted=True
    And the queues settle
    And ClusterQueue "team" has:
      | status.admittedWorkloads | 1 |
