Feature: From Kubernetes 1.29 to 1.34
  Five upgrades in a row, each of the control plane and then of the nodes.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission/

  - "train" works through its indexes from the first version to the last.
  - "first" to "sixth" wait in line, and one of them finishes on each version.
  - An "across" Job has a running pod through each upgrade of the control plane, and fails in the drain.

  Kubernetes replaces a drained pod after a back-off of 10 seconds, or as soon as its controller
  manager restarts. So the drained Jobs resume with the next upgrade.

  @id.upgrades.six-versions
  Scenario: No Job loses its quota, its place or its finished work
    Given a cluster at Kubernetes 1.29
    And the cluster has these nodes:
      | name   |
      | node-a |
      | node-b |
    And these queues:
      | name  | cpu |
      | long  | 1   |
      | line  | 1   |
      | short | 2   |
    And these Jobs run:
      | name        | queue | mode    | completions | backoff limit |
      | train       | long  | Indexed | 7           | 100           |
      | first       | line  |         |             | 100           |
      | across-1-30 | short |         |             |               |
    And these Jobs are submitted to "line", a second apart:
      | name   | backoff limit |
      | second | 100           |
      | third  | 100           |
      | fourth | 100           |
      | fifth  | 100           |
      | sixth  | 100           |
    When index "0" of "train" succeeds
    Then Job "train" runs the index "1"
    And from now on, the Workload of "train" has the condition Admitted=True
    And from now on, the Workload of "first" has the condition Admitted=True

    When the control plane is upgraded to 1.30
    Then Job "across-1-30" is undisturbed
    When Job "first" succeeds
    And index "1" of "train" succeeds
    Then Job "train" runs the index "2"
    And Job "second" runs 1 pod
    And from now on, the Workload of "second" has the condition Admitted=True
    When the nodes are upgraded
    And Job "across-1-31" is submitted to "short"
    Then Job "across-1-31" runs 1 pod

    When the control plane is upgraded to 1.31
    Then Job "across-1-31" is undisturbed
    When Job "second" succeeds
    And index "2" of "train" succeeds
    Then Job "train" runs the index "3"
    And Job "third" runs 1 pod
    And from now on, the Workload of "third" has the condition Admitted=True
    When the nodes are upgraded
    And Job "across-1-32" is submitted to "short"
    Then Job "across-1-32" runs 1 pod

    When the control plane is upgraded to 1.32
    Then Job "across-1-32" is undisturbed
    When Job "third" succeeds
    And index "3" of "train" succeeds
    Then Job "train" runs the index "4"
    And Job "fourth" runs 1 pod
    And from now on, the Workload of "fourth" has the condition Admitted=True
    When the nodes are upgraded
    And Job "across-1-33" is submitted to "short"
    Then Job "across-1-33" runs 1 pod

    When the control plane is upgraded to 1.33
    Then Job "across-1-33" is undisturbed
    When Job "fourth" succeeds
    And index "4" of "train" succeeds
    Then Job "train" runs the index "5"
    And Job "fifth" runs 1 pod
    And from now on, the Workload of "fifth" has the condition Admitted=True
    When the nodes are upgraded
    And Job "across-1-34" is submitted to "short"
    Then Job "across-1-34" runs 1 pod

    When the control plane is upgraded to 1.34
    Then Job "across-1-34" is undisturbed
    When Job "fifth" succeeds
    And index "5" of "train" succeeds
    Then Job "train" runs the index "6"
    And Job "sixth" runs 1 pod
    And from now on, the Workload of "sixth" has the condition Admitted=True
    When the nodes are upgraded

    When Job "sixth" succeeds
    And Job "train" succeeds
    Then the Jobs started in the order "first, second, third, fourth, fifth, sixth"
    And no finished index of "train" has run again
    And the Workload of "train" has the condition Finished=True/Succeeded
    And queue "short" has 0 cpu reserved
    And Job "train" has:
      | status.completedIndexes | 0-6 |
      | status.failed           | 5   |
    And Node "node-b" has:
      | status.nodeInfo.kubeletVersion | (contains) v1.34. |
