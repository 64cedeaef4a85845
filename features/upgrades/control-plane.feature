Feature: Changing the control plane under running Jobs
  The implementation is left running. It must neither disturb what runs nor forget what waits,
  and must go on working afterwards.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission/

  @id.upgrades.control-plane
  Scenario: Running and waiting Jobs come through an upgrade
    Given a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name  | mode    | pods | completions |
      | train | Indexed | 2    | 3           |
    And index "0" of "train" succeeds
    When Job "next" is submitted to "team"
    Then Job "train" runs the indexes "1, 2"
    And Job "next" waits
    When the control plane is upgraded
    Then Job "train" is undisturbed
    And Job "next" waits
    When index "1" of "train" succeeds
    Then Job "next" runs 1 pod
    And Job "train" runs the index "2"
    And no finished index of "train" has run again

  @id.upgrades.api-server-restart
  Scenario: Jobs submitted just before and just after a restart of the API server start
    Given a queue "team" with 3 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    When Job "before" is submitted to "team"
    And the API server is restarted
    And Job "after" is submitted to "team"
    Then Job "before" runs 1 pod
    And Job "after" runs 1 pod
    And Job "train" is undisturbed

  @id.upgrades.api-server-outage
  Scenario: The queue keeps its order through an outage of the API server
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | first |
    And these Jobs are submitted to "team", a second apart:
      | name   |
      | second |
      | third  |
    When the API server is restarted after 10 seconds
    Then Job "first" is undisturbed
    And Job "second" waits
    When Job "first" succeeds
    Then Job "second" runs 1 pod
    And Job "third" waits

  @id.upgrades.rollback
  Scenario: A Job admitted after an upgrade comes through the rollback
    Given a cluster at Kubernetes 1.33
    And a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name   |
      | before |
    When the control plane is upgraded to 1.34
    And Job "between" is submitted to "team"
    Then Job "between" runs 1 pod
    And Job "before" is undisturbed
    When the control plane is rolled back
    And Job "after" is submitted to "team"
    Then Job "before" is undisturbed
    And Job "between" is undisturbed
    And Job "after" waits
    When Job "between" succeeds
    Then Job "after" runs 1 pod

  @id.upgrades.feature-gate-off
  Scenario: Jobs that use a gated field stay admitted, and are admitted, once the gate is off
    Given a cluster at Kubernetes 1.32
    And a queue "team" with 1 cpu
    When these Jobs are submitted to "team", a second apart:
      | name   | mode    | spec.backoffLimitPerIndex |
      | first  | Indexed | 1                         |
      | second | Indexed | 1                         |
    Then Job "first" runs 1 pod
    When the control plane is restarted with the feature gates "JobBackoffLimitPerIndex=false"
    Then Job "first" is undisturbed
    And Job "second" waits
    When Job "first" succeeds
    Then Job "second" runs 1 pod
    And Job "second" has:
      | spec.backoffLimitPerIndex | 1 |
