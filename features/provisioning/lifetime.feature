@needs.provisioning
Feature: How long a request lives
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission_check/provisioning_request/

  Background:
    Given a provisioning check "nodes"
    And these queues:
      | name | cpu | checks |
      | team | 1   | nodes  |
    And Job "train" is submitted to "team"
    And the autoscaler marks the request of "train" as Provisioned

  @id.provisioning.lifetime.kept @needs.kept-provisioning-requests
  Scenario: A request outlives its finished Workload, and goes with the Job
    When Job "train" succeeds
    Then the Workload of "train" has the condition Finished=True/Succeeded
    And for 2 seconds, the ProvisioningRequest of "train" has the condition Provisioned=True
    When Job "train" is deleted
    Then the ProvisioningRequest of "train" does not exist

  @id.provisioning.lifetime.deleted-at-finish @needs.provisioning-cleanup-setting
  Scenario: A setting deletes the request as soon as its Workload finishes
    Given the implementation is configured with:
      """
      provisioning: {deleteRequestsOnFinish: true}
      """
    When Job "train" succeeds
    Then the ProvisioningRequest of "train" does not exist
    And the Workload of "train" has the condition Finished=True/Succeeded

  @id.provisioning.lifetime.job-deleted
  Scenario: Deleting a running Job removes its request and the request's template
    Then Job "train" runs 1 pod
    And the PodTemplate of "train" has:
      | metadata.labels[kueue.x-k8s.io/managed] | true |
    When Job "train" is deleted
    Then the ProvisioningRequest of "train" does not exist
    And the PodTemplate of "train" does not exist

  @id.provisioning.lifetime.evicted
  Scenario: An evicted Workload gives its capacity back, and asks anew when it returns
    Then Job "train" runs 1 pod
    When the Workload of "train" is deactivated
    Then the ProvisioningRequest of "train" does not exist
    And queue "team" has 0 cpu reserved
    When the Workload of "train" is reactivated
    Then the ProvisioningRequest of "train" has:
      | status.conditions | (count) 0 |
    And the Workload of "train" lacks the condition Admitted=True
