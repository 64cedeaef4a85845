@needs.partial-admission
Feature: What partial admission refuses
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/420-partial-admission

  Background:
    Given a queue "team" with 3 cpu

  @id.partial-admission.minimum-range
  Scenario: The minimum is a whole number from 1 to one less than the Job's pods
    Then these Jobs are refused in "team", naming "job-min-parallelism":
      | name            | pods | completions | min pods |
      | zero            | 6    |             | 0        |
      | negative        | 6    |             | -1       |
      | all             | 6    |             | 6        |
      | more            | 6    |             | 7        |
      | word            | 6    |             | few      |
      | fraction        | 6    |             | 2.5      |
      | all-completions | 6    | 4           | 4        |
    And these Jobs would be accepted in "team":
      | name            | pods | completions | min pods |
      | least           | 6    |             | 1        |
      | most            | 6    |             | 5        |
      | few-completions | 6    | 4           | 3        |

  @id.partial-admission.minimum-checked-on-change
  Scenario: The minimum is checked again only when it changes
    When these Jobs are submitted to "team":
      | name  | pods | min pods |
      | train | 6    | 3        |
    Then Job "train" runs 3 pods
    And changing Job "train" is refused, naming "job-min-parallelism":
      | metadata.annotations[kueue.x-k8s.io/job-min-parallelism] | 0 |
    When Job "train" is changed:
      | metadata.labels[owner] | research |
    Then Job "train" is undisturbed

  @id.partial-admission.parallelism-frozen
  Scenario: The parallelism of a running Job with a minimum cannot be changed
    When these Jobs are submitted to "team":
      | name  | pods | min pods |
      | train | 6    | 1        |
    Then Job "train" runs 3 pods
    And changing Job "train" is refused, naming "spec.parallelism":
      | spec.parallelism | 6 |
    And changing Job "train" is refused, naming "spec.parallelism":
      | spec.parallelism | 2 |

  @id.partial-admission.completions-annotation @kubernetes.min.1.27
  Scenario: Completions can follow parallelism only in an Indexed Job that has as many of each
    Then these Jobs are refused in "team", naming "job-completions-equal-parallelism":
      | name        | pods | mode       | metadata.annotations[kueue.x-k8s.io/job-completions-equal-parallelism] |
      | not-indexed | 6    | NonIndexed | true                                                                   |
      | no-boolean  | 6    | Indexed    | yes                                                                    |
    And these Jobs are refused in "team", naming "spec.completions":
      | name    | pods | completions | mode    | completions follow parallelism |
      | unequal | 6    | 8           | Indexed | yes                            |
    And these Jobs would be accepted in "team":
      | name    | pods | mode       | metadata.annotations[kueue.x-k8s.io/job-completions-equal-parallelism] |
      | word    | 6    | Indexed    | True                                                                   |
      | digit   | 6    | Indexed    | 1                                                                      |
      | not-set | 6    | NonIndexed | false                                                                  |

  @id.partial-admission.completions-annotation-frozen @kubernetes.min.1.27
  Scenario: A running Job cannot change whether its completions follow
    When these Jobs are submitted to "team":
      | name  | pods | min pods | mode    | completions follow parallelism |
      | train | 6    | 2        | Indexed | yes                            |
    Then Job "train" runs 3 pods
    And changing Job "train" is refused, naming "job-completions-equal-parallelism":
      | metadata.annotations[kueue.x-k8s.io/job-completions-equal-parallelism] | false |

  @id.partial-admission.workload-minimum
  Scenario: A Workload has a minimum in one pod set at most, and not above its count
    Then this is refused, naming "minCount":
      """
      kind: Workload
      metadata: {name: above-count}
      spec:
        podSets:
          - {name: main, count: 2, minCount: 3, template: {spec: {containers: [{name: main, image: none}]}}}
      """
    And this is refused, naming "minCount":
      """
      kind: Workload
      metadata: {name: two-minimums}
      spec:
        podSets:
          - {name: drivers, count: 2, minCount: 1, template: {spec: {containers: [{name: main, image: none}]}}}
          - {name: workers, count: 2, minCount: 1, template: {spec: {containers: [{name: main, image: none}]}}}
      """
