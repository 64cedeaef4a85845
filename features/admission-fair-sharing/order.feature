@needs.admission-fair-sharing
Feature: Ordering Workloads by the past usage of their LocalQueues
  No sample falls within these scenarios, so all usage comes from the penalty for each admission.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission_fair_sharing/

  Background:
    Given the implementation is configured with:
      """
      admissionFairSharing:
        usageHalfLifeTime: 1h
        usageSamplingInterval: 1h
        resourceWeights: {memory: 0, example.com/gpu: 10}
      """

  @id.usage-order.least-first
  Scenario Outline: The LocalQueue that has used less goes first, if the ClusterQueue asks for that
    Given these queues:
      | name | cpu | strategy   | spec.admissionScope.admissionMode |
      | team | 1   | <strategy> | <mode>                            |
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
    Then Job "<next>" runs 1 pod

    Examples:
      | case        | strategy       | mode                           | next    |
      | best-effort | BestEffortFIFO | UsageBasedAdmissionFairSharing | routine |
      | strict      | StrictFIFO     | UsageBasedAdmissionFairSharing | routine |
      | off         | BestEffortFIFO | NoAdmissionFairSharing         | urgent  |

  @id.usage-order.weights
  Scenario Outline: Usage is weighted by resource, and divided by the LocalQueue's weight
    Given these queues:
      | name | cpu | memory | example.com/gpu | spec.admissionScope.admissionMode |
      | team | 4   | 1Gi    | 1               | UsageBasedAdmissionFairSharing    |
    And this is created:
      """
      kind: LocalQueue
      metadata: {name: busy}
      spec: {clusterQueue: team, fairSharing: {weight: <weight>}}
      ---
      kind: LocalQueue
      metadata: {name: quiet}
      spec: {clusterQueue: team, fairSharing: {weight: 1}}
      """
    And these Jobs run:
      | name  | queue | cpu | memory   | example.com/gpu |
      | large | busy  | 3   |          |                 |
      | small | quiet | 1   | <memory> | <gpus>          |
    And these Jobs are submitted:
      | name     | queue | cpu | priority   |
      | of-busy  | busy  | 3   | <priority> |
      | of-quiet | quiet | 3   | 5          |
    Then exactly 2 of the Jobs "of-busy, of-quiet" wait
    When Job "large" succeeds
    Then Job "<next>" runs 1 pod

    Examples:
      | case        | weight | memory | gpus | priority | next     |
      | free-memory | 1      | 1Gi    | 0    | 9        | of-quiet |
      | dear-gpu    | 1      | 0      | 1    | 1        | of-busy  |
      | heavy-queue | 10     | 0      | 0    | 1        | of-busy  |

  @id.usage-order.burst
  Scenario: A burst from one LocalQueue does not shut out another
    Given these queues:
      | name | cpu | spec.admissionScope.admissionMode |
      | team | 2   | UsageBasedAdmissionFairSharing    |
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
    And these Jobs run in "team":
      | name  | cpu |
      | first | 2   |
    And these Jobs are submitted:
      | name  | count | queue | priority |
      | burst | 3     | busy  | 100      |
      | late  |       | quiet | 1        |
    Then exactly 4 of the Jobs "burst-*, late" wait
    When Job "first" succeeds
    Then Job "late" runs 1 pod
    And exactly 1 of the Jobs "burst-*" runs

  @id.usage-order.no-preemption
  Scenario: Usage is no reason to preempt
    Given these queues:
      | name | cpu | preemption    | spec.admissionScope.admissionMode |
      | team | 1   | LowerPriority | UsageBasedAdmissionFairSharing    |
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
    When Job "second" is submitted to "quiet"
    Then Job "second" waits
    And Job "first" is undisturbed

  @id.usage-order.victims
  Scenario: The victim comes from the LocalQueue that has used more, whatever its priority
    Given these queues:
      | name | cpu | preemption    | spec.admissionScope.admissionMode |
      | team | 3   | LowerPriority | UsageBasedAdmissionFairSharing    |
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
    And these Jobs run:
      | name  | queue | cpu | priority |
      | large | busy  | 2   | 5        |
      | small | quiet | 1   | 1        |
    When these Jobs are submitted to "team":
      | name   | priority |
      | urgent | 100      |
    Then Job "urgent" runs 1 pod
    And the Workload of "large" has had the condition Preempted=True

  @id.usage-order.listed @needs.visibility
  Scenario: The visibility API shows the order by usage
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
    When these Jobs are submitted:
      | name    | queue | priority |
      | urgent  | busy  | 100      |
      | routine | quiet | 1        |
    Then the visibility API lists for ClusterQueue "team":
      | name    |
      | routine |
      | urgent  |
