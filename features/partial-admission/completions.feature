@needs.partial-admission @kubernetes.min.1.27
Feature: Completions follow parallelism
  With the annotation `kueue.x-k8s.io/job-completions-equal-parallelism`, an Indexed Job that is
  shrunk loses completions along with pods.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/420-partial-admission

  Background:
    Given these queues:
      | name | cpu | preemption    |
      | team | 3   | LowerPriority |

  @id.partial-admission.completions-follow
  Scenario: A shrunk Job keeps one completion per pod
    When these Jobs are submitted to "team":
      | name  | pods | min pods | mode    | completions follow parallelism |
      | train | 6    | 2        | Indexed | yes                            |
    Then Job "train" runs the indexes "0, 1, 2"
    And Job "train" has:
      | spec.parallelism | 3 |
      | spec.completions | 3 |
    When 3 pods of "train" succeed
    Then the Workload of "train" has the condition Finished=True/Succeeded

  @id.partial-admission.completions-stay-if-false
  Scenario: With the annotation false, completions stay
    When these Jobs are submitted to "team":
      | name  | pods | min pods | mode    | completions follow parallelism |
      | train | 6    | 2        | Indexed | no                             |
    Then Job "train" runs 3 pods
    And all along, Job "train" has:
      | spec.completions | 6 |

  @id.partial-admission.completions-need-a-minimum
  Scenario: The annotation alone shrinks nothing
    When these Jobs are submitted to "team":
      | name  | pods | mode    | completions follow parallelism |
      | train | 6    | Indexed | yes                            |
    Then the Workload of "train" has the condition QuotaReserved=False
    And Job "train" waits

  @id.partial-admission.completions-restored
  Scenario: An evicted Job gets its completions back, and is sized afresh
    When these Jobs are submitted to "team":
      | name  | pods | min pods | priority | mode    | completions follow parallelism |
      | train | 6    | 2        | 10       | Indexed | yes                            |
    Then Job "train" runs 3 pods
    When these Jobs are submitted to "team":
      | name   | priority |
      | urgent | 100      |
    Then Job "train" has had:
      | spec.suspend     | true |
      | spec.parallelism | 6    |
      | spec.completions | 6    |
    And Job "urgent" runs 1 pod
    And Job "train" runs the indexes "0, 1"
    And Job "train" has:
      | spec.completions | 2 |

  @id.partial-admission.finished-index-frees-quota @provisional
  Scenario: A finished index of a shrunk Job frees its quota
    When these Jobs are submitted to "team":
      | name  | pods | min pods | mode    | completions follow parallelism |
      | train | 6    | 2        | Indexed | yes                            |
    Then Job "train" runs 3 pods
    When Job "next" is submitted to "team"
    Then Job "next" waits
    When index "0" of "train" succeeds
    Then Job "next" runs 1 pod
    And Job "train" runs the indexes "1, 2"
    And Job "train" is undisturbed
