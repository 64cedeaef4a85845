Feature: The policy of our platform
  Two teams have 4 GPUs each, and may borrow 2 more from the other.

  Background:
    Given the implementation is configured with the file "manifests/configuration.yaml"
    And the manifests "manifests" are applied

  @id.policy.other-teams-queue
  Scenario: Team B cannot use team A's queue
    When the user is "member" in the group "team-b"
    Then the user may create the kind "Job" in the namespace "team-b"
    But the user may not create the kind "Job" in the namespace "team-a"
    And the user may not create the kind "LocalQueue" in the namespace "team-b"
    # Even a LocalQueue that an administrator points at the wrong ClusterQueue admits nothing.
    When the user is the administrator
    And this is created:
      """
      kind: LocalQueue
      metadata: {name: wrong, namespace: team-b}
      spec: {clusterQueue: team-a}
      """
    And the user is "member" in the group "team-b"
    And Job "team-b/train" is submitted to "wrong" with 1 example.com/gpu
    Then Job "team-b/train" waits

  @id.policy.no-queue
  Scenario: A team's Job that names no queue does not run
    When these Jobs are submitted:
      | name         | example.com/gpu | spec.suspend |
      | team-a/train | 1               | false        |
    Then Job "team-a/train" waits

  @id.policy.borrowing
  Scenario: A team borrows two GPUs at most, and gives back only what the owner needs
    When these Jobs are submitted to "main":
      | name         | count | example.com/gpu |
      | team-a/sweep | 8     | 1               |
    Then exactly 6 of the Jobs "team-a/sweep-*" run
    And queue "team-a" has at most 6 example.com/gpu reserved
    When Job "team-b/train" is submitted to "main" with 3 example.com/gpu
    Then Job "team-b/train" runs 1 pod
    And exactly 1 of the Jobs "team-a/sweep-*" is preempted

  @id.policy.urgent
  Scenario: An urgent Job displaces only its own team's work
    Given these Jobs run in "main":
      | name         | example.com/gpu |
      | team-a/train | 4               |
      | team-b/train | 4               |
    When these Jobs are submitted to "main":
      | name       | example.com/gpu | priority class |
      | team-a/fix | 4               | urgent         |
    Then Job "team-a/fix" runs 1 pod
    And Job "team-b/train" is undisturbed
