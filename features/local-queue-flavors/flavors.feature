@needs.local-queue-flavors
Feature: The flavors of a LocalQueue
  A user who may not read ClusterQueues learns from the LocalQueue which flavors there are.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/3122-expose-flavors-in-localqueue-status

  Background:
    Given these flavors:
      | name      |
      | on-demand |
      | spot      |
      | a100      |

  @id.local-queue-flavors.listed
  Scenario: A LocalQueue lists the flavors of all resource groups of its own ClusterQueue
    When these queues:
      | name  | flavor    | cpu | example.com/gpu |
      | team  | on-demand | 2   |                 |
      | team  | a100      |     | 1               |
      | other | spot      | 2   |                 |
    Then a user who may read only LocalQueues sees the flavors "on-demand, a100" in "team"
    And a user who may read only LocalQueues sees the flavors "spot" in "other"

  @id.local-queue-flavors.follow-edits
  Scenario: The list follows edits of the ClusterQueue
    When these queues:
      | name | flavor    | cpu |
      | team | on-demand | 2   |
    Then a user who may read only LocalQueues sees the flavors "on-demand" in "team"
    When ClusterQueue "team" is changed:
      | spec.resourceGroups[0].flavors[spot].resources[cpu].nominalQuota | 4 |
    Then a user who may read only LocalQueues sees the flavors "on-demand, spot" in "team"
    When ClusterQueue "team" is changed:
      | spec.resourceGroups[0].flavors[on-demand] | (absent) |
    Then a user who may read only LocalQueues sees the flavors "spot" in "team"

  @id.local-queue-flavors.missing-flavor
  Scenario: A flavor is listed even if no ResourceFlavor has its name
    When these queues:
      | name | flavor  | cpu |
      | team | spot    | 2   |
      | team | planned | 2   |
    Then ClusterQueue "team" has the condition Active=False/FlavorNotFound
    And a user who may read only LocalQueues sees the flavors "spot, planned" in "team"

  @id.local-queue-flavors.cluster-queue-gone
  Scenario: The list goes when the ClusterQueue does
    When these queues:
      | name | flavor | cpu |
      | team | spot   | 2   |
    Then a user who may read only LocalQueues sees the flavors "spot" in "team"
    When ClusterQueue "team" is deleted
    Then a user who may read only LocalQueues sees the flavors "none" in "team"
