@needs.admission-checks
Feature: Admission in two phases
  A Workload first reserves quota. It is admitted once every check of its queue is Ready.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/993-two-phase-admission

  Background:
    Given an external check "budget"

  @id.checks.pending-holds-quota
  Scenario: A Workload holds its quota but does not start while a check is Pending
    Given these queues:
      | name | cpu | checks |
      | team | 1   | budget |
    When Job "train" is submitted to "team"
    Then the Workload of "train" has:
      | status.conditions[QuotaReserved].status | True    |
      | status.admissionChecks[budget].state    | Pending |
    And ClusterQueue "team" has:
      | status.reservingWorkloads | 1               |
      | status.admittedWorkloads  | 0 (or) (absent) |
    And the Workload of "train" lacks the condition Admitted=True
    And all along, Job "train" has:
      | spec.suspend | true |
    When check "budget" of "train" is set to Ready
    Then Job "train" runs 1 pod

  @id.checks.all-must-be-ready
  Scenario: One Ready check is not enough
    Given an external check "audit"
    And these queues:
      | name | cpu | checks        |
      | team | 1   | budget, audit |
    And Job "train" is submitted to "team"
    When check "budget" of "train" is set to Ready
    Then the Workload of "train" lacks the condition Admitted=True
    When check "audit" of "train" is set to Ready
    Then Job "train" runs 1 pod

  @id.checks.pending-again
  Scenario: A check that goes back to Pending does not undo admission
    Given these queues:
      | name | cpu | checks |
      | team | 1   | budget |
    And Job "train" is submitted to "team"
    When check "budget" of "train" is set to Ready
    Then Job "train" runs 1 pod
    When check "budget" of "train" is set to Pending
    Then Job "train" is undisturbed

  @id.checks.on-flavors
  Scenario: A check that is limited to a flavor holds back only the Workloads that get that flavor
    Given these flavors:
      | name  |
      | owned |
      | cloud |
    And these queues:
      | name | flavor | cpu | checks | spec.admissionChecksStrategy.admissionChecks[0].onFlavors |
      | team | owned  | 1   |        |                                                           |
      | team | cloud  | 1   | budget | [cloud]                                                   |
    And these Jobs run in "team":
      | name  |
      | first |
    When Job "second" is submitted to "team"
    Then the Workload of "second" has:
      | status.admission.podSetAssignments[main].flavors.cpu | cloud   |
      | status.admissionChecks[budget].state                 | Pending |
    And the Workload of "second" lacks the condition Admitted=True

  @id.checks.removed-from-queue
  Scenario: Taking the check off the queue admits the Workloads that waited for it
    Given these queues:
      | name | cpu | checks |
      | team | 1   | budget |
    When Job "train" is submitted to "team"
    Then the Workload of "train" has the condition QuotaReserved=True
    When ClusterQueue "team" is changed:
      | spec.admissionChecksStrategy | (absent) |
    Then Job "train" runs 1 pod

  @id.checks.restart
  Scenario: A restart keeps the reservation and the checks that are already Ready
    Given an external check "audit"
    And these queues:
      | name | cpu | checks        |
      | team | 1   | budget, audit |
    And Job "train" is submitted to "team"
    And check "budget" of "train" is set to Ready
    When the implementation is killed and restarted
    And check "audit" of "train" is set to Ready
    Then Job "train" runs 1 pod
    And all along, the Workload of "train" has the condition QuotaReserved=True

  @id.checks.inactive
  Scenario: A queue is inactive while one of its checks is, and evicts nothing for that
    Given these queues:
      | name | cpu | checks |
      | team | 2   | budget |
    And Job "train" is submitted to "team"
    When check "budget" of "train" is set to Ready
    Then Job "train" runs 1 pod
    When AdmissionCheck "budget" is changed:
      | status.conditions[Active].status | False |
    Then ClusterQueue "team" has the condition Active=False/AdmissionCheckInactive
    And Job "train" is undisturbed
    When Job "next" is submitted to "team"
    Then Job "next" waits
    When AdmissionCheck "budget" is changed:
      | status.conditions[Active].status | True |
    Then the Workload of "next" has the condition QuotaReserved=True

  @id.checks.missing
  Scenario: A queue is inactive until its check exists
    Given these queues:
      | name | cpu | checks |
      | team | 1   | audit  |
    Then ClusterQueue "team" has the condition Active=False/AdmissionCheckNotFound
    When an external check "audit"
    Then ClusterQueue "team" has the condition Active=True

  @id.checks.in-use
  Scenario: A check outlives its deletion for as long as a queue names it
    Given these queues:
      | name | cpu | checks |
      | team | 1   | budget |
    Then AdmissionCheck "budget" has:
      | metadata.finalizers | (contains) kueue.x-k8s.io/resource-in-use |
    When AdmissionCheck "budget" is deleted
    Then for 1 second, AdmissionCheck "budget" has:
      | metadata.deletionTimestamp | (present) |
    When ClusterQueue "team" is deleted
    Then AdmissionCheck "budget" does not exist

  @id.checks.no-requests @provisional
  Scenario: A Job that requests nothing waits for its queue's checks too
    Given these queues:
      | name | cpu | checks |
      | team | 1   | budget |
    When these Jobs are submitted to "team":
      | name  | spec.template.spec.containers[main].resources |
      | train | {}                                            |
    Then the Workload of "train" has the condition QuotaReserved=True
    And the Workload of "train" lacks the condition Admitted=True
