@needs.admission-checks
Feature: Retry and Rejected
  Retry sends a Workload back to its queue. Rejected deactivates it.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/993-two-phase-admission

  Background:
    Given an external check "budget"
    And an external check "audit"
    And these queues:
      | name | cpu | checks        | preemption    |
      | team | 1   | budget, audit | LowerPriority |
    And Job "train" is submitted to "team"
    And check "audit" of "train" is set to Ready

  @id.checks.retry.requeues
  Scenario: Retry evicts the Workload, which queues again with every check Pending
    When check "budget" of "train" is set to Retry
    Then the Workload of "train" has had the condition Evicted=True/AdmissionCheck
    And the Workload of "train" has:
      | status.conditions[Evicted].status       | False   |
      | status.conditions[QuotaReserved].status | True    |
      | status.admissionChecks[budget].state    | Pending |
      | status.admissionChecks[audit].state     | Pending |

  @id.checks.retry.running
  Scenario: Retry stops a running Job until its checks are Ready again
    When check "budget" of "train" is set to Ready
    Then Job "train" runs 1 pod
    When check "budget" of "train" is set to Retry
    Then Job "train" has:
      | spec.suspend | true |
    And the Workload of "train" has had the condition Admitted=False/NoReservationUnsatisfiedChecks
    And every pod of "train" does not exist
    When check "budget" of "train" is set to Ready
    And check "audit" of "train" is set to Ready
    Then Job "train" runs 1 pod

  @id.checks.retry.delay @needs.delayed-retries
  Scenario: A check can ask for a wait before the Workload queues again
    When check "budget" of "train" is set to Retry with:
      | status.admissionChecks[budget].requeueAfterSeconds | 5 |
    Then after at least 4 seconds, the Workload of "train" has the condition Evicted=False
    And the Workload of "train" has:
      | status.conditions[QuotaReserved].status   | True |
      | status.admissionChecks[budget].retryCount | 1    |

  @id.checks.retry.frees-quota @needs.delayed-retries @provisional
  Scenario: Others get the quota of a Workload that waits to retry
    Given Job "next" is submitted to "team"
    When check "budget" of "train" is set to Retry with:
      | status.admissionChecks[budget].requeueAfterSeconds | 600 |
    Then the Workload of "next" has the condition QuotaReserved=True
    And Job "train" waits

  @id.checks.rejected.deactivates
  Scenario: Rejected deactivates the Workload, without finishing it, and frees its quota
    Given Job "next" is submitted to "team"
    When check "budget" of "train" is set to Rejected
    Then the Workload of "train" has:
      | spec.active                             | false    |
      | status.conditions[Evicted].status       | True     |
      | status.conditions[QuotaReserved].status | False    |
      | status.conditions[Finished]             | (absent) |
    And the Workload of "train" has an event "AdmissionCheckRejected"
    And the Workload of "next" has the condition QuotaReserved=True

  @id.checks.rejected.running
  Scenario: Rejected stops a running Job, and the eviction names the cause
    When check "budget" of "train" is set to Ready
    Then Job "train" runs 1 pod
    When check "budget" of "train" is set to Rejected
    Then Job "train" waits
    And the Workload of "train" has the condition Evicted=True/DeactivatedDueToAdmissionCheck|InactiveWorkload

  @id.checks.rejected.outranks-retry
  Scenario: Rejected outranks a Retry in the same write
    When check "budget" of "train" is set to Retry with:
      | status.admissionChecks[audit].state | Rejected |
    Then the Workload of "train" has:
      | spec.active | false |
    And Job "train" waits

  @id.checks.rejected.reactivated @provisional
  Scenario: A rejected Workload starts afresh once it is reactivated
    When check "budget" of "train" is set to Rejected
    Then the Workload of "train" has:
      | spec.active | false |
    And Job "train" waits
    When the Workload of "train" is reactivated
    Then the Workload of "train" has:
      | status.conditions[QuotaReserved].status | True    |
      | status.admissionChecks[budget].state    | Pending |
    When check "budget" of "train" is set to Ready
    And check "audit" of "train" is set to Ready
    Then Job "train" runs 1 pod

  @id.checks.preempted
  Scenario: A preempted Workload has to pass its checks again
    When these Jobs are submitted to "team":
      | name   | priority |
      | urgent | 100      |
    Then the Workload of "urgent" has the condition QuotaReserved=True
    And the Workload of "train" has:
      | status.conditions[Evicted].reason   | Preempted |
      | status.admissionChecks[audit].state | Pending   |

  @id.checks.rejected.long-message
  Scenario: A rejection is reported although its message is too long for an event
    # An event's note holds 1,024 bytes.
    When check "budget" of "train" is set to Rejected with:
      | status.admissionChecks[budget].message | The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. The budget is spent. |
    Then the Workload of "train" has an event "AdmissionCheckRejected"
