@needs.provisioning
Feature: Requests that fail
  A failed request costs the Workload its quota. After a wait it queues again and gets a new request.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission_check/provisioning_request/

  Background:
    Given a provisioning check "nodes" with:
      | spec.retryStrategy | {backoffLimitCount: 2, backoffBaseSeconds: 2, backoffMaxSeconds: 4} |
    And these queues:
      | name | cpu | checks |
      | team | 1   | nodes  |
    And Job "train" is submitted to "team"

  @id.provisioning.retry.third-attempt
  Scenario: Each failure is followed by the next attempt
    When the autoscaler marks the request of "train" as Failed
    Then the Workload of "train" has had the condition Evicted=True/AdmissionCheck
    And every ProvisioningRequest of "train" has:
      | metadata.name | (matches) .*-nodes-2 |
    When the autoscaler marks the request of "train" as Failed
    Then every ProvisioningRequest of "train" has:
      | metadata.name | (matches) .*-nodes-3 |
    When the autoscaler marks the request of "train" as Provisioned
    Then Job "train" runs 1 pod

  @id.provisioning.retry.wait @provisional
  Scenario: The wait doubles, and is counted from the failure
    When the autoscaler marks the request of "train" as Failed
    Then for 4 seconds, the ProvisioningRequest of "train" has:
      | metadata.name | (matches) .*-nodes-2 |
    # This also gives it a cluster of its own. On a busy one, requeueing can take as long as the wait.
    And the queues settle
    When the autoscaler marks the request of "train" as Failed
    Then after at least 3 seconds, the ProvisioningRequest of "train" has:
      | metadata.name | (matches) .*-nodes-3 |

  @id.provisioning.retry.limit
  Scenario: The Workload is deactivated when its last attempt fails
    When the autoscaler marks the request of "train" as Failed
    And the autoscaler marks the request of "train" as Failed
    Then the ProvisioningRequest of "train" has:
      | metadata.name | (matches) .*-nodes-3 |
    When the autoscaler marks the request of "train" as Failed
    Then the Workload of "train" has:
      | spec.active | false |
    And Job "train" waits

  @id.provisioning.retry.restart
  Scenario: A restart does not forget how many attempts were made
    When the autoscaler marks the request of "train" as Failed
    Then the Workload of "train" has had the condition Evicted=True/AdmissionCheck
    When the implementation is killed and restarted
    Then every ProvisioningRequest of "train" has:
      | metadata.name | (matches) .*-nodes-2 |

  @id.provisioning.booking.before-admission
  Scenario: A booking that expires before admission is retried
    When the autoscaler marks the request of "train" as BookingExpired
    Then the Workload of "train" has had the condition Evicted=True/AdmissionCheck
    And the ProvisioningRequest of "train" has:
      | metadata.name | (matches) .*-nodes-2 |

  @id.provisioning.booking.after-admission
  Scenario: A booking that expires under a running Job changes nothing
    When the autoscaler marks the request of "train" as Provisioned
    Then Job "train" runs 1 pod
    When the autoscaler marks the request of "train" as BookingExpired
    Then for 2 seconds, Job "train" is undisturbed
