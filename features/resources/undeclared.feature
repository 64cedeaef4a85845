@needs.quota-check-strategy
Feature: Resources that a ClusterQueue does not cover
  Promised by https://kueue.sigs.k8s.io/docs/reference/kueue-config.v1beta2/

  @id.undeclared.ignored
  Scenario: With IgnoreUndeclared they are neither checked nor charged
    Given the implementation is configured with:
      """
      resources: {quotaCheckStrategy: IgnoreUndeclared}
      """
    And a queue "team" with 1 cpu
    When these Jobs are submitted to "team", a second apart:
      | name   | cpu | memory |
      | first  | 1   | 1Gi    |
      | second | 1   | 1Gi    |
    Then Job "first" runs 1 pod
    And the Workload of "first" has:
      | status.admission.podSetAssignments[0].resourceUsage[memory] | (absent) |
    And Job "second" waits
