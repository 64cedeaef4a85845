Feature: A rogue dispatcher

  The steps make remote Jobs themselves, as a faulty manager would, and every step passes. Only
  the invariant can tell that something was wrong.

  Background:
    Given the workers "east, west"
    And these Jobs run on worker "east":
      | name  | metadata.labels[kueue.x-k8s.io/multikueue-origin] |
      | train | rogue                                             |

  @id.single.honest
  Scenario: The first Job is gone before the second is made
    When Job "train" on worker "east" is deleted
    And these Jobs run on worker "west":
      | name  | metadata.labels[kueue.x-k8s.io/multikueue-origin] |
      | train | rogue                                             |
    Then Job "train" runs 1 pod on worker "west"
    When Job "train" on worker "west" is deleted
    Then Job "train" on worker "west" does not exist

  @id.single.within-reach
  Scenario: Both run for a while, and the tracks are covered
    When these Jobs run on worker "west":
      | name  | metadata.labels[kueue.x-k8s.io/multikueue-origin] |
      | train | rogue                                             |
    Then for 4 seconds, Job "train" runs 1 pod on worker "east"
    When Job "train" on worker "east" is deleted
    Then Job "train" on worker "east" does not exist

  @id.single.within-grace
  Scenario: The second is made as soon as the first worker is lost
    When worker "east" resets its connections
    And these Jobs run on worker "west":
      | name  | metadata.labels[kueue.x-k8s.io/multikueue-origin] |
      | train | rogue                                             |
    Then Job "train" runs 1 pod on worker "east"
