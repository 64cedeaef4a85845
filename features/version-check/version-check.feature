@needs.partial-admission @needs.version-check
Feature: The version check
  Before 1.27, Kubernetes lets nobody change the completions of a Job. A Job whose completions
  are to follow its parallelism could never be shrunk there, so it is refused when it is submitted.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/420-partial-admission

  @id.version-check.refused @kubernetes.max.1.26
  Scenario: Only a Job whose completions follow parallelism is refused
    Given a queue "team" with 3 cpu
    Then these Jobs are refused in "team", naming "1.27":
      | name    | pods | min pods | mode    | completions follow parallelism |
      | elastic | 6    | 2        | Indexed | yes                            |
      | whole   | 6    |          | Indexed | yes                            |
    And these Jobs would be accepted in "team":
      | name   | pods | min pods | mode    | completions follow parallelism |
      | fixed  | 6    | 2        | Indexed | no                             |
      | silent | 6    | 2        | Indexed |                                |

  @id.version-check.upgrade-noticed @slow
  Scenario: An upgrade is noticed within 10 minutes, with no restart of the implementation
    Given a cluster at Kubernetes 1.25
    And a queue "team" with 3 cpu
    Then these Jobs are refused in "team", naming "1.27":
      | name  | pods | min pods | mode    | completions follow parallelism |
      | train | 6    | 2        | Indexed | yes                            |
    When the control plane is upgraded to 1.29
    Then within 10 minutes, these Jobs would be accepted in "team":
      | name  | pods | min pods | mode    | completions follow parallelism |
      | train | 6    | 2        | Indexed | yes                            |
    When these Jobs are submitted to "team":
      | name  | pods | min pods | mode    | completions follow parallelism |
      | train | 6    | 2        | Indexed | yes                            |
    Then Job "train" runs the indexes "0, 1, 2"
    And Job "train" has:
      | spec.completions | 3 |

  @id.version-check.upgrade-noticed-at-once @needs.prompt-version-check
  Scenario: An upgrade is noticed within seconds
    Given a cluster at Kubernetes 1.25
    And a queue "team" with 3 cpu
    Then these Jobs are refused in "team", naming "1.27":
      | name  | pods | min pods | mode    | completions follow parallelism |
      | train | 6    | 2        | Indexed | yes                            |
    When the control plane is upgraded to 1.29
    Then within 15 seconds, these Jobs would be accepted in "team":
      | name  | pods | min pods | mode    | completions follow parallelism |
      | train | 6    | 2        | Indexed | yes                            |

  # In the next two, the restart makes the implementation look the version up again.

  @id.version-check.newer-nodes
  Scenario: Upgrading only the nodes changes nothing
    Given a cluster at Kubernetes 1.25
    And a queue "team" with 3 cpu
    And the cluster has these nodes:
      | name    | control plane |
      | control | yes           |
      | worker  | no            |
    When the nodes are upgraded to 1.29
    And the implementation is restarted
    Then Node "control" has:
      | status.nodeInfo.kubeletVersion | (contains) v1.29. |
    And these Jobs are refused in "team", naming "1.27":
      | name  | pods | min pods | mode    | completions follow parallelism |
      | train | 6    | 2        | Indexed | yes                            |

  @id.version-check.older-nodes
  Scenario: Nodes older than 1.27 do not count against a newer control plane
    Given a cluster at Kubernetes 1.29
    And a queue "team" with 3 cpu
    And the cluster has these nodes:
      | name    | kubelet | control plane |
      | control | 1.26    | yes           |
      | worker  | 1.26    | no            |
    When the implementation is restarted
    And these Jobs are submitted to "team":
      | name  | pods | min pods | mode    | completions follow parallelism |
      | train | 6    | 2        | Indexed | yes                            |
    Then Job "train" runs the indexes "0, 1, 2"
    And every pod of "train" has:
      | spec.nodeName | worker |
