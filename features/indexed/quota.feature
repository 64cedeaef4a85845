Feature: The quota of an Indexed Job
  An Indexed Job holds quota for the pods that it can still run at once.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/workload/#dynamic-reclaim

  Background:
    Given a queue "team" with 3 cpu

  @id.indexed.admitted @core
  Scenario: A Job asks for its parallelism or its completions, whichever is less
    When these Jobs are submitted to "team":
      | name | mode    | pods | completions |
      | wide | Indexed | 5    | 2           |
      | long | Indexed | 1    | 5           |
    Then Job "wide" runs the indexes "0, 1"
    And Job "long" runs the index "0"
    And queue "team" has 3 cpu reserved

  @id.indexed.succeeded-index-frees-quota
  Scenario: Quota is freed once fewer indexes remain than may run at once
    Given these Jobs run in "team":
      | name  | mode    | pods | completions |
      | train | Indexed | 3    | 4           |
    When Job "next" is submitted to "team"
    And index "1" of "train" succeeds
    Then Job "train" runs the indexes "0, 2, 3"
    And Job "next" waits
    When index "3" of "train" succeeds
    Then Job "next" runs 1 pod
    And Job "train" is undisturbed
    And the Workload of "train" has:
      | status.reclaimablePods[main].count             | 1 |
      | status.admission.podSetAssignments[main].count | 3 |

  @id.indexed.failed-index-frees-quota @kubernetes.min.1.29
  Scenario: An index that has failed for good frees its quota
    Given these Jobs run in "team":
      | name  | mode    | pods | backoff limit | spec.backoffLimitPerIndex |
      | train | Indexed | 3    | 100           | 0                         |
    When Job "next" is submitted to "team"
    Then Job "next" waits
    When index "0" of "train" fails
    Then Job "train" has:
      | status.failedIndexes | "0" |
    And Job "next" runs 1 pod
    And Job "train" runs the indexes "1, 2"
    And the Workload of "train" has:
      | status.reclaimablePods[main].count | 1 |

  @id.indexed.retried-index-keeps-quota @kubernetes.min.1.29
  Scenario: An index that will be tried again keeps its quota
    Given these Jobs run in "team":
      | name  | mode    | pods | backoff limit | spec.backoffLimitPerIndex |
      | train | Indexed | 3    | 100           | 1                         |
    When Job "next" is submitted to "team"
    And index "0" of "train" fails
    Then Job "train" runs the indexes "0, 1, 2"
    And Job "next" waits

  @id.indexed.billion-completions
  Scenario: A billion finished indexes are counted as readily as a few
    Given these Jobs run in "team":
      | name  | mode    | pods | completions |
      | sweep | Indexed | 3    | 1000000000  |
    When Job "sweep" is changed:
      | status.completedIndexes | 3-999999999 |
      | status.succeeded        | 999999997   |
    And index "0" of "sweep" succeeds
    Then Job "sweep" has:
      | status.completedIndexes | 0,3-999999999 |
    And queue "team" has 2 cpu reserved

  @id.indexed.freed-quota-stays-free
  Scenario: Quota that a Job has given back cannot be claimed again
    Given these Jobs run in "team":
      | name  | mode    | pods |
      | train | Indexed | 3    |
    When indexes "0, 1" of "train" succeed
    Then queue "team" has 1 cpu reserved
    And changing the Workload of "train" is refused, naming "reclaimablePods":
      | status.reclaimablePods[main].count | 1 |
    And changing the Workload of "train" is refused, naming "reclaimablePods":
      | status.reclaimablePods | (absent) |
    And changing the Workload of "train" is refused, naming "reclaimablePods":
      | status.reclaimablePods[main].count | 4 |
