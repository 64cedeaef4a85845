@needs.admission-checks
Feature: A verdict that comes during an eviction
  No job owns the Workload here, so nothing gives up its quota and the eviction lasts.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/993-two-phase-admission

  @id.checks.rejected-while-evicted @provisional
  Scenario: A Workload that is evicted but still holds its quota is deactivated by a rejection
    Given an external check "budget"
    And these queues:
      | name | cpu | checks |
      | team | 1   | budget |
    And this is created:
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        queueName: team
        podSets:
          - name: main
            count: 1
            template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
      """
    Then Workload "manual" has:
      | status.conditions[QuotaReserved].status | True    |
      | status.admissionChecks[budget].state    | Pending |
    When Workload "manual" is changed:
      | status.admissionChecks[budget].state | Ready |
    Then Workload "manual" has the condition Admitted=True
    When Workload "manual" is changed:
      | status.admissionChecks[budget].state | Retry |
    Then Workload "manual" has:
      | status.conditions[Evicted].status       | True |
      | status.conditions[QuotaReserved].status | True |
    When Workload "manual" is changed:
      | status.admissionChecks[budget].state | Rejected |
    Then Workload "manual" has:
      | spec.active | false |
