@needs.multikueue @kubernetes.min.1.32 @worker-loss
Feature: Losing a worker
  A Workload stays on an unreachable worker for workerLostTimeout, counted from the loss.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/693-multikueue

  Background:
    Given the implementation is configured with:
      """
      multiKueue: {workerLostTimeout: 15s, gcInterval: 2s}
      """
    And the workers "east, west"
    And a MultiKueue check "fleet" over "east, west"
    And these queues:
      | name | cpu | checks |
      | team | 2   | fleet  |
    And a queue "team" with 1 cpu on worker "east"
    And Job "train" is submitted to "team"

  @id.multikueue.loss.only-worker
  Scenario: The Workload is evicted after the timeout even when no other worker is left
    Given MultiKueueConfig "fleet" is changed:
      | spec.clusters | [east] |
    Then Job "train" has:
      | status.active | 1 |
    When worker "east" resets its connections
    Then AdmissionCheck "fleet" has the condition Active=False/NoUsableClusters
    And after at least 15 seconds, the Workload of "train" has had the condition Evicted=True/AdmissionCheck

  @id.multikueue.loss.short-outages
  Scenario: Short outages do not add up, and do not hurt a Job that has run for longer than the timeout
    Given the implementation is configured with:
      """
      multiKueue: {workerLostTimeout: 30s}
      """
    Then from now on, Job "train" runs 1 pod on worker "east"
    And from now on, the Workload of "train" has:
      | status.conditions[Admitted].status | True     |
      | status.conditions[Evicted]         | (absent) |
    When worker "east" resets its connections
    Then MultiKueueCluster "east" has the condition Active=False/ClientConnectionFailed
    When worker "east" returns in time
    Then for 30 seconds, MultiKueueCluster "east" has the condition Active=True
    When worker "east" resets its connections
    Then MultiKueueCluster "east" has the condition Active=False
    When the Workload of "train" is changed:
      | metadata.annotations[example.com/looked-at] | yes |
    And worker "east" returns in time
    Then for 1 second, MultiKueueCluster "east" has the condition Active=True

  @id.multikueue.loss.finished-meanwhile @needs.worker-nomination
  Scenario: New Jobs avoid a lost worker, and a Job that ended there meanwhile is not run again
    Given the implementation is configured with:
      """
      multiKueue: {workerLostTimeout: 15m}
      """
    Then Job "train" has:
      | status.active | 1 |
    When a queue "team" with 2 cpu on worker "west"
    And worker "east" resets its connections
    And Job "train" succeeds on worker "east"
    And Job "next" is submitted to "team"
    Then from now on, Job "train" on worker "west" does not exist
    And the Workload of "next" has:
      | status.clusterName | west |
    When worker "east" returns
    Then within 90 seconds, MultiKueueCluster "east" has the condition Active=True
    And Job "train" has the condition Complete=True

  @id.multikueue.loss.moves @needs.worker-nomination @needs.lost-worker-release
  Scenario: The Job moves to another worker, and the stale one goes when its worker returns
    Then Job "train" has:
      | status.active | 1 |
    When a queue "team" with 1 cpu on worker "west"
    And worker "east" resets its connections
    Then after at least 15 seconds, the Workload of "train" has:
      | status.clusterName | west |
    And Job "train" runs 1 pod on worker "west"
    When worker "east" returns
    Then Job "train" on worker "east" does not exist
    And every pod of "train" on worker "east" does not exist
    And Job "train" is undisturbed on worker "west"
    When Job "train" succeeds on worker "west"
    Then Job "train" has the condition Complete=True

  @id.multikueue.loss.black-hole @needs.worker-nomination @needs.worker-probes @needs.lost-worker-release
  Scenario: A worker that goes silent is noticed, and delays no other
    Given the implementation is configured with:
      """
      multiKueue: {workerProbeInterval: 2s}
      """
    Then Job "train" has:
      | status.active | 1 |
    When a queue "team" with 2 cpu on worker "west"
    And worker "east" stops answering
    And Job "next" is submitted to "team"
    Then Job "next" runs 1 pod on worker "west"
    And MultiKueueCluster "east" has the condition Active=False/ClientConnectionFailed
    And after at least 15 seconds, the Workload of "train" has:
      | status.clusterName | west |
    When worker "east" returns
    Then Job "train" on worker "east" does not exist

  @id.multikueue.loss.manager-restart @needs.worker-probes
  Scenario: The clock keeps running while the manager is down
    Then Job "train" has:
      | status.active | 1 |
    When worker "east" resets its connections
    Then MultiKueueCluster "east" has the condition Active=False
    When the implementation is killed
    Then for 15 seconds, the Workload of "train" has the condition Admitted=True
    When the implementation is started
    Then within 12 seconds, the Workload of "train" has had the condition Evicted=True/AdmissionCheck

  @id.multikueue.loss.killed
  Scenario: A worker whose control plane dies loses its Workload, and is used again when it is back
    Given MultiKueueConfig "fleet" is changed:
      | spec.clusters | [east] |
    Then Job "train" has:
      | status.active | 1 |
    When worker "east" is killed
    Then after at least 15 seconds, the Workload of "train" has had the condition Evicted=True/AdmissionCheck
    When worker "east" returns
    Then Job "train" on worker "east" is replaced
    And Job "train" runs 1 pod on worker "east"
