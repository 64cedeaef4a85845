Feature: Preemption within one queue
  A Job that does not fit may take the quota of others in its queue, as far as the queue's
  `withinClusterQueue` policy allows.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/preemption/

  @id.preemption.lower-priority @core
  Scenario: A Job of higher priority evicts one of lower priority
    Given these queues:
      | name | cpu | preemption    |
      | team | 1   | LowerPriority |
    And these Jobs run in "team":
      | name    | priority |
      | routine | 10       |
    When these Jobs are submitted to "team":
      | name   | priority |
      | urgent | 100      |
    Then Job "urgent" runs 1 pod
    And Job "routine" waits
    And the Workload of "routine" has:
      | status.conditions[Evicted].status   | True           |
      | status.conditions[Evicted].reason   | Preempted      |
      | status.conditions[Preempted].status | True           |
      | status.conditions[Preempted].reason | InClusterQueue |
      | status.conditions[Requeued].status  | True           |
    And the Workload of "routine" has an event "Preempted"

  @id.preemption.off-by-default @core
  Scenario: A queue with no policy evicts nothing
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name    | priority |
      | routine | 10       |
    When these Jobs are submitted to "team":
      | name   | priority |
      | urgent | 100      |
    Then the Workload of "urgent" has the condition QuotaReserved=False
    And Job "urgent" waits
    And Job "routine" is undisturbed

  @id.preemption.not-equal-or-higher
  Scenario: Jobs of equal or higher priority are safe
    Given these queues:
      | name | cpu | preemption    |
      | team | 2   | LowerPriority |
    And these Jobs run in "team":
      | name   | priority |
      | equal  | 10       |
      | higher | 11       |
    When these Jobs are submitted to "team":
      | name     | priority |
      | newcomer | 10       |
    Then the Workload of "newcomer" has the condition QuotaReserved=False
    And Job "equal" is undisturbed
    And Job "higher" is undisturbed

  @id.preemption.newer-equal-priority
  Scenario: Under LowerOrNewerEqualPriority, a Job evicts an equal that overtook it
    Given these queues:
      | name | cpu | preemption                |
      | team | 3   | LowerOrNewerEqualPriority |
    And these Jobs run in "team":
      | name   | cpu | priority |
      | urgent | 2   | 100      |
    When these Jobs are submitted to "team", a second apart:
      | name  | cpu | priority |
      | older | 3   | 10       |
      | newer | 1   | 10       |
    Then Job "newer" runs 1 pod
    When Job "urgent" succeeds
    Then Job "older" runs 1 pod
    And Job "newer" waits
    And the Workload of "newer" has the condition Preempted=True/InClusterQueue

  @id.preemption.not-older-equal-priority
  Scenario: Under LowerOrNewerEqualPriority, an equal that came first is safe
    Given these queues:
      | name | cpu | preemption                |
      | team | 1   | LowerOrNewerEqualPriority |
    And these Jobs run in "team":
      | name  | priority |
      | older | 10       |
    When these Jobs are submitted to "team", a second apart:
      | name  | priority |
      | newer | 10       |
    Then the Workload of "newer" has the condition QuotaReserved=False
    And Job "older" is undisturbed

  @id.preemption.only-the-wanted-flavor
  Scenario: A Job in a flavor that the newcomer cannot use is no victim
    Given these flavors:
      | name | node labels |
      | arm  | chip=arm    |
      | x86  | chip=x86    |
    And these queues:
      | name | flavor | cpu | preemption    |
      | team | arm    | 1   | LowerPriority |
      | team | x86    | 1   |               |
    And these Jobs run in "team":
      | name   | priority | node selector |
      | on-arm | 1        | chip=arm      |
      | on-x86 | 10       | chip=x86      |
    When these Jobs are submitted to "team":
      | name   | priority | node selector |
      | urgent | 100      | chip=x86      |
    Then Job "urgent" runs 1 pod
    And Job "on-x86" waits
    And Job "on-arm" is undisturbed

  @id.preemption.lowest-priority-first
  Scenario: Victims are taken from the lowest priority up, and no more than needed
    Given these queues:
      | name | cpu | preemption    |
      | team | 3   | LowerPriority |
    And these Jobs run in "team":
      | name   | priority |
      | low    | 10       |
      | high   | 30       |
      | middle | 20       |
    When these Jobs are submitted to "team":
      | name   | cpu | priority |
      | urgent | 2   | 100      |
    Then Job "urgent" runs 1 pod
    And Job "low" waits
    And Job "middle" waits
    And Job "high" is undisturbed

  @id.preemption.latest-start-first
  Scenario: Among equals, the Job that started last is evicted
    Given these queues:
      | name | cpu | preemption    |
      | team | 2   | LowerPriority |
    When these Jobs are submitted to "team":
      | name  | priority |
      | early | 10       |
    # The time of a reservation is kept in whole seconds.
    Then for 1 second, Job "early" runs 1 pod
    Given these Jobs run in "team":
      | name | priority |
      | late | 10       |
    When these Jobs are submitted to "team":
      | name   | priority |
      | urgent | 100      |
    Then Job "urgent" runs 1 pod
    And Job "late" waits
    And Job "early" is undisturbed

  @id.preemption.needless-victim-spared
  Scenario: A small Job is spared when a large one has to go anyway
    Given these queues:
      | name | cpu | preemption    |
      | team | 4   | LowerPriority |
    And these Jobs run in "team":
      | name  | cpu | priority |
      | small | 1   | 10       |
      | large | 3   | 20       |
    When these Jobs are submitted to "team":
      | name   | cpu | priority |
      | urgent | 3   | 100      |
    Then Job "urgent" runs 1 pod
    And Job "large" waits
    And Job "small" is undisturbed

  @id.preemption.not-in-vain
  Scenario: Nothing is evicted when that would not make enough room
    Given these queues:
      | name | cpu | preemption    |
      | team | 2   | LowerPriority |
    And these Jobs run in "team":
      | name     | priority |
      | routine  | 10       |
      | critical | 1000     |
    When these Jobs are submitted to "team":
      | name   | cpu | priority |
      | urgent | 2   | 100      |
    Then the Workload of "urgent" has the condition QuotaReserved=False
    And Job "routine" is undisturbed
    And Job "critical" is undisturbed

  @id.preemption.waits-for-release
  Scenario: The newcomer starts only when its victim has given the quota back
    Given these queues:
      | name | cpu | preemption    |
      | team | 2   | LowerPriority |
    And these Jobs run in "team":
      | name    | priority |
      | routine | 20       |
    # A Workload with no Job keeps its quota until its owner releases it.
    When this is created:
      """
      kind: Workload
      metadata: {name: slow-to-stop}
      spec:
        queueName: team
        priority: 10
        podSets:
          - name: main
            count: 1
            template:
              spec:
                restartPolicy: Never
                containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]
      """
    Then Workload "slow-to-stop" has the condition Admitted=True
    When these Jobs are submitted to "team":
      | name   | priority |
      | urgent | 100      |
    Then Workload "slow-to-stop" has the condition Evicted=True/Preempted
    And Job "urgent" waits
    And Job "routine" is undisturbed
    When Workload "slow-to-stop" is deleted
    Then Job "urgent" runs 1 pod
    And Job "routine" is undisturbed

  @id.preemption.victim-keeps-its-place
  Scenario: A victim goes back to its old place in the queue
    Given these queues:
      | name | cpu | preemption    |
      | team | 1   | LowerPriority |
    And these Jobs run in "team":
      | name  | priority |
      | first | 10       |
    When these Jobs are submitted to "team", a second apart:
      | name   | priority |
      | second | 10       |
      | urgent | 100      |
    Then Job "urgent" runs 1 pod
    And Job "first" waits
    When Job "urgent" succeeds
    Then Job "first" runs 1 pod
    And Job "second" waits
    And the Workload of "first" has the condition Evicted=False/QuotaReserved
    And the Workload of "first" has the condition Preempted=False/QuotaReserved
