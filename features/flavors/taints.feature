@core
Feature: A flavor's taints
  A flavor is passed over if its taints would keep a pod off its nodes. The pod is judged as it will
  run, which is with the flavor's own tolerations.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/resource_flavor/

  @id.taints.job
  Scenario Outline: A Job gets a tainted flavor only if the taint would not keep it off
    Given these flavors:
      | name    | taints             |
      | tainted | spot=true:<effect> |
      | plain   |                    |
    And these queues:
      | name | flavor  | cpu |
      | team | tainted | 1   |
      | team | plain   | 1   |
    When these Jobs are submitted to "team":
      | name  | tolerations  |
      | train | <toleration> |
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[main].flavors | {cpu: <flavor>} |

    Examples:
      | case             | effect           | toleration            | flavor  |
      | NoSchedule       | NoSchedule       |                       | plain   |
      | NoExecute        | NoExecute        |                       | plain   |
      | PreferNoSchedule | PreferNoSchedule |                       | tainted |
      | tolerated        | NoSchedule       | spot=true:NoSchedule  | tainted |
      | another value    | NoSchedule       | spot=false:NoSchedule | plain   |

  @id.taints.own-toleration
  Scenario: A flavor's own toleration answers its taint
    Given these flavors:
      | name | taints               | tolerations          |
      | spot | spot=true:NoSchedule | spot=true:NoSchedule |
    And these queues:
      | name | flavor | cpu |
      | team | spot   | 1   |
    When Job "train" is submitted to "team"
    Then Job "train" runs 1 pod
    And the pod of "train" has:
      | spec.tolerations[spot].effect | NoSchedule |

  @id.taints.tolerations-add-up
  Scenario: The tolerations of Job and flavor count together
    Given these flavors:
      | name | taints                                   | tolerations          |
      | spot | spot=true:NoSchedule, arm=true:NoExecute | spot=true:NoSchedule |
    And these queues:
      | name | flavor | cpu |
      | team | spot   | 2   |
    When these Jobs are submitted to "team":
      | name     | tolerations        |
      | ported   | arm=true:NoExecute |
      | unported |                    |
    Then Job "ported" runs 1 pod
    And Job "unported" waits

  @id.taints.toleration-of-another-flavor
  Scenario: One flavor's toleration does not answer another's taint
    Given these flavors:
      | name     | taints               | tolerations          |
      | tolerant |                      | spot=true:NoSchedule |
      | tainted  | spot=true:NoSchedule |                      |
    And these queues:
      | name | flavor   | cpu |
      | team | tolerant | 0   |
      | team | tainted  | 1   |
    When Job "train" is submitted to "team"
    Then the Workload of "train" is pending
    And Job "train" waits

  @id.taints.removed
  Scenario: Removing a taint starts the Job that it kept waiting
    Given these flavors:
      | name | taints               |
      | spot | spot=true:NoSchedule |
    And these queues:
      | name | flavor | cpu |
      | team | spot   | 1   |
    When Job "train" is submitted to "team"
    Then the Workload of "train" is pending
    And for 2 seconds, Job "train" waits
    When ResourceFlavor "spot" is changed:
      | spec.nodeTaints | (absent) |
    Then Job "train" runs 1 pod

  @id.taints.toleration-added
  Scenario: Giving a flavor a toleration starts the Job that its taint kept waiting
    Given these flavors:
      | name | taints               |
      | spot | spot=true:NoSchedule |
    And these queues:
      | name | flavor | cpu |
      | team | spot   | 1   |
    When Job "train" is submitted to "team"
    Then the Workload of "train" is pending
    And for 2 seconds, Job "train" waits
    When ResourceFlavor "spot" is changed:
      | spec.tolerations | [{key: spot, operator: Exists}] |
    Then Job "train" runs 1 pod

  @id.taints.same-toleration-once
  Scenario: A toleration that Job and flavor spell differently is not added again
    Given this is created:
      """
      kind: ResourceFlavor
      metadata: {name: spot}
      spec:
        tolerations: [{key: spot, operator: Equal, value: "true", effect: NoSchedule}]
      """
    And these queues:
      | name | flavor | cpu |
      | team | spot   | 1   |
    When these Jobs are submitted to "team":
      | name  | spec.template.spec.tolerations                   |
      | train | [{key: spot, value: "true", effect: NoSchedule}] |
    Then Job "train" runs 1 pod
    And Job "train" has:
      | spec.template.spec.tolerations | (count) 1 |
