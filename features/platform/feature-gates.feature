@platform
Feature: A Job field whose feature gate is turned off
  A stored Job keeps the field, the Job controller no longer obeys it, and a new Job loses it
  without an error. Each scenario uses a field whose gate can be turned off in its versions.
  Promised by https://kubernetes.io/docs/reference/command-line-tools-reference/feature-gates/

  @id.platform.gate-off-failure-policy @kubernetes.max.1.28
  Scenario: A pod failure policy no longer fails the Job
    Given a cluster with the feature gates "JobPodFailurePolicy=true"
    And these Jobs run:
      | name   | mode    | backoff limit | spec.podFailurePolicy                                                  |
      | before | Indexed | 100           | {rules: [{action: FailJob, onExitCodes: {operator: In, values: [1]}}]} |
    When the control plane is restarted with the feature gates "JobPodFailurePolicy=false"
    And these Jobs run:
      | name  | spec.podFailurePolicy                                                  |
      | after | {rules: [{action: FailJob, onExitCodes: {operator: In, values: [1]}}]} |
    And index "0" of "before" fails
    Then Job "before" runs the index "0"
    And Job "before" has:
      | spec.podFailurePolicy | (present) |
    And Job "after" has:
      | spec.podFailurePolicy | (absent) |

  @id.platform.gate-off-limit-per-index @kubernetes.min.1.29 @kubernetes.max.1.32
  Scenario: A back-off limit per index no longer stops an index from being tried again
    Given these Jobs run:
      | name   | mode    | backoff limit | spec.backoffLimitPerIndex |
      | before | Indexed | 100           | 0                         |
    When the control plane is restarted with the feature gates "JobBackoffLimitPerIndex=false"
    And these Jobs run:
      | name  | mode    | spec.backoffLimitPerIndex |
      | after | Indexed | 0                         |
    And index "0" of "before" fails
    Then Job "before" runs the index "0"
    And Job "before" has:
      | spec.backoffLimitPerIndex | 0        |
      | status.failedIndexes      | (absent) |
    And Job "after" has:
      | spec.backoffLimitPerIndex | (absent) |

  @id.platform.gate-off-managed-by @kubernetes.min.1.32 @kubernetes.max.1.34
  Scenario: A Job that was left to another controller is run by Kubernetes
    When these Jobs are submitted:
      | name   | spec.managedBy    |
      | before | example.com/other |
    And these Jobs run:
      | name     |
      | ordinary |
    Then all along, Job "before" runs 0 pods
    When the control plane is restarted with the feature gates "JobManagedBy=false"
    And these Jobs run:
      | name  | spec.managedBy    |
      | after | example.com/other |
    Then Job "before" runs 1 pod
    And Job "before" has:
      | spec.managedBy | example.com/other |
    And Job "after" has:
      | spec.managedBy | (absent) |
