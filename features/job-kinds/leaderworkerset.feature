@needs.leaderworkerset @kubernetes.min.1.28
Feature: LeaderWorkerSets
  Each group has a Workload, and is admitted whole and apart from the others.
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/leaderworkerset/

  Background:
    Given a queue "team" with 5 cpu

  @id.leaderworkerset.groups
  Scenario: A group that does not fit waits whole, beside those that run
    When these jobs of the kind "LeaderWorkerSet" are submitted to "team":
      | name  | spec.replicas |
      | serve | 3             |
    Then for 1 second, the job "serve" runs 4 pods
    And ClusterQueue "team" has:
      | status.admittedWorkloads | 2 |
      | status.pendingWorkloads  | 1 |

  @id.leaderworkerset.scaled
  Scenario: Scaling adds and removes Workloads, and leaves the other groups alone
    When these jobs of the kind "LeaderWorkerSet" are submitted to "team":
      | name  |
      | serve |
    Then the job "serve" runs 2 pods
    When LeaderWorkerSet "serve" is changed:
      | spec.replicas | 2 |
    Then the job "serve" runs 4 pods
    And the job "serve" is undisturbed
    And queue "team" has 4 cpu reserved
    When LeaderWorkerSet "serve" is changed:
      | spec.replicas | 1 |
    Then the job "serve" runs 2 pods
    And queue "team" has 2 cpu reserved

  @id.leaderworkerset.one-template
  Scenario: Without a template for the leader, all pods of a group are one pod set
    When these jobs of the kind "LeaderWorkerSet" are submitted to "team":
      | name  | pods | spec.leaderWorkerTemplate.leaderTemplate |
      | serve | 3    | (absent)                                 |
    Then the job "serve" runs 3 pods
    And the Workload of "serve" has:
      | spec.podSets | (count) 1 |

  @id.leaderworkerset.size-fixed @needs.job-kind-details
  Scenario: The size of a group cannot change
    When these jobs of the kind "LeaderWorkerSet" are submitted to "team":
      | name  |
      | serve |
    Then changing LeaderWorkerSet "serve" is refused, naming "size":
      | spec.leaderWorkerTemplate.size | 3 |
