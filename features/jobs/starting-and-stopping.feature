Feature: What starting and stopping do to a Job
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/369-job-interface

  @core @id.starting.placement
  Scenario: A Job gains its flavor's node labels and tolerations, and loses them when it is evicted
    Given these flavors:
      | name | node labels | tolerations          |
      | spot | pool=spot   | spot=true:NoSchedule |
    And these queues:
      | name | flavor | cpu |
      | team | spot   | 1   |
    When these Jobs are submitted to "team":
      | name  | node selector | tolerations          |
      | train | disk=ssd      | slow=true:NoSchedule |
    Then Job "train" runs 1 pod
    And Job "train" has:
      | spec.template.spec.nodeSelector            | {disk: ssd, pool: spot} |
      | spec.template.spec.tolerations             | (count) 2               |
      | spec.template.spec.tolerations[spot].value | "true"                  |
      | status.startTime                           | (present)               |
    When LocalQueue "team" is changed:
      | spec.stopPolicy | HoldAndDrain |
    Then Job "train" has:
      | spec.suspend                                  | true        |
      | spec.template.spec.nodeSelector               | {disk: ssd} |
      | spec.template.spec.tolerations                | (count) 1   |
      | spec.template.spec.tolerations[slow]          | (present)   |
      | status.startTime                              | (absent)    |
      | metadata.annotations[kueue.x-k8s.io/stopping] | (absent)    |

  @core @id.starting.another-flavor
  Scenario: An evicted Job can start again on another flavor
    Given these flavors:
      | name     | node labels   |
      | reserved | pool=reserved |
      | spot     | pool=spot     |
    And these queues:
      | name | flavor   | cpu |
      | team | reserved | 1   |
      | team | spot     | 1   |
    And these Jobs run in "team":
      | name  |
      | train |
    When the Workload of "train" is deactivated
    Then the Workload of "train" has the condition Admitted=False
    When these Jobs run in "team":
      | name  |
      | other |
    And the Workload of "train" is reactivated
    Then Job "train" runs 1 pod
    And Job "train" has:
      | spec.template.spec.nodeSelector | {pool: spot} |

  @core @kubernetes.min.1.32 @id.stopping.quota-follows-pods
  Scenario: An evicted Job holds its quota until it has no active pods
    # Kubernetes leaves the status of a Job with spec.managedBy to others, here to the scenario.
    Given a queue "team" with 1 cpu
    When these Jobs are submitted to "team":
      | name  | spec.managedBy     |
      | train | example.com/manual |
    Then Job "train" has:
      | spec.suspend | false |
    When Job "train" is changed:
      | status.active | 1 |
    Then Job "train" is undisturbed
    And queue "team" has 1 cpu reserved
    When LocalQueue "team" is changed:
      | spec.stopPolicy | HoldAndDrain |
    Then Job "train" has:
      | spec.suspend | true |
    And all along, the Workload of "train" has the condition QuotaReserved=True
    And all along, queue "team" has 1 cpu reserved
    When Job "train" is changed:
      | status.active | 0 |
    Then the Workload of "train" has the condition QuotaReserved=False
    And queue "team" has 0 cpu reserved

  @needs.admission-checks @id.starting.conflict
  Scenario: A Job whose own node selector contradicts its admission fails to start
    Given this is created:
      """
      kind: AdmissionCheck
      metadata: {name: placement}
      spec: {controllerName: example.com/manual}
      """
    And AdmissionCheck "placement" is changed:
      | status.conditions[Active].status | True   |
      | status.conditions[Active].reason | Active |
    And these queues:
      | name | cpu | checks    |
      | team | 1   | placement |
    When these Jobs are submitted to "team":
      | name  | node selector |
      | train | zone=east     |
    Then the Workload of "train" has:
      | status.conditions[QuotaReserved].status | True    |
      | status.admissionChecks[placement].state | Pending |
    When the Workload of "train" is changed:
      | status.admissionChecks[placement].state         | Ready                                      |
      | status.admissionChecks[placement].podSetUpdates | [{name: main, nodeSelector: {zone: west}}] |
    Then the Workload of "train" has the condition Finished=True/FailedToStart
    And all along, Job "train" has:
      | spec.suspend | true |
    And queue "team" has 0 cpu reserved
