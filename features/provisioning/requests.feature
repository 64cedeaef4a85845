@needs.provisioning
Feature: Asking the autoscaler for capacity
  A provisioning check makes a ProvisioningRequest for each Workload that has reserved quota.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/admission_check/provisioning_request/

  @id.provisioning.request
  Scenario: The request describes the pods as they will run
    Given a provisioning check "nodes" with:
      | spec.provisioningClassName | atomic.example.com |
      | spec.parameters[zone]      | a                  |
    And these flavors:
      | name | node labels | tolerations          |
      | spot | pool=spot   | spot=true:NoSchedule |
    And these queues:
      | name | flavor | cpu | checks |
      | team | spot   | 6   | nodes  |
    When these Jobs are submitted to "team":
      | name  | pods | cpu | metadata.annotations[provreq.kueue.x-k8s.io/maxRunDurationSeconds] |
      | train | 3    | 2   | 600                                                                |
    Then the ProvisioningRequest of "train" has:
      | metadata.name                           | (matches) job-train-\w{5}-nodes-1          |
      | metadata.labels[kueue.x-k8s.io/managed] | true                                       |
      | metadata.ownerReferences[0].kind        | Workload                                   |
      | spec.provisioningClassName              | atomic.example.com                         |
      | spec.parameters[zone]                   | a                                          |
      | spec.parameters[maxRunDurationSeconds]  | 600                                        |
      | spec.podSets[0].count                   | 3                                          |
      | spec.podSets[0].podTemplateRef.name     | (matches) ppt-job-train-\w{5}-nodes-1-main |
    And the PodTemplate of "train" has:
      | metadata.name                                       | (matches) ppt-job-train-\w{5}-nodes-1-main |
      | metadata.ownerReferences[0].kind                    | ProvisioningRequest                        |
      | template.spec.nodeSelector[pool]                    | spot                                       |
      | template.spec.tolerations[spot].value               | "true"                                     |
      | template.spec.containers[0].resources.requests[cpu] | 2                                          |
    And the Workload of "train" has an event "ProvisioningRequestCreated"

  @id.provisioning.provisioned
  Scenario: The Job starts once its request is provisioned, and its pods consume that request
    Given a provisioning check "nodes" with:
      | spec.provisioningClassName | atomic.example.com |
    And these queues:
      | name | cpu | checks |
      | team | 1   | nodes  |
    And Job "train" is submitted to "team"
    When the autoscaler marks the request of "train" as Accepted
    Then the Workload of "train" lacks the condition Admitted=True
    When the autoscaler marks the request of "train" as Provisioned
    Then Job "train" runs 1 pod
    And every pod of "train" has:
      | metadata.annotations[autoscaling.x-k8s.io/consume-provisioning-request] | (matches) job-train-\w{5}-nodes-1 |
      | metadata.annotations[autoscaling.x-k8s.io/provisioning-class-name]      | atomic.example.com                |

  @id.provisioning.progress
  Scenario: The autoscaler's estimate shows in the check
    Given a provisioning check "nodes"
    And these queues:
      | name | cpu | checks |
      | team | 1   | nodes  |
    And Job "train" is submitted to "team"
    When the autoscaler marks the request of "train" as Accepted
    And the ProvisioningRequest of "train" is changed:
      | status.conditions[Provisioned].status  | False           |
      | status.conditions[Provisioned].reason  | Provisioning    |
      | status.conditions[Provisioned].message | Expected at ten |
    Then the Workload of "train" has:
      | status.admissionChecks[nodes].state   | Pending                    |
      | status.admissionChecks[nodes].message | (contains) Expected at ten |
    And Job "train" has an event "UpdatedAdmissionCheck"

  @id.provisioning.only-with-quota
  Scenario: No capacity is asked for a Workload that has no quota
    Given a provisioning check "nodes"
    And these queues:
      | name | cpu | checks |
      | team | 1   | nodes  |
    When Job "big" is submitted to "team" with 2 cpu
    Then Job "big" waits
    And all along, the ProvisioningRequest of "big" does not exist

  @id.provisioning.partial @needs.partial-admission
  Scenario: A shrunk Job asks only for the pods that it was granted
    Given a provisioning check "nodes"
    And these queues:
      | name | cpu | checks |
      | team | 3   | nodes  |
    When these Jobs are submitted to "team":
      | name  | pods | min pods |
      | train | 6    | 2        |
    Then the ProvisioningRequest of "train" has:
      | spec.podSets[0].count | 3 |

  @id.provisioning.managed-resources
  Scenario: Only Jobs that use a managed resource wait for the autoscaler
    Given a provisioning check "nodes" with:
      | spec.managedResources | [example.com/gpu] |
    And these queues:
      | name | cpu | example.com/gpu | checks |
      | team | 2   | 1               | nodes  |
    When these Jobs are submitted to "team":
      | name  | cpu | example.com/gpu |
      | plain | 1   |                 |
      | gpu   | 1   | 1               |
    Then Job "plain" runs 1 pod
    And the ProvisioningRequest of "gpu" has:
      | spec.podSets[0].count | 1 |
    And all along, the ProvisioningRequest of "plain" does not exist

  @id.provisioning.node-selector @needs.provisioning-pod-sets
  Scenario: Pods are steered to the nodes that the autoscaler names
    Given a provisioning check "nodes" with:
      | spec.podSetUpdates.nodeSelector | [{key: pool, valueFromProvisioningClassDetail: Pool}, {key: rack, valueFromProvisioningClassDetail: Rack}] |
    And these queues:
      | name | cpu | checks |
      | team | 1   | nodes  |
    And Job "train" is submitted to "team"
    When the ProvisioningRequest of "train" is changed:
      | status.provisioningClassDetails[Pool] | pool-7 |
    And the autoscaler marks the request of "train" as Provisioned
    Then Job "train" has:
      | spec.suspend                    | false          |
      | spec.template.spec.nodeSelector | {pool: pool-7} |

  @id.provisioning.merge @needs.provisioning-pod-sets
  Scenario: Identical pod sets share one entry of the request
    Given a provisioning check "nodes" with:
      | spec.podSetMergePolicy | IdenticalPodTemplates |
    And these queues:
      | name | cpu | checks |
      | team | 3   | nodes  |
    When this is created:
      """
      kind: Workload
      metadata: {name: pair}
      spec:
        queueName: team
        podSets:
          - name: leader
            count: 1
            template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
          - name: followers
            count: 2
            template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
      """
    Then the ProvisioningRequest of "pair" has:
      | spec.podSets                        | (count) 1               |
      | spec.podSets[0].count               | 3                       |
      | spec.podSets[0].podTemplateRef.name | ppt-pair-nodes-1-leader |

  @id.provisioning.two-checks
  Scenario: News for two checks reaches the Workload in one write
    Given a provisioning check "nodes"
    And a provisioning check "disks"
    And an external check "budget"
    And these queues:
      | name | cpu | checks               |
      | team | 1   | nodes, disks, budget |
    When Job "train" is submitted to "team"
    Then some ProvisioningRequest of "train" has:
      | metadata.name | (contains) nodes |
    And some ProvisioningRequest of "train" has:
      | metadata.name | (contains) disks |
    When the implementation is stopped
    Then the Workload of "train" lacks the condition Admitted=True
    When the autoscaler marks the request of "train" as Provisioned
    And the implementation is started
    Then the Workload of "train" has:
      | status.admissionChecks[nodes].state | Ready |
      | status.admissionChecks[disks].state | Ready |
    And the status of the Workload of "train" has changed at most 1 time

  @id.provisioning.refused @kubernetes.min.1.30
  Scenario: The check says why a request could not be made
    Given a provisioning check "nodes"
    And these queues:
      | name | cpu | checks |
      | team | 1   | nodes  |
    And this is created:
      """
      kind: ValidatingAdmissionPolicy
      metadata: {name: refuse}
      spec:
        matchConstraints:
          resourceRules:
            - {apiGroups: [autoscaling.x-k8s.io], apiVersions: ["*"], operations: [CREATE], resources: [provisioningrequests]}
        validations:
          - {expression: "!object.metadata.name.startsWith('job-refused')", message: no requests here}
      ---
      kind: ValidatingAdmissionPolicyBinding
      metadata: {name: refuse}
      spec: {policyName: refuse, validationActions: [Deny]}
      """
    Then within 30 seconds, this is refused, naming "no requests here":
      """
      kind: ProvisioningRequest
      metadata: {name: job-refused-trial}
      spec: {provisioningClassName: any, podSets: [{count: 1, podTemplateRef: {name: any}}]}
      """
    When Job "refused" is submitted to "team"
    Then the Workload of "refused" has:
      | status.conditions[QuotaReserved].status | True                        |
      | status.admissionChecks[nodes].state     | Pending                     |
      | status.admissionChecks[nodes].message   | (contains) no requests here |
    And the Workload of "refused" has an event "FailedCreate"

  @id.provisioning.refusal-cleared @kubernetes.min.1.30
  Scenario: The check no longer reports a refusal once the request has been made
    Given a provisioning check "nodes"
    And these queues:
      | name | cpu | checks |
      | team | 1   | nodes  |
    And this is created:
      """
      kind: ValidatingAdmissionPolicy
      metadata: {name: postpone}
      spec:
        matchConstraints:
          resourceRules:
            - {apiGroups: [autoscaling.x-k8s.io], apiVersions: ["*"], operations: [CREATE], resources: [provisioningrequests]}
        validations:
          - {expression: "!object.metadata.name.startsWith('job-postponed')", message: ask again later}
      ---
      kind: ValidatingAdmissionPolicyBinding
      metadata: {name: postpone}
      spec: {policyName: postpone, validationActions: [Deny]}
      """
    Then within 30 seconds, this is refused, naming "ask again later":
      """
      kind: ProvisioningRequest
      metadata: {name: job-postponed-by-hand}
      spec: {provisioningClassName: any, podSets: [{count: 1, podTemplateRef: {name: any}}]}
      """
    When Job "postponed" is submitted to "team"
    Then the Workload of "postponed" has:
      | status.admissionChecks[nodes].message | (contains) ask again later |
    When ValidatingAdmissionPolicyBinding "postpone" is deleted
    Then the ProvisioningRequest of "postponed" has:
      | spec.podSets[0].count | 1 |
    And the Workload of "postponed" has:
      | status.admissionChecks[nodes].state   | Pending                          |
      | status.admissionChecks[nodes].message | (not) (contains) ask again later |

  @id.provisioning.empty-pod-set
  Scenario: A pod set without pods is left out of the request
    Given a provisioning check "nodes"
    And these queues:
      | name | cpu | checks |
      | team | 2   | nodes  |
    When this is created:
      """
      kind: Workload
      metadata: {name: pair}
      spec:
        queueName: team
        podSets:
          - name: spare
            count: 0
            template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}
          - name: workers
            count: 2
            template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}
      """
    Then the ProvisioningRequest of "pair" has:
      | spec.podSets          | (count) 1 |
      | spec.podSets[0].count | 2         |
