@needs.resource-transformations
Feature: A transformation with a negative output
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/2937-resource-transformer

  @id.transformations.negative-output
  Scenario: A negative output takes nothing from what the pod itself asks for
    Given the implementation is configured with:
      """
      resources:
        transformations:
          - {input: example.com/voucher, strategy: Replace, outputs: {example.com/gpu: -1}}
      """
    And a queue "team" with 9 example.com/gpu
    When Job "train" is submitted to "team" with 3 example.com/gpu and 2 example.com/voucher
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[main].resourceUsage[example.com/gpu] | 3 |
