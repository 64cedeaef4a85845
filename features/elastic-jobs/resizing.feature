@needs.elastic-jobs @kubernetes.min.1.28
Feature: Resizing a running Job
  An elastic Job grows through a second Workload, a slice, which replaces the first. It shrinks in place.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/elastic_workload/

  Background:
    Given these queues:
      | name | cpu | preemption    |
      | team | 4   | LowerPriority |
    And these Jobs run in "team":
      | name  | pods | completions | elastic | priority | backoff limit |
      | train | 2    | 20          | yes     | 10       | 100           |

  @id.elastic.marks
  Scenario: The template keeps a gate, which each covered pod loses
    Then Job "train" has:
      | spec.template.spec.schedulingGates[0].name                             | kueue.x-k8s.io/elastic-job |
      | spec.template.metadata.annotations[kueue.x-k8s.io/workload-slice-name] | (matches) job-train-.+     |
    And the Workload of "train" has:
      | metadata.annotations[kueue.x-k8s.io/elastic-job]         | "true"                 |
      | metadata.annotations[kueue.x-k8s.io/workload-slice-name] | (matches) job-train-.+ |
    And every pod of "train" has:
      | spec.schedulingGates | (absent) |

  @id.elastic.grow
  Scenario: A larger slice needs only the difference, and no pod is stopped
    When Job "train" is changed:
      | spec.parallelism | 4 |
    Then Job "train" runs 4 pods
    And Job "train" is undisturbed
    And queue "team" has 4 cpu reserved
    And the Workload of "train" has:
      | spec.podSets[0].count                                               | 4                         |
      | metadata.annotations[kueue.x-k8s.io/workload-slice-replacement-for] | (matches) .+/job-train-.+ |
    And some Workload of "train" has the condition Finished=True/WorkloadSliceReplaced
    And every Workload of "train" lacks the condition Evicted=True

  @id.elastic.grow-twice
  Scenario: A Job grows again from its second slice
    When Job "train" is changed:
      | spec.parallelism | 3 |
    Then Job "train" runs 3 pods
    When Job "train" is changed:
      | spec.parallelism | 4 |
    Then Job "train" runs 4 pods
    And Job "train" is undisturbed
    And queue "team" has 4 cpu reserved

  @id.elastic.waits-to-grow
  Scenario: The added pods stay gated until the larger slice gets quota
    Given these Jobs run in "team":
      | name  | cpu | priority |
      | other | 2   | 10       |
    When Job "train" is changed:
      | spec.parallelism | 3 |
    Then the Workload of "train" is pending
    And some pod of "train" has:
      | spec.schedulingGates | (count) 1 |
    And Job "train" runs at most 2 pods
    And Job "train" is undisturbed
    When Job "other" succeeds
    Then Job "train" runs 3 pods
    And Job "train" is undisturbed

  @id.elastic.changed-while-waiting
  Scenario Outline: A Job that waits to grow follows a further change
    When Job "train" is changed:
      | spec.parallelism | 6 |
    Then the Workload of "train" is pending
    When Job "train" is changed:
      | spec.parallelism | <pods> |
    Then Job "train" runs <pods> pods
    And queue "team" has <pods> cpu reserved

    Examples:
      | pods |
      | 3    |
      | 1    |

  @id.elastic.shrink
  Scenario: Shrinking frees quota at once, and makes no Workload
    Given these Jobs are submitted to "team":
      | name  | cpu | priority |
      | other | 3   | 10       |
    Then Job "other" waits
    When Job "train" is changed:
      | spec.parallelism | 1 |
    Then Job "other" runs 1 pod
    And Job "train" runs 1 pod
    And every Workload of "train" has:
      | spec.podSets[0].count              | 1    |
      | status.conditions[Admitted].status | True |

  @id.elastic.shrink-and-grow
  Scenario: Quota that was given up is not there when the Job grows back
    When Job "train" is changed:
      | spec.parallelism | 1 |
    Then queue "team" has 1 cpu reserved
    When these Jobs run in "team":
      | name  | cpu | priority |
      | other | 3   | 10       |
    And Job "train" is changed:
      | spec.parallelism | 2 |
    Then the Workload of "train" is pending
    And Job "train" runs at most 1 pod

  @id.elastic.replaces-pods
  Scenario: A pod that follows one that has ended is ungated in its place
    When 1 pod of "train" succeeds
    Then Job "train" runs 2 pods

  @id.elastic.preempts
  Scenario: A slice preempts for the difference alone
    Given these Jobs run in "team":
      | name  | priority |
      | least | 1        |
      | lower | 2        |
    When Job "train" is changed:
      | spec.parallelism | 3 |
    Then Job "train" runs 3 pods
    And Job "least" waits
    And Job "lower" is undisturbed

  @id.elastic.preempted
  Scenario: A Job that has grown is preempted whole, and comes back at its size
    When Job "train" is changed:
      | spec.parallelism | 3 |
    Then Job "train" runs 3 pods
    When these Jobs are submitted to "team":
      | name   | cpu | priority |
      | urgent | 2   | 100      |
    Then Job "urgent" runs 1 pod
    And Job "train" waits
    When Job "urgent" succeeds
    Then Job "train" runs 3 pods

  @id.elastic.preempted-while-growing @provisional
  Scenario: A Job that is preempted while a larger slice waits is stopped
    When Job "train" is changed:
      | spec.parallelism | 6 |
    Then the Workload of "train" is pending
    When these Jobs are submitted to "team":
      | name   | cpu | priority |
      | urgent | 3   | 100      |
    Then Job "urgent" runs 1 pod
    And Job "train" waits

  @id.elastic.ends-while-growing
  Scenario: A Job that is deleted while a larger slice waits leaves no quota in use
    When Job "train" is changed:
      | spec.parallelism | 6 |
    Then the Workload of "train" is pending
    When Job "train" is deleted
    Then queue "team" has 0 cpu reserved
    And ClusterQueue "team" has:
      | status.pendingWorkloads | 0 |

  @id.elastic.restart
  Scenario: A resize outlasts a manager that is killed in the middle of it
    When Job "train" is changed:
      | spec.parallelism | 3 |
    And the implementation is killed and restarted
    Then Job "train" runs 3 pods
    And Job "train" is undisturbed
    And queue "team" has 3 cpu reserved
