@platform
Feature: The size of an Indexed Job
  Promised by https://kubernetes.io/docs/concepts/workloads/controllers/job/

  @id.platform.size-limits
  Scenario: Parallelism is capped at 100,000, and completions are required but not capped
    Then these Jobs are refused, naming "spec.parallelism":
      | name     | mode    | pods   |
      | too-wide | Indexed | 100001 |
    And these Jobs are refused, naming "spec.completions":
      | name    | mode    | pods | spec.completions |
      | endless | Indexed | 2    | (absent)         |
    And these Jobs would be accepted:
      | name        | mode       | pods   | completions |
      | widest      | Indexed    | 100000 | 100000      |
      | long        | Indexed    | 100000 | 2000000000  |
      | not-indexed | NonIndexed | 100001 | 100001      |

  @id.platform.completions-fixed @kubernetes.max.1.26
  Scenario: Up to 1.26, completions cannot change
    When these Jobs run:
      | name  | mode    | pods |
      | train | Indexed | 3    |
    Then changing Job "train" is refused, naming "spec.completions":
      | spec.parallelism | 2 |
      | spec.completions | 2 |

  @id.platform.completions-elastic @kubernetes.min.1.27
  Scenario: From 1.27, completions can change along with parallelism, in an Indexed Job
    Given these Jobs run:
      | name  | mode       | pods |
      | train | Indexed    | 4    |
      | plain | NonIndexed | 2    |
    When indexes "0, 3" of "train" succeed
    Then changing Job "plain" is refused, naming "spec.completions":
      | spec.parallelism | 1 |
      | spec.completions | 1 |
    And changing Job "train" is refused, naming "spec.completions":
      | spec.completions | 2 |
    When Job "train" is changed:
      | spec.parallelism | 2 |
      | spec.completions | 2 |
    Then Job "train" runs the index "1"
    And Job "train" has:
      | status.completedIndexes | "0" |
