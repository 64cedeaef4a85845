Feature: Validating Workloads
  Promised by https://kueue.sigs.k8s.io/docs/reference/kueue.v1beta2/

  @core @id.validation.workload.refused
  Scenario Outline: A Workload's spec must make sense
    Then this is refused, naming "<field>":
      """
      kind: Workload
      metadata: {name: manual}
      spec:
        maximumExecutionTimeSeconds: <time limit>
        podSets:
          - count: <count>
            template:
              spec:
                containers: [{name: main, image: none, resources: {requests: <requests>}}]
      """

    Examples:
      | case             | count | requests  | time limit | field                       |
      | negative count   | -1    | {cpu: 1}  | 60         | count                       |
      | negative request | 1     | {cpu: -1} | 60         | requests                    |
      | request for pods | 1     | {pods: 1} | 60         | requests                    |
      | no time at all   | 1     | {cpu: 1}  | 0          | maximumExecutionTimeSeconds |

  @core @id.validation.workload.no-pod-sets
  Scenario: A Workload needs a pod set
    Then this is refused, naming "podSets":
      """
      kind: Workload
      metadata: {name: manual}
      spec: {podSets: []}
      """

  @core @id.validation.workload.admitted
  Scenario Outline: What a Workload was admitted for cannot change
    Given a queue "team" with 4 cpu
    And these Jobs run in "team":
      | name  | pods |
      | train | 2    |
    Then changing the Workload of "train" is refused, naming "<fragment>":
      | <path> | <value> |

    Examples:
      | case       | path                                                    | value | fragment                    |
      | more pods  | spec.podSets[main].count                                | 3     | podSets                     |
      | image      | spec.podSets[main].template.spec.containers[main].image | other | podSets                     |
      | queue      | spec.queueName                                          | other | immutable                   |
      | time limit | spec.maximumExecutionTimeSeconds                        | 60    | maximumExecutionTimeSeconds |
      | admission  | status.admission.clusterQueue                           | other | admission                   |

  @core @id.validation.workload.admission
  Scenario Outline: An admission must match the pod sets
    Given these Jobs are submitted to "nowhere":
      | name  | pods |
      | train | 3    |
    Then changing the Workload of "train" is refused, naming "podSetAssignments":
      | status.conditions[QuotaReserved].status | True          |
      | status.conditions[QuotaReserved].reason | QuotaReserved |
      | status.admission.clusterQueue           | team          |
      | status.admission.podSetAssignments      | <assignments> |

    Examples:
      | case            | assignments                                       |
      | unknown pod set | [{name: other, count: 3}]                         |
      | one too many    | [{name: main, count: 3}, {name: other, count: 3}] |
      | uneven usage    | [{name: main, count: 3, resourceUsage: {cpu: 1}}] |

  @needs.admission-checks @id.validation.workload.pod-set-updates
  Scenario: A check's updates name real pod sets, and are fixed once it is Ready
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
    When Job "train" is submitted to "team"
    Then the Workload of "train" has:
      | status.conditions[QuotaReserved].status | True    |
      | status.admissionChecks[placement].state | Pending |
    And changing the Workload of "train" is refused, naming "podSetUpdates":
      | status.admissionChecks[placement].podSetUpdates | [{name: other}] |
    When the Workload of "train" is changed:
      | status.admissionChecks[placement].state         | Ready                                |
      | status.admissionChecks[placement].podSetUpdates | [{name: main, labels: {zone: west}}] |
    Then changing the Workload of "train" is refused, naming "podSetUpdates":
      | status.admissionChecks[placement].podSetUpdates | [{name: main, labels: {zone: east}}] |

  @core @id.validation.workload.queue-removed
  Scenario: An admitted Workload cannot drop its queue, as a first step to taking another
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    Then changing the Workload of "train" is refused, naming "queueName":
      | spec.queueName | (absent) |

  @core @id.validation.workload.no-admission
  Scenario: A Workload cannot have a reservation without an admission
    Given Job "train" is submitted to "nowhere"
    Then changing the Workload of "train" is refused, naming "admission":
      | status.conditions[QuotaReserved].status | True          |
      | status.conditions[QuotaReserved].reason | QuotaReserved |
