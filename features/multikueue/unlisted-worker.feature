@needs.multikueue @kubernetes.min.1.32
Feature: A worker that is taken off the list
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/693-multikueue

  @id.multikueue.unlisted-worker @provisional
  Scenario: Its Job stops there, and moves to another worker
    Given the implementation is configured with:
      """
      multiKueue: {workerLostTimeout: 5s, gcInterval: 2s}
      """
    And the workers "east, west"
    And a MultiKueue check "fleet" over "east, west"
    And these queues:
      | name | cpu | checks |
      | team | 1   | fleet  |
    And a queue "team" with 1 cpu on worker "east"
    And Job "train" is submitted to "team"
    Then Job "train" runs 1 pod on worker "east"
    When a queue "team" with 1 cpu on worker "west"
    And MultiKueueConfig "fleet" is changed:
      | spec.clusters | [west] |
    Then Job "train" runs 1 pod on worker "west"
    And Job "train" on worker "east" does not exist
