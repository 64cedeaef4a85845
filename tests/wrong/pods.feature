@kubernetes.min.1.27
Feature: Wrong expectations of plain pods

  Background:
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job, pod, deployment]
      """
    And a queue "team" with 1 cpu
    And these pods are submitted to "team":
      | name  | cpu |
      | small | 1   |
      | large | 2   |

  @id.wrong.pod-runs
  Scenario: A gated pod is said to run
    Then the pod "small" runs
    And within 1 second, the pods "small, large" run

  @id.wrong.pod-waits
  Scenario: A pod that only has not started yet is said to wait
    Then within 1 second, the pods "large, small" wait
