Feature: Failures that an excuse for another step must not hide

  @id.excuse.same-text
  Scenario: The entry is meant for the last step, and the first fails
    Given a queue "team" with 1 cpu
    When Job "train" is submitted to "team"
    Then within 1 second, Job "train" has:
      | spec.parallelism | 7 |
    When Job "train" succeeds
    Then within 1 second, Job "train" has:
      | status.succeeded | 2 |

  @id.excuse.lasting-claim
  Scenario: A lasting claim breaks before the excused step fails
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    Then from now on, Job "train" runs 1 pod
    When the Workload of "train" is deactivated
    Then Job "train" has:
      | spec.suspend | true |
    And within 1 second, Job "train" has an event "Known"

  @id.excuse.books
  Scenario: The queue's counts are wrong when the excused step fails
    Given a queue "team" with 1 cpu
    And this is created:
      """
      kind: ValidatingAdmissionPolicy
      metadata: {name: freeze}
      spec:
        matchConstraints:
          resourceRules:
            - {apiGroups: [kueue.x-k8s.io], apiVersions: ["*"], operations: [UPDATE], resources: [clusterqueues/status]}
        validations:
          - {expression: "false"}
      ---
      kind: ValidatingAdmissionPolicyBinding
      metadata: {name: freeze}
      spec: {policyName: freeze, validationActions: [Deny]}
      """
    Then for 3 seconds, ClusterQueue "team" has the condition Active=True
    When Job "train" is submitted to "team"
    Then Job "train" runs 1 pod
    And within 1 second, Job "train" has an event "Known"

  @id.excuse.alone
  Scenario: Only the excused step fails
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    Then from now on, Job "train" runs 1 pod
    And within 1 second, Job "train" has an event "Known"

  @id.excuse.invariant
  Scenario: A step fails beside the excused invariant
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | first |
    When Job "train" is submitted to "team"
    Then Job "train" waits
    When the Workload of "train" is changed:
      | status.admission                        | {clusterQueue: team, podSetAssignments: [{name: main, count: 1, flavors: {cpu: default}, resourceUsage: {cpu: "1"}}]} |
      | status.conditions[QuotaReserved].status | True |
    Then within 1 second, Job "train" has an event "Known"
