@needs.take-over
Feature: Taking over from another implementation, and handing back
  These scenarios start on the release given by `--upgrade-from`, change to the one under test, and change back.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission/

  @id.take-over.both-ways
  Scenario: Each leaves the other's Jobs running, frees their quota on eviction, and comes to rest
    Given these queues:
      | name | cpu | preemption    |
      | team | 2   | LowerPriority |
    And these Jobs run in "team":
      | name   | priority |
      | steady | 500      |
      | theirs | 10       |
    And these Jobs are submitted to "team":
      | name    | cpu | priority |
      | waiting | 2   | 1        |
    Then Job "waiting" waits
    When the implementation is upgraded
    Then from now on, Job "steady" runs 1 pod
    And Job "theirs" is undisturbed
    And Job "waiting" waits
    When these Jobs are submitted to "team":
      | name | priority |
      | ours | 100      |
    Then Job "ours" runs 1 pod
    And Job "theirs" waits
    And the Workload of "theirs" has:
      | status.admission | (absent) |
    And the writes stop
    When the implementation is rolled back
    Then Job "ours" is undisturbed
    And Job "theirs" waits
    And Job "waiting" waits
    When the Workload of "ours" is deactivated
    Then Job "theirs" runs 1 pod
    And the Workload of "ours" has:
      | status.admission | (absent) |
    And queue "team" has 2 cpu reserved
    And the writes stop

  @id.take-over.every-part @needs.jobset @needs.topology @needs.elastic-jobs @kubernetes.min.1.28
  Scenario: A JobSet, a placed gang and an elastic Job run on through both changes
    Given a fleet "racks" of 2 racks of 2 nodes with 1 cpu
    And these queues:
      | name   | flavor | cpu |
      | placed | racks  | 4   |
    And a queue "team" with 10 cpu
    And these jobs of the kind "JobSet" are submitted to "team":
      | name |
      | set  |
    And these Jobs run:
      | name    | queue  | pods | completions | topology      | elastic |
      | gang    | placed | 2    | 2           | required rack | no      |
      | elastic | team   | 1    | 20          |               | yes     |
    When Job "elastic" is changed:
      | spec.parallelism | 2 |
    Then Job "elastic" runs 2 pods
    And the job "set" runs 2 pods
    When the implementation is upgraded
    And Job "elastic" is changed:
      | spec.parallelism | 3 |
    Then Job "elastic" runs 3 pods
    And the writes stop
    And no running Job is disturbed
    When the implementation is rolled back
    And Job "elastic" is changed:
      | spec.parallelism | 4 |
    Then Job "elastic" runs 4 pods
    And the writes stop
    And no running Job is disturbed
    And the job "set" runs 2 pods
    And the Workload of "gang" is placed in 1 rack
