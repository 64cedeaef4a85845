@core
Feature: Where a Workload's priority comes from
  From the WorkloadPriorityClass that its Job names, or else from the PriorityClass of its pods.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/workload_priority_class/

  Background:
    Given these priority classes:
      | name      | value | kind                  |
      | urgent    | 1000  | WorkloadPriorityClass |
      | important | 50    | PriorityClass         |
    And a queue "team" with 1 cpu

  @id.priority.source
  Scenario Outline: A WorkloadPriorityClass comes first, and never changes the priority of pods
    When these Jobs are submitted to "team":
      | name  | priority class   | spec.template.spec.priorityClassName |
      | train | <workload class> | <pod class>                          |
    Then the Workload of "train" has:
      | spec.priority         | <priority>  |
      | spec.priorityClassRef | <reference> |
    And the pod of "train" has:
      | spec.priority | <pod priority> |

    Examples:
      | case           | workload class | pod class | priority | pod priority | reference                                                          |
      | neither        |                |           | 0        | 0            | (absent)                                                           |
      | pod class      |                | important | 50       | 50           | {group: scheduling.k8s.io, kind: PriorityClass, name: important}   |
      | workload class | urgent         |           | 1000     | 0            | {group: kueue.x-k8s.io, kind: WorkloadPriorityClass, name: urgent} |
      | both           | urgent         | important | 1000     | 50           | {group: kueue.x-k8s.io, kind: WorkloadPriorityClass, name: urgent} |

  @id.priority.global-default
  Scenario: A Job that names no class gets the cluster's default PriorityClass
    Given these priority classes:
      | name     | value | kind          | global default |
      | everyday | 7     | PriorityClass | yes            |
    And a queue "other" with 1 cpu
    When Job "train" is submitted to "other"
    Then the Workload of "train" has:
      | spec.priority              | 7        |
      | spec.priorityClassRef.name | everyday |

  @id.priority.missing-class
  Scenario: A Job gets no Workload until the class that it names exists
    When these Jobs are submitted to "team":
      | name  | priority class |
      | train | later          |
    Then all along, the Workload of "train" does not exist
    And all along, Job "train" has:
      | spec.suspend | true |
    When these priority classes:
      | name  | value |
      | later | 5     |
    Then the Workload of "train" has:
      | spec.priority | 5 |
    And Job "train" runs 1 pod
