@needs.mutable-priority
Feature: Changing a priority
  Promised by https://kueue.sigs.k8s.io/docs/concepts/workload_priority_class/

  Background:
    Given these priority classes:
      | name | value |
      | low  | 10    |
      | high | 100   |
    And these queues:
      | name | cpu | strategy   |
      | team | 2   | StrictFIFO |

  @id.priority.class-changed
  Scenario: A waiting Job that is given a higher class moves up the queue
    When these Jobs are submitted to "team", a second apart:
      | name  | cpu | priority class |
      | large | 3   | low            |
      | small | 1   | low            |
    Then Job "small" waits
    When Job "small" is changed:
      | metadata.labels[kueue.x-k8s.io/priority-class] | high |
    Then the Workload of "small" has:
      | spec.priority              | 100  |
      | spec.priorityClassRef.name | high |
    And Job "small" runs 1 pod

  @id.priority.class-changed-running
  Scenario: A running Job takes another class without stopping
    Given these Jobs run in "team":
      | name  | priority class |
      | train | low            |
    When Job "train" is changed:
      | metadata.labels[kueue.x-k8s.io/priority-class] | high |
    Then the Workload of "train" has:
      | spec.priority | 100 |
    And Job "train" is undisturbed

  @id.priority.value-changed
  Scenario: A waiting Workload follows the value of its class
    When these Jobs are submitted to "team":
      | name  | cpu | priority class |
      | large | 3   | low            |
    Then the Workload of "large" has:
      | spec.priority | 10 |
    When WorkloadPriorityClass "low" is changed:
      | value | 20 |
    Then the Workload of "large" has:
      | spec.priority | 20 |

  @id.priority.class-given
  Scenario: A waiting Job that had no class can be given one
    When Job "large" is submitted to "team" with 3 cpu
    Then the Workload of "large" has:
      | spec.priority | 0 |
    When Job "large" is changed:
      | metadata.labels[kueue.x-k8s.io/priority-class] | high |
    Then the Workload of "large" has:
      | spec.priority              | 100  |
      | spec.priorityClassRef.name | high |
