@needs.provisioning
Feature: The configuration of a provisioning check
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission_check/provisioning_request/

  Background:
    Given a provisioning check "nodes"
    And these queues:
      | name | cpu | checks |
      | team | 1   | nodes  |

  @id.provisioning.config.missing
  Scenario: The check is inactive without its ProvisioningRequestConfig
    When Job "train" is submitted to "team"
    Then the Workload of "train" has the condition QuotaReserved=True
    When ProvisioningRequestConfig "nodes" is deleted
    Then AdmissionCheck "nodes" has the condition Active=False/BadParametersRef
    And the Workload of "train" has:
      | status.admissionChecks[nodes].state   | Pending               |
      | status.admissionChecks[nodes].message | (contains) not active |

  @id.provisioning.config.changed
  Scenario: A request that is still open is made again when the class changes
    When Job "train" is submitted to "team"
    Then the PodTemplate of "train" has:
      | metadata.ownerReferences[0].kind | ProvisioningRequest |
    When ProvisioningRequestConfig "nodes" is changed:
      | spec.provisioningClassName | other.example.com |
    Then the ProvisioningRequest of "train" is replaced
    And every ProvisioningRequest of "train" has:
      | spec.provisioningClassName | other.example.com |

  @id.provisioning.config.defaults
  Scenario: By default a request is retried three times, after waits from one minute up
    Then ProvisioningRequestConfig "nodes" has:
      | spec.retryStrategy | {backoffLimitCount: 3, backoffBaseSeconds: 60, backoffMaxSeconds: 1800} |

  @id.provisioning.late-crd @needs.late-provisioning-crd
  Scenario: The autoscaler may be installed after the implementation has started
    When the implementation is restarted before the ProvisioningRequest CRD is installed
    And Job "train" is submitted to "team"
    And the autoscaler marks the request of "train" as Provisioned
    Then Job "train" runs 1 pod
