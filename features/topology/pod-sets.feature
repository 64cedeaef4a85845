@needs.topology @kubernetes.min.1.28
Feature: Several pod sets
  Each pod set is placed by itself unless it is in a group, and all are admitted together or none is.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/2724-topology-aware-scheduling

  @id.topology.every-kind @each-job-kind
  Scenario: Every pod of a job is sent to its place
    Given a fleet of these nodes:
      | name    | rack | cpu |
      | small   | r1   | 1   |
      | large-1 | r2   | 1   |
      | large-2 | r2   | 1   |
      | large-3 | r2   | 1   |
    And a queue "team" with 20 cpu
    When these jobs of the kind "<kind>" are submitted to "team":
      | name  | pods | topology      |
      | train | 3    | required rack |
    Then the job "train" runs 3 pods
    And the Workload of "train" is placed in 3 nodes
    And every pod of "train" has:
      | spec.nodeSelector[kubernetes.io/hostname] | (matches) .*(small\|large-\d) |

  @id.topology.apart @needs.jobset
  Scenario: Two pod sets that each require a rack may get two
    Given a fleet of these nodes:
      | name  | rack | cpu |
      | small | r1   | 1   |
      | large | r2   | 2   |
    And a queue "team" with 20 cpu
    When these jobs of the kind "JobSet" are submitted to "team":
      | name  | pods | topology      | spec.replicatedJobs[leader].template.spec.template.spec.nodeSelector[kueue-conformance/rack] |
      | train | 3    | required rack | r1                                                                                           |
    Then the pod set "leader" of the Workload of "train" is placed on "small"
    And the pod set "workers" of the Workload of "train" is placed on "large"

  @id.topology.all-or-none @needs.jobset
  Scenario: A pod set that has room takes none while another has not
    Given a fleet of 3 racks of 1 node with 2 cpu
    And a queue "team" with 20 cpu
    When these jobs of the kind "JobSet" are submitted to "team":
      | name  | pods | topology      |
      | train | 4    | required rack |
    Then the job "train" waits
    And the fleet has room for 6 pods of 1 cpu

  @id.topology.group @needs.jobset
  Scenario: The pod sets of a group share one rack
    Given a fleet of these nodes:
      | name        | rack | cpu |
      | leader-fits | r1   | 1   |
      | workers-fit | r2   | 2   |
      | both-1      | r3   | 2   |
      | both-2      | r3   | 1   |
    And a queue "team" with 20 cpu
    When these jobs of the kind "JobSet" are submitted to "team":
      | name  | pods | topology      | topology group |
      | first | 3    | required rack | pair           |
    Then the Workload of "first" is placed on "both-*"
    And the job "first" runs 3 pods
    When these jobs of the kind "JobSet" are submitted to "team":
      | name   | pods | topology      | topology group |
      | second | 3    | required rack | pair           |
    Then the job "second" waits

  @id.topology.group.flavor @needs.jobset
  Scenario: They get the one flavor that has quota for both
    Given a fleet "first" of 1 node with 8 cpu
    And a fleet "second" of 1 node with 8 cpu
    And these queues:
      | name | flavor | cpu |
      | team | first  | 2   |
      | team | second | 3   |
    When these jobs of the kind "JobSet" are submitted to "team":
      | name  | pods | topology      | topology group |
      | train | 3    | required rack | pair           |
    Then the Workload of "train" is placed on "second-n1"

  @id.topology.group.leaderworkerset @needs.leaderworkerset
  Scenario: A leader runs in the rack of its workers
    Given a fleet of these nodes:
      | name    | rack | cpu |
      | small   | r1   | 1   |
      | large-1 | r2   | 2   |
      | large-2 | r2   | 2   |
    And a queue "team" with 20 cpu
    When these jobs of the kind "LeaderWorkerSet" are submitted to "team":
      | name  | pods | topology      | topology group |
      | serve | 4    | required rack | pair           |
    Then the job "serve" runs 4 pods
    And the Workload of "serve" is placed on "large-*"

  @id.topology.ranks.jobset @needs.jobset @needs.topology-details
  Scenario: The pods of each Job of a JobSet have neighbouring ranks
    Given a fleet of 4 racks of 1 node with 2 cpu
    And a queue "team" with 20 cpu
    When these jobs of the kind "JobSet" are submitted to "team":
      | name  | pods | topology       | spec.replicatedJobs[workers].replicas |
      | train | 3    | preferred rack | 3                                     |
    Then the job "train" runs 7 pods
    And the ranks of the Workload of "train" are together in each rack

  @id.topology.ranks.pytorchjob @needs.pytorchjob
  Scenario: The workers of a PyTorchJob are ranked by their replica index
    Given a fleet of 3 racks of 1 node with 3 cpu
    And a queue "team" with 20 cpu
    When these jobs of the kind "PyTorchJob" are submitted to "team":
      | name  | pods | topology       |
      | train | 9    | required block |
    Then the job "train" runs 9 pods
    And the ranks of the Workload of "train" are together in each rack
