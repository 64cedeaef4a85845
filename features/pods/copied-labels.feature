@needs.plain-pods @kubernetes.min.1.27
Feature: Labels that are copied from a group of pods
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/1834-copy-labels-into-workload

  Background:
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job, pod, deployment]
        labelKeysToCopy: [project]
      """
    And a queue "team" with 4 cpu

  @id.pod-groups.labels-from-any-pod
  Scenario: A label in labelKeysToCopy reaches the Workload from whichever pod has it
    When these pods are submitted to "team":
      | name | group | group size |
      | a    | train | 2          |
    And these pods are submitted to "team":
      | name | group | group size | metadata.labels[project] |
      | b    | train | 2          | apollo                   |
    Then Workload "train" has:
      | metadata.labels[project] | apollo |

  @id.pod-groups.labels-differ
  Scenario: Pods that differ in such a label get no Workload
    When these pods are submitted to "team":
      | name | group | group size | metadata.labels[project] |
      | a    | train | 2          | apollo                   |
      | b    | train | 2          | gemini                   |
    Then Workload "train" does not exist
    And the pods "a, b" wait
