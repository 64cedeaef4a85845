@needs.cohort-trees
Feature: Trees of cohorts
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/79-hierarchical-cohorts

  @id.cohort-trees.own-quota
  Scenario: A cohort's own quota is shared by its queues
    Given these cohorts:
      | name   | cpu |
      | shared | 2   |
    And these queues:
      | name | cpu | cohort |
      | team | 0   | shared |
    And these Jobs run in "team":
      | name  | cpu |
      | first | 2   |
    When Job "second" is submitted to "team"
    Then Job "second" waits

  @id.cohort-trees.across-branches
  Scenario: A queue borrows from another branch of the tree
    Given these cohorts:
      | name     | parent  |
      | research | company |
      | product  | company |
    And these queues:
      | name | cpu | cohort   |
      | lab  | 1   | research |
      | shop | 2   | product  |
    When Job "big" is submitted to "lab" with 3 cpu
    Then Job "big" runs 1 pod

  @id.cohort-trees.borrowing-limit
  Scenario: A cohort's borrowing limit binds its queues together
    Given these cohorts:
      | name     | parent  | cpu | borrowing limit |
      | company  |         | 5   |                 |
      | research | company | 0   | 2               |
    And these queues:
      | name  | cpu | cohort   |
      | lab-a | 0   | research |
      | lab-b | 0   | research |
    And these Jobs run in "lab-a":
      | name  | cpu |
      | first | 2   |
    When Job "second" is submitted to "lab-b"
    Then Job "second" waits

  @id.cohort-trees.lending-limit
  Scenario: A cohort's lending limit keeps quota for its own queues
    Given these cohorts:
      | name     | parent  | cpu | lending limit |
      | research | company | 3   | 1             |
    And these queues:
      | name     | cpu | cohort   |
      | lab      | 0   | research |
      | outsider | 0   | company  |
    And these Jobs run in "outsider":
      | name  | cpu |
      | first | 1   |
    When these Jobs are submitted:
      | name   | queue    | cpu |
      | second | outsider | 1   |
      | own    | lab      | 2   |
    Then Job "own" runs 1 pod
    And Job "second" waits

  @id.cohort-trees.quota-raised
  Scenario: A waiting Job starts when its cohort's quota is raised
    Given these cohorts:
      | name   | cpu |
      | shared | 1   |
    And these queues:
      | name | cpu | cohort |
      | team | 0   | shared |
    When Job "big" is submitted to "team" with 2 cpu
    Then Job "big" waits
    When Cohort "shared" is changed:
      | spec.resourceGroups[0].flavors[0].resources[0].nominalQuota | 2 |
    Then Job "big" runs 1 pod

  @id.cohort-trees.reclaim-within-branch
  Scenario: A queue reclaims its branch's quota from another branch
    Given these cohorts:
      | name     | parent  | cpu |
      | research | company | 2   |
      | product  | company | 0   |
    And these queues:
      | name | cpu | cohort   | reclaim |
      | lab  | 0   | research | Any     |
      | shop | 0   | product  |         |
    And these Jobs run in "shop":
      | name  | cpu | priority |
      | guest | 2   | 100      |
    When Job "own" is submitted to "lab" with 2 cpu
    Then Job "own" runs 1 pod
    And the Workload of "guest" has the condition Preempted=True/InCohortReclamation

  @id.cohort-trees.limit-needs-parent
  Scenario: A cohort with a borrowing limit needs a parent
    Given these cohorts:
      | name     | parent  | cpu | borrowing limit |
      | research | company | 1   | 1               |
    Then changing Cohort "research" is refused, naming "borrowingLimit":
      | spec.parentName | (absent) |

  @id.cohort-trees.cycle
  Scenario: A queue under a cycle of cohorts admits nothing until the cycle is broken
    Given these queues:
      | name | cpu | cohort   |
      | lab  | 0   | research |
    Then ClusterQueue "lab" has the condition Active=True
    When these cohorts:
      | name     | parent   | cpu |
      | company  | research |     |
      | research | company  | 1   |
    And Job "train" is submitted to "lab"
    Then Job "train" waits
    When Cohort "company" is changed:
      | spec.parentName | (absent) |
    Then Job "train" runs 1 pod

  @id.cohort-trees.branch-deleted
  Scenario: The quota of a deleted cohort is no longer lent to the rest of the tree
    Given these cohorts:
      | name     | parent  | cpu |
      | company  |         | 1   |
      | research | company | 3   |
    And these queues:
      | name | cpu | cohort  |
      | shop | 0   | company |
    And these Jobs run in "shop":
      | name  | cpu |
      | first | 2   |
    When Job "first" succeeds
    And Cohort "research" is deleted
    Then for 1 second, Cohort "research" does not exist
    When Job "second" is submitted to "shop" with 2 cpu
    Then the Workload of "second" is pending
    And Job "second" waits

  @id.cohort-trees.reclaim-across-branches
  Scenario: A queue reclaims its own quota from a queue in another branch
    Given these cohorts:
      | name     | parent  |
      | research | company |
      | product  | company |
    And these queues:
      | name | cpu | cohort   | reclaim |
      | lab  | 2   | research | Any     |
      | shop | 0   | product  |         |
    And these Jobs run in "shop":
      | name  | cpu |
      | guest | 2   |
    When Job "own" is submitted to "lab" with 2 cpu
    Then Job "own" runs 1 pod
    And the Workload of "guest" has the condition Preempted=True/InCohortReclamation

  @id.fungibility.nothing-to-preempt @needs.fungibility-preference
  Scenario: PreemptionOverBorrowing borrows from afar if there is nothing to preempt nearby
    Given these flavors:
      | name |
      | near |
      | far  |
    And these cohorts:
      | name     | parent  | flavor | cpu |
      | company  |         | far    | 1   |
      | research | company |        |     |
    And these queues:
      | name | flavor | cpu | borrowing limit | cohort   | preemption    |
      | lab  | near   | 1   | 0               | research | LowerPriority |
      | lab  | far    | 0   |                 |          |               |
      | idle | near   | 1   |                 | research |               |
    And ClusterQueue "lab" is changed:
      | spec.flavorFungibility.whenCanBorrow  | TryNextFlavor           |
      | spec.flavorFungibility.whenCanPreempt | TryNextFlavor           |
      | spec.flavorFungibility.preference     | PreemptionOverBorrowing |
    And these Jobs run in "lab":
      | name | priority |
      | high | 100      |
    When these Jobs are submitted to "lab":
      | name | priority |
      | low  | 10       |
    Then the Workload of "low" has:
      | status.admission.podSetAssignments[0].flavors.cpu | far |
    And Job "high" is undisturbed

  @id.cohort-trees.cycle-while-running @provisional
  Scenario: A Job that ends under a cycle of cohorts does not stop other queues
    Given these cohorts:
      | name     | parent  |
      | company  |         |
      | research | company |
    And these queues:
      | name | cpu | cohort   |
      | lab  | 1   | research |
      | shop | 0   |          |
    And these Jobs run in "lab":
      | name  |
      | train |
    # Acting after a wait gives the scenario its own cluster, where a manager that hangs harms no other.
    When Job "next" is submitted to "shop"
    Then Job "next" waits
    When Cohort "company" is changed:
      | spec.parentName | research |
    Then for 2 seconds, Job "train" runs 1 pod
    When Job "train" succeeds
    Then the Workload of "train" has the condition Finished=True/Succeeded
    When ClusterQueue "shop" is changed:
      | spec.resourceGroups[0].flavors[0].resources[cpu].nominalQuota | 1 |
    Then Job "next" runs 1 pod

  @id.cohort-trees.lent-across-restarts @provisional
  Scenario: Quota that is lent to another branch is not given out again while the manager starts
    Given these cohorts:
      | name  | parent |
      | all   |        |
      | left  | all    |
      | right | all    |
    And these queues:
      | name     | cpu | cohort |
      | lender   | 1   | left   |
      | borrower | 0   | right  |
    And these Jobs run in "borrower":
      | name  |
      | first |
    And Job "second" is submitted to "lender"
    Then Job "second" waits
    When the implementation is killed and restarted
    And the implementation is killed and restarted
    And the implementation is killed and restarted
    Then Job "second" waits
