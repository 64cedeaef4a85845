Feature: Replacing the implementation under running Jobs
  These scenarios start on the release given by `--upgrade-from`, and go on with the one under test.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission/

  @id.upgrades.implementation
  Scenario: The new release leaves running Jobs alone and keeps the queue's order
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | first |
    And these Jobs are submitted to "team", a second apart:
      | name   |
      | second |
      | third  |
    When the implementation is upgraded
    Then Job "first" is undisturbed
    And Job "second" waits
    When Job "first" succeeds
    Then Job "second" runs 1 pod
    And Job "third" waits

  @id.upgrades.implementation-evicts @needs.partial-admission
  Scenario: The new release can evict and restore a Job that the old one shrank
    Given these queues:
      | name | cpu | preemption    |
      | team | 3   | LowerPriority |
    When these Jobs are submitted to "team":
      | name  | pods | min pods | priority |
      | train | 6    | 2        | 10       |
    Then Job "train" runs 3 pods
    When the implementation is upgraded
    Then Job "train" is undisturbed
    When these Jobs are submitted to "team":
      | name   | cpu | priority |
      | urgent | 3   | 100      |
    Then Job "urgent" runs 1 pod
    And Job "train" waits
    And Job "train" has:
      | spec.parallelism | 6 |
