@needs.partial-admission
Feature: Turning partial admission off
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/420-partial-admission

  @id.partial-admission.gate-off
  Scenario: With the feature gate off, a Job's minimum is ignored
    Given the implementation is configured with:
      """
      featureGates: {PartialAdmission: false}
      """
    And a queue "team" with 3 cpu
    When these Jobs are submitted to "team":
      | name  | pods | min pods |
      | train | 6    | 2        |
    Then the Workload of "train" has:
      | spec.podSets[main].count    | 6        |
      | spec.podSets[main].minCount | (absent) |
    And Job "train" waits
