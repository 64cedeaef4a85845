@platform
Feature: How an Indexed Job keeps count
  Promised by https://kubernetes.io/docs/concepts/workloads/controllers/job/

  @id.platform.index-list
  Scenario: Finished indexes are listed in order, with three or more in a row as a range
    Given these Jobs run:
      | name  | mode    | pods |
      | train | Indexed | 8    |
    When indexes "7, 3, 5, 4, 1, 0" of "train" succeed
    Then Job "train" has:
      | status.completedIndexes | 0,1,3-5,7 |
      | status.succeeded        | 6         |
    And Job "train" lacks the condition Complete=True
    When indexes "2, 6" of "train" succeed
    Then Job "train" has:
      | status.completedIndexes            | 0-7  |
      | status.conditions[Complete].status | True |

  @id.platform.batched-status
  Scenario: Pods that end together are counted in far fewer writes than there are pods
    When these Jobs run:
      | name  | mode    | pods |
      | sweep | Indexed | 40   |
    Then Job "sweep" has:
      | status.ready | 40 |
    When 40 pods of "sweep" succeed
    Then Job "sweep" has the condition Complete=True
    And the status of Job "sweep" has changed at most 20 times

  @id.platform.suspension-keeps-indexes
  Scenario: A Job that is suspended and resumed runs only its unfinished indexes
    Given these Jobs run:
      | name  | mode    | pods |
      | train | Indexed | 3    |
    And index "1" of "train" succeeds
    When Job "train" is changed:
      | spec.suspend | true |
    Then Job "train" has:
      | status.conditions[Suspended].status | True     |
      | status.active                       | (absent) |
      | status.completedIndexes             | "1"      |
    When Job "train" is changed:
      | spec.suspend | false |
    Then Job "train" runs the indexes "0, 2"
    And no finished index of "train" has run again

  @id.platform.failed-indexes @kubernetes.min.1.29
  Scenario: With a back-off limit per index, a failed index does not stop the others
    Given these Jobs run:
      | name  | mode    | pods | backoff limit | spec.backoffLimitPerIndex |
      | train | Indexed | 3    | 100           | 0                         |
    When index "1" of "train" fails
    Then Job "train" runs the indexes "0, 2"
    And pod 0 of "train" has:
      | metadata.annotations[batch.kubernetes.io/job-index-failure-count] | 0 |
    When indexes "0, 2" of "train" succeed
    Then Job "train" has the condition Failed=True/FailedIndexes
    And Job "train" has:
      | status.completedIndexes | 0,2 |
      | status.failedIndexes    | "1" |

  @id.platform.max-failed-indexes @kubernetes.min.1.29
  Scenario: Too many failed indexes fail the Job at once
    Given these Jobs run:
      | name  | mode    | pods | backoff limit | spec.backoffLimitPerIndex | spec.maxFailedIndexes |
      | train | Indexed | 3    | 100           | 0                         | 1                     |
    When indexes "0, 1" of "train" fail
    Then Job "train" has the condition Failed=True/MaxFailedIndexesExceeded
