@needs.resource-transformations
Feature: Transforming resources
  The Configuration can charge one resource as an amount of another. Pods keep their own requests.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/2937-resource-transformer

  Background:
    Given the implementation is configured with:
      """
      resources:
        transformations:
          - {input: example.com/gpu, strategy: Retain, outputs: {example.com/credits: 10}}
          - {input: example.com/slice, strategy: Replace, outputs: {example.com/credits: 2}}
      """
    And a queue "team" with 4 example.com/gpu and 30 example.com/credits

  @id.transformations.charged
  Scenario Outline: Outputs are charged per unit of input
    When Job "train" is submitted to "team" with <requests>
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[main].resourceUsage | <usage> |
    And the pod of "train" has:
      | spec.containers[main].resources.requests[example.com/credits] | (absent) |

    Examples:
      | case     | requests                                  | usage                                         |
      | retained | 2 example.com/gpu                         | {example.com/gpu: 2, example.com/credits: 20} |
      | replaced | 3 example.com/slice                       | {example.com/credits: 6}                      |
      | summed   | 1 example.com/gpu and 1 example.com/slice | {example.com/gpu: 1, example.com/credits: 12} |

  @id.transformations.limited
  Scenario: A Job waits if its outputs do not fit
    When Job "train" is submitted to "team" with 4 example.com/gpu
    Then the Workload of "train" is pending
    And Job "train" waits

  @id.transformations.fraction
  Scenario: A fraction of an input is not rounded before it is multiplied
    Given the implementation is configured with:
      """
      resources:
        transformations:
          - {input: cpu, strategy: Replace, outputs: {example.com/credits: 10}}
      """
    When Job "train" is submitted to "team" with 300m cpu
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[main].resourceUsage | {example.com/credits: 3} |
