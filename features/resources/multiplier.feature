@needs.resource-transformations
Feature: A transformation with a multiplier
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/2937-resource-transformer

  @id.transformations.multiplier
  Scenario: The multiplier scales the outputs, and not the input that is retained
    Given the implementation is configured with:
      """
      resources:
        transformations:
          - {input: example.com/share, multiplyBy: example.com/gpu, strategy: Retain, outputs: {example.com/credits: 1}}
      """
    And a queue "team" with 9 example.com/gpu and 9 example.com/share and 9 example.com/credits
    When Job "train" is submitted to "team" with 2 example.com/gpu and 3 example.com/share
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[main].resourceUsage | {example.com/gpu: 2, example.com/share: 3, example.com/credits: 6} |
