@needs.plain-pods @kubernetes.min.1.27
Feature: No pod starts on less quota than it asks for
  A pod's user can write its role, and can name its Workload. Neither says how large the pod is.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/976-plain-pods

  Background:
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job, pod, deployment]
      """
    And a queue "team" with 4 cpu

  @id.pod-sizes.one-role @provisional
  Scenario: A large pod does not start on the quota of a small one that has the same role
    When these pods are submitted to "team":
      | name    | group | group size | cpu | metadata.annotations[kueue.x-k8s.io/role-hash] |
      | a-small | train | 2          | 1   | worker                                         |
      | b-large | train | 2          | 6   | worker                                         |
    Then the pod "b-large" waits

  @id.pod-sizes.replacement @provisional
  Scenario: A larger pod does not take the place of a failed one that has the same role
    Given these pods are submitted to "team":
      | name | group | group size | cpu | metadata.annotations[kueue.x-k8s.io/role-hash] |
      | a    | train | 2          | 1   | worker                                         |
      | b    | train | 2          | 1   | worker                                         |
    And the pod "b" fails
    When these pods are submitted to "team":
      | name  | group | group size | cpu | metadata.annotations[kueue.x-k8s.io/role-hash] |
      | large | train | 2          | 6   | worker                                         |
    Then for 3 seconds, Pod "large" has:
      | spec.schedulingGates[kueue.x-k8s.io/admission] | (present) |

  @needs.pod-level-resources @kubernetes.min.1.34 @id.pod-sizes.pod-level
  Scenario: Pods that differ only in their own requests are each charged their own
    When these pods are submitted to "team":
      | name    | group | group size | cpu | spec.resources.requests[cpu] |
      | a-small | train | 2          | 1   | 1                            |
      | b-large | train | 2          | 1   | 3                            |
    Then queue "team" has 4 cpu reserved
