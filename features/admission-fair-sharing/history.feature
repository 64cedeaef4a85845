@needs.admission-fair-sharing
Feature: The history of a LocalQueue's usage
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission_fair_sharing/

  @id.usage-history.follows
  Scenario: Consumed resources near the usage of a steady queue, and decay in an idle one
    Given the implementation is configured with:
      """
      admissionFairSharing: {usageHalfLifeTime: 1s, usageSamplingInterval: 1s}
      """
    And these queues:
      | name | cpu | spec.admissionScope.admissionMode |
      | team | 4   | UsageBasedAdmissionFairSharing    |
    When these Jobs run in "team":
      | name  | cpu |
      | train | 4   |
    Then LocalQueue "team" has:
      | status.fairSharing.admissionFairSharingStatus.consumedResources[cpu] | (at least) 3500m |
      | status.fairSharing.admissionFairSharingStatus.lastUpdate             | (present)        |
    And from now on, LocalQueue "team" has:
      | status.fairSharing.admissionFairSharingStatus.consumedResources[cpu] | (at most) 6 |
    When Job "train" succeeds
    Then LocalQueue "team" has:
      | status.fairSharing.admissionFairSharingStatus.consumedResources[cpu] | (at most) 500m |

  @id.usage-history.no-half-life
  Scenario: With a half-life of 0, no usage is remembered
    Given the implementation is configured with:
      """
      admissionFairSharing: {usageHalfLifeTime: 0s, usageSamplingInterval: 1s}
      """
    And these queues:
      | name | cpu | spec.admissionScope.admissionMode |
      | team | 1   | UsageBasedAdmissionFairSharing    |
    And this is created:
      """
      kind: LocalQueue
      metadata: {name: busy}
      spec: {clusterQueue: team, fairSharing: {weight: 1}}
      ---
      kind: LocalQueue
      metadata: {name: quiet}
      spec: {clusterQueue: team, fairSharing: {weight: 1}}
      """
    And these Jobs run in "busy":
      | name  |
      | first |
    And these Jobs are submitted:
      | name    | queue | priority |
      | urgent  | busy  | 100      |
      | routine | quiet | 1        |
    Then exactly 2 of the Jobs "urgent, routine" wait
    When Job "first" succeeds
    Then Job "urgent" runs 1 pod

  @id.usage-history.restart
  Scenario: The history is read back after a restart
    Given the implementation is configured with:
      """
      admissionFairSharing: {usageHalfLifeTime: 2m, usageSamplingInterval: 1s}
      """
    And these queues:
      | name | cpu | spec.admissionScope.admissionMode |
      | team | 100 | UsageBasedAdmissionFairSharing    |
    And this is created:
      """
      kind: LocalQueue
      metadata: {name: busy}
      spec: {clusterQueue: team, fairSharing: {weight: 1}}
      ---
      kind: LocalQueue
      metadata: {name: quiet}
      spec: {clusterQueue: team, fairSharing: {weight: 1}}
      """
    And these Jobs run in "busy":
      | name  | cpu |
      | early | 100 |
    Then LocalQueue "busy" has:
      | status.fairSharing.admissionFairSharingStatus.consumedResources[cpu] | (at least) 500m |
    When Job "early" succeeds
    And the implementation is restarted
    And these Jobs run in "team":
      | name  | cpu |
      | first | 100 |
    And these Jobs are submitted:
      | name    | queue | cpu | priority |
      | urgent  | busy  | 100 | 100      |
      | routine | quiet | 100 | 1        |
    Then exactly 2 of the Jobs "urgent, routine" wait
    When Job "first" succeeds
    Then Job "routine" runs 1 pod

  @id.usage-history.not-configured
  Scenario: Without the setting, the mode changes nothing
    Given these queues:
      | name | cpu | spec.admissionScope.admissionMode |
      | team | 1   | UsageBasedAdmissionFairSharing    |
    And this is created:
      """
      kind: LocalQueue
      metadata: {name: busy}
      spec: {clusterQueue: team, fairSharing: {weight: 1}}
      ---
      kind: LocalQueue
      metadata: {name: quiet}
      spec: {clusterQueue: team, fairSharing: {weight: 1}}
      """
    And these Jobs run in "busy":
      | name  |
      | first |
    And these Jobs are submitted:
      | name    | queue | priority |
      | urgent  | busy  | 100      |
      | routine | quiet | 1        |
    Then exactly 2 of the Jobs "urgent, routine" wait
    When Job "first" succeeds
    Then Job "urgent" runs 1 pod
