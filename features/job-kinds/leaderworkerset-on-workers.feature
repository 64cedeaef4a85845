@needs.leaderworkerset @needs.multikueue @needs.worker-nomination @kubernetes.min.1.32
Feature: A LeaderWorkerSet on a worker
  All of its groups go to the worker that admits the first. Its pods on the manager stay gated.
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/multikueue/leaderworkerset/

  @id.leaderworkerset.dispatched
  Scenario: A group waits for the worker of the first, though another worker has room
    Given the workers "east, west"
    And a MultiKueue check "fleet" over "east, west"
    And these queues:
      | name | cpu | checks |
      | team | 4   | fleet  |
    And a queue "team" with 2 cpu on worker "east"
    When these jobs of the kind "LeaderWorkerSet" are submitted to "team":
      | name  | spec.replicas |
      | serve | 2             |
    Then the job "serve" runs 2 pods on worker "east"
    When a queue "team" with 4 cpu on worker "west"
    Then for 2 seconds, queue "team" has 0 cpu reserved on worker "west"
    When ClusterQueue "team" on worker "east" is changed:
      | spec.resourceGroups[0].flavors[0].resources[cpu].nominalQuota | 4 |
    Then the job "serve" runs 4 pods on worker "east"
    And all along, LeaderWorkerSet "serve" on worker "west" does not exist
    And the queues settle
    When LeaderWorkerSet "serve" is deleted
    Then LeaderWorkerSet "serve" on worker "east" does not exist
    And queue "team" has 0 cpu reserved on worker "east"

  @id.leaderworkerset.scaled-on-worker @provisional
  Scenario: Scaling on the manager reaches the worker, and leaves the first group alone
    Given the worker "east"
    And a MultiKueue check "fleet" over "east"
    And these queues:
      | name | cpu | checks |
      | team | 4   | fleet  |
    And a queue "team" with 4 cpu on worker "east"
    When these jobs of the kind "LeaderWorkerSet" are submitted to "team":
      | name  |
      | serve |
    Then the job "serve" runs 2 pods on worker "east"
    And from now on, LeaderWorkerSet "serve" on worker "east" has:
      | metadata.name | serve |
    When LeaderWorkerSet "serve" is changed:
      | spec.replicas | 2 |
    Then the job "serve" runs 4 pods on worker "east"
    When LeaderWorkerSet "serve" is changed:
      | spec.replicas | 1 |
    Then the job "serve" runs 2 pods on worker "east"
    And queue "team" has 2 cpu reserved on worker "east"

  @id.leaderworkerset.worker-lost @needs.lost-worker-release @worker-loss
  Scenario: All groups move when their worker is lost
    Given the implementation is configured with:
      """
      multiKueue: {workerLostTimeout: 5s}
      """
    And the workers "east, west"
    And a MultiKueue check "fleet" over "east, west"
    And these queues:
      | name | cpu | checks |
      | team | 4   | fleet  |
    And a queue "team" with 4 cpu on worker "east"
    When these jobs of the kind "LeaderWorkerSet" are submitted to "team":
      | name  | spec.replicas |
      | serve | 2             |
    Then the job "serve" runs 4 pods on worker "east"
    When a queue "team" with 4 cpu on worker "west"
    And worker "east" resets its connections
    Then the job "serve" runs 4 pods on worker "west"
