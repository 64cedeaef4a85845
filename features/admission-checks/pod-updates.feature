@needs.admission-checks
Feature: What a check adds to pods
  A Ready check may carry labels, annotations, node selectors and tolerations for each pod set.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/993-two-phase-admission

  Background:
    Given an external check "budget"
    And these queues:
      | name | cpu | checks |
      | team | 1   | budget |

  @id.checks.updates.applied-and-undone
  Scenario: The updates reach the pods, and go again when the Workload is evicted
    Given Job "train" is submitted to "team"
    When check "budget" of "train" is set to Ready with:
      | status.admissionChecks[budget].podSetUpdates | [{name: main, labels: {account: research}, tolerations: [{key: paid, operator: Exists}]}] |
    Then Job "train" runs 1 pod
    And every pod of "train" has:
      | metadata.labels[account]        | research |
      | spec.tolerations[paid].operator | Exists   |
    When the Workload of "train" is deactivated
    Then Job "train" has:
      | spec.suspend                           | true     |
      | spec.template.metadata.labels[account] | (absent) |
      | spec.template.spec.tolerations[paid]   | (absent) |

  @id.checks.updates.conflict
  Scenario: An update that contradicts the Job ends the Workload instead of overriding it
    Given these Jobs are submitted to "team":
      | name  | node selector |
      | train | zone=a        |
    When check "budget" of "train" is set to Ready with:
      | status.admissionChecks[budget].podSetUpdates | [{name: main, nodeSelector: {zone: b}}] |
    Then the Workload of "train" has the condition Finished=True/FailedToStart
    And all along, Job "train" has:
      | spec.suspend | true |

  @id.checks.updates.frozen
  Scenario: The updates of a Ready check cannot be changed
    Given Job "train" is submitted to "team"
    When check "budget" of "train" is set to Ready with:
      | status.admissionChecks[budget].podSetUpdates | [{name: main, labels: {account: research}}] |
    Then changing the Workload of "train" is refused, naming "podSetUpdates":
      | status.admissionChecks[budget].podSetUpdates[main].labels[account] | sales |
