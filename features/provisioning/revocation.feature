@needs.provisioning
Feature: Revoked capacity
  Once the autoscaler has taken the nodes back, replacement pods would wait for ever while holding quota.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission_check/provisioning_request/

  Background:
    Given a provisioning check "nodes"
    And these queues:
      | name | cpu | checks |
      | team | 1   | nodes  |

  @id.provisioning.revoked.retrying-job
  Scenario: A Job that is still retrying is stopped, and its quota goes to the next
    Given these Jobs are submitted to "team":
      | name  | backoff limit |
      | train | 6             |
    When the autoscaler marks the request of "train" as Provisioned
    And 1 pod of "train" fails
    Then Job "train" has:
      | status.failed | 1     |
      | spec.suspend  | false |
    When Job "next" is submitted to "team"
    And the autoscaler marks the request of "train" as CapacityRevoked
    Then the Workload of "train" has:
      | spec.active                 | false    |
      | status.conditions[Finished] | (absent) |
    And Job "train" waits
    And the Workload of "next" has the condition QuotaReserved=True

  @id.provisioning.revoked.failed-job @needs.kept-provisioning-requests
  Scenario: A Job that has already failed stays finished
    Given Job "train" is submitted to "team"
    When the autoscaler marks the request of "train" as Provisioned
    And Job "train" fails
    Then the Workload of "train" has the condition Finished=True/Failed
    When the autoscaler marks the request of "train" as CapacityRevoked
    Then for 2 seconds, the Workload of "train" has:
      | spec.active                         | true     |
      | status.conditions[Finished].reason  | Failed   |
      | status.conditions[Evicted]          | (absent) |
      | status.admissionChecks[nodes].state | Ready    |

  @id.provisioning.revoked.before-admission
  Scenario: A Workload that is not admitted yet is deactivated too
    Given Job "train" is submitted to "team"
    And the autoscaler marks the request of "train" as Accepted
    When the autoscaler marks the request of "train" as CapacityRevoked
    Then the Workload of "train" has:
      | spec.active | false |
    And Job "train" waits

  @id.provisioning.revoked.while-down
  Scenario: A revocation is not missed while the implementation is down
    Given Job "train" is submitted to "team"
    When the autoscaler marks the request of "train" as Provisioned
    Then Job "train" runs 1 pod
    When the implementation is killed
    And the autoscaler marks the request of "train" as CapacityRevoked
    And the implementation is started
    Then Job "train" waits
    And the Workload of "train" has:
      | spec.active | false |

  @id.provisioning.revoked.reactivated @provisional
  Scenario: A reactivated Workload gets a new request
    Given Job "train" is submitted to "team"
    When the autoscaler marks the request of "train" as Provisioned
    Then Job "train" runs 1 pod
    When the autoscaler marks the request of "train" as CapacityRevoked
    Then Job "train" waits
    When the Workload of "train" is reactivated
    Then the ProvisioningRequest of "train" has:
      | status.conditions | (count) 0 |
    When the autoscaler marks the request of "train" as Provisioned
    Then Job "train" runs 1 pod
