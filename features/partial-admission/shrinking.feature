@needs.partial-admission
Feature: Starting a Job with fewer pods
  The annotation `kueue.x-k8s.io/job-min-parallelism`, here `min pods`, names the fewest pods
  that a Job can work with.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/420-partial-admission

  Background:
    Given these queues:
      | name | cpu | preemption    |
      | team | 4   | LowerPriority |

  @id.partial-admission.whole-if-it-fits
  Scenario: A Job that fits is not shrunk
    When these Jobs are submitted to "team":
      | name  | pods | min pods |
      | train | 4    | 2        |
    Then Job "train" runs 4 pods
    And the Workload of "train" has:
      | spec.podSets                                   | (count) 1 |
      | spec.podSets[main].count                       | 4         |
      | spec.podSets[main].minCount                    | 2         |
      | status.admission.podSetAssignments[main].count | 4         |

  @id.partial-admission.largest-that-fits
  Scenario: A Job that is too large starts with as many pods as fit, and keeps its completions
    When these Jobs are submitted to "team":
      | name  | pods | min pods | cpu   |
      | train | 10   | 2        | 1200m |
    Then Job "train" runs 3 pods
    And Job "train" has:
      | spec.parallelism | 3  |
      | spec.completions | 10 |
      | status.active    | 3  |
    And all along, Job "train" has:
      | status.active | (absent) (or) (matches) [0-3] |
    And the Workload of "train" has:
      | spec.podSets[main].count                                   | 10    |
      | status.admission.podSetAssignments[main].count             | 3     |
      | status.admission.podSetAssignments[main].resourceUsage.cpu | 3600m |
    And queue "team" has 3600m cpu reserved

  @id.partial-admission.not-below-minimum
  Scenario: A Job waits until its minimum fits
    Given these Jobs run in "team":
      | name  |
      | other |
    When these Jobs are submitted to "team":
      | name  | pods | min pods |
      | train | 6    | 4        |
    Then Job "train" waits
    When Job "other" succeeds
    Then Job "train" runs 4 pods

  @id.partial-admission.does-not-grow
  Scenario: A shrunk Job stays as it is when quota becomes free
    Given these Jobs run in "team":
      | name  | cpu |
      | other | 2   |
    When these Jobs are submitted to "team":
      | name  | pods | min pods |
      | train | 4    | 1        |
    Then Job "train" runs 2 pods
    When Job "other" succeeds
    Then queue "team" has 2 cpu reserved
    And all along, Job "train" runs 2 pods
    And Job "train" is undisturbed

  @id.partial-admission.preempts-before-shrinking
  Scenario: A Job evicts others rather than shrink
    Given these Jobs run in "team":
      | name    | cpu | priority |
      | routine | 2   | 10       |
    When these Jobs are submitted to "team":
      | name  | pods | min pods | priority |
      | train | 4    | 1        | 100      |
    Then Job "train" runs 4 pods
    And Job "routine" waits

  @id.partial-admission.preempts-and-shrinks
  Scenario: A Job that cannot fit whole takes the most that eviction can give it
    Given these Jobs run in "team":
      | name     | cpu | priority |
      | routine  | 2   | 10       |
      | critical | 1   | 1000     |
    When these Jobs are submitted to "team":
      | name  | pods | min pods | priority |
      | train | 6    | 1        | 100      |
    Then Job "train" runs 3 pods
    And Job "routine" waits
    And Job "critical" is undisturbed

  @id.partial-admission.restored-on-eviction
  Scenario: An evicted Job gets its parallelism back, and is sized afresh
    When these Jobs are submitted to "team":
      | name  | pods | min pods | priority |
      | train | 6    | 2        | 10       |
    Then Job "train" runs 4 pods
    When these Jobs are submitted to "team":
      | name   | priority |
      | urgent | 100      |
    Then Job "train" has had:
      | spec.suspend     | true |
      | spec.parallelism | 6    |
    And Job "urgent" runs 1 pod
    And Job "train" runs 3 pods

  @id.partial-admission.finished-pods-free-quota @provisional
  Scenario: The last pods of a shrunk Job hold only their own quota
    When these Jobs are submitted to "team":
      | name  | pods | min pods |
      | train | 6    | 2        |
    Then Job "train" runs 4 pods
    When Job "next" is submitted to "team"
    And 2 pods of "train" succeed
    Then Job "train" runs 4 pods
    And Job "next" waits
    When 1 pod of "train" succeeds
    Then Job "next" runs 1 pod
    And Job "train" runs 3 pods
