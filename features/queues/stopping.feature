Feature: Stopping a queue
  Hold admits nothing new. HoldAndDrain also evicts what runs.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/cluster_queue/#stoppolicy

  @core @id.stop-policy.hold
  Scenario Outline: Hold lets running Jobs go on, and keeps new ones waiting until it is lifted
    Given a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    When <kind> "team" is changed:
      | spec.stopPolicy | Hold |
    Then <kind> "team" has the condition Active=False/Stopped
    And Job "train" is undisturbed
    When Job "next" is submitted to "team"
    Then the Workload of "next" is inadmissible
    And Job "next" waits
    And Job "train" is undisturbed
    And LocalQueue "team" has:
      | status.pendingWorkloads | <pending> |
    When <kind> "team" is changed:
      | spec.stopPolicy | None |
    Then <kind> "team" has the condition Active=True/Ready
    And Job "next" runs 1 pod

    Examples:
      | kind         | pending |
      | ClusterQueue | 1       |
      | LocalQueue   | 0       |

  @core @id.stop-policy.drain
  Scenario Outline: HoldAndDrain evicts running Jobs, which return when it is lifted
    Given a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name  | pods |
      | train | 2    |
    When <kind> "team" is changed:
      | spec.stopPolicy | HoldAndDrain |
    Then the Workload of "train" has the condition Evicted=True/<kind>Stopped
    And the Workload of "train" has the condition Requeued=False/<kind>Stopped
    And Job "train" waits
    And queue "team" has 0 cpu reserved
    When <kind> "team" is changed:
      | spec.stopPolicy | None |
    Then Job "train" runs 2 pods
    And the Workload of "train" has the condition Requeued=True/<kind>Restarted

    Examples:
      | kind         |
      | ClusterQueue |
      | LocalQueue   |

  @core @id.stop-policy.one-local-queue
  Scenario: Draining one LocalQueue leaves the others of its ClusterQueue alone
    Given a queue "team" with 2 cpu
    And this is created:
      """
      kind: LocalQueue
      metadata: {name: guests}
      spec: {clusterQueue: team}
      """
    And these Jobs run:
      | name  | queue  |
      | train | team   |
      | visit | guests |
    When LocalQueue "guests" is changed:
      | spec.stopPolicy | HoldAndDrain |
    Then Job "visit" waits
    And Job "train" is undisturbed
    And for 1 second, ClusterQueue "team" has the condition Active=True

  @core @id.stop-policy.quota-passed-on @provisional
  Scenario: The quota of a drained LocalQueue goes to a Job that waits in another
    Given a queue "team" with 1 cpu
    And this is created:
      """
      kind: LocalQueue
      metadata: {name: guests}
      spec: {clusterQueue: team}
      """
    And these Jobs run in "guests":
      | name  |
      | visit |
    When Job "train" is submitted to "team"
    Then the Workload of "train" is pending
    And for 2 seconds, Job "train" waits
    When LocalQueue "guests" is changed:
      | spec.stopPolicy | HoldAndDrain |
    Then Job "train" runs 1 pod

  @core @id.stop-policy.pending-count @provisional
  Scenario: A ClusterQueue stops counting the Jobs that wait in a stopped LocalQueue
    Given a queue "team" with 1 cpu
    When these Jobs are submitted to "team":
      | name  | cpu |
      | large | 2   |
    Then the queues settle
    And for 2 seconds, ClusterQueue "team" has:
      | status.pendingWorkloads | 1 |
    When LocalQueue "team" is changed:
      | spec.stopPolicy | Hold |
    Then ClusterQueue "team" has:
      | status.pendingWorkloads | 0 |

  @core @id.stop-policy.drain-past-hold @provisional
  Scenario: Draining a ClusterQueue evicts the Jobs of a LocalQueue that is on hold
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    When LocalQueue "team" is changed:
      | spec.stopPolicy | Hold |
    Then LocalQueue "team" has the condition Active=False/Stopped
    When ClusterQueue "team" is changed:
      | spec.stopPolicy | HoldAndDrain |
    Then the Workload of "train" has the condition Evicted=True/ClusterQueueStopped
    And Job "train" waits

  @needs.admission-checks @id.stop-policy.hold-cancels-reservation
  Scenario Outline: Hold takes back a reservation that has not led to admission yet
    Given this is created:
      """
      kind: AdmissionCheck
      metadata: {name: approval}
      spec: {controllerName: example.com/manual}
      """
    And AdmissionCheck "approval" is changed:
      | status.conditions[Active].status | True   |
      | status.conditions[Active].reason | Active |
    And these queues:
      | name | cpu | checks   |
      | team | 1   | approval |
    When Job "train" is submitted to "team"
    Then <kind> "team" has:
      | status.reservingWorkloads | 1 |
      | status.admittedWorkloads  | 0 |
    When <kind> "team" is changed:
      | spec.stopPolicy | Hold |
    Then the Workload of "train" is inadmissible
    And queue "team" has 0 cpu reserved

    Examples:
      | kind         |
      | ClusterQueue |
      | LocalQueue   |

  @core @id.stop-policy.drain-event
  Scenario Outline: An eviction by draining is told in an event
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    When <kind> "team" is changed:
      | spec.stopPolicy | HoldAndDrain |
    Then the Workload of "train" has an event "EvictedDueTo<kind>Stopped"

    Examples:
      | kind         |
      | ClusterQueue |
      | LocalQueue   |
