Feature: Upgrading and losing nodes under running Jobs
  Pods come and go with their nodes. The quota belongs to the Job, which keeps it meanwhile.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission/

  @id.upgrades.node-upgrade
  Scenario: A drained Job keeps its quota and resumes at its unfinished index
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  | mode    | pods | completions | backoff limit |
      | train | Indexed | 1    | 2           | 6             |
    When index "0" of "train" succeeds
    And Job "next" is submitted to "team"
    Then Job "train" runs the index "1"
    When the nodes are upgraded
    Then pod 1 of "train" is replaced
    And all along, the Workload of "train" has the condition Admitted=True
    And Job "next" waits
    When index "1" of "train" succeeds
    Then Job "next" runs 1 pod
    And no finished index of "train" has run again

  @id.upgrades.control-plane-and-nodes
  Scenario: A Job keeps its quota through an upgrade of the control plane and then of its only node
    Given the cluster has these nodes:
      | name |
      | only |
    And a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  | mode    | backoff limit |
      | train | Indexed | 6             |
    And Job "next" is submitted to "team"
    Then from now on, the Workload of "train" has the condition Admitted=True
    When the control plane is upgraded
    Then Job "train" is undisturbed
    When the nodes are upgraded
    Then pod 0 of "train" is replaced
    And Job "train" runs 1 pod
    And Job "next" waits
    When Job "train" succeeds
    Then Job "next" runs 1 pod

  @id.upgrades.drain-fails-job
  Scenario: A Job that does not survive a drain gives its quota to the next
    Given a cluster at Kubernetes 1.34
    And the cluster has these nodes:
      | name | kubelet |
      | only | 1.31    |
    And a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name    | backoff limit |
      | fragile | 0             |
    And Job "next" is submitted to "team"
    When the nodes are upgraded
    Then the Workload of "fragile" has the condition Finished=True/Failed
    And Job "next" runs 1 pod

  @id.upgrades.node-loss
  Scenario: A Job keeps its quota while the pod on a lost node is replaced
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  | mode    | backoff limit |
      | train | Indexed | 6             |
    And Job "next" is submitted to "team"
    When a node of Job "train" is lost
    Then within 1 minute, pod 0 of "train" is replaced
    And Job "train" runs 1 pod
    And all along, the Workload of "train" has the condition Admitted=True
    And Job "next" waits
    When the lost nodes return
    And Job "train" succeeds
    Then Job "next" runs 1 pod

  @id.upgrades.managed-cluster @needs.partial-admission
  Scenario: Jobs are shrunk on a cluster that shows only old worker nodes
    Given a cluster at Kubernetes 1.29
    And the cluster has these nodes:
      | name   | kubelet | control plane |
      | pool-a | 1.26    | no            |
      | pool-b | 1.28    | no            |
    And a queue "team" with 3 cpu
    When the implementation is restarted
    And these Jobs are submitted to "team":
      | name  | pods | min pods | mode    | completions follow parallelism |
      | train | 6    | 2        | Indexed | yes                            |
    Then Job "train" runs the indexes "0, 1, 2"
    And Job "train" has:
      | spec.completions | 3 |
