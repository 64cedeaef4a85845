@core
Feature: What Kubernetes will add to a pod
  Quota is reserved for a pod as it will run, with the overhead of its RuntimeClass and the defaults of
  its namespace's LimitRanges.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/workload/#resource-requests

  @id.requests.overhead
  Scenario: Each pod is charged the overhead of its RuntimeClass
    Given this is created:
      """
      kind: RuntimeClass
      metadata: {name: sandbox}
      handler: sandbox
      overhead: {podFixed: {cpu: 250m}}
      """
    And a queue "team" with 4 cpu
    When these Jobs are submitted to "team":
      | name  | pods | cpu | spec.template.spec.runtimeClassName |
      | train | 2    | 1   | sandbox                             |
    Then Job "train" runs 2 pods
    And queue "team" has 2500m cpu reserved

  @id.limit-range.defaults
  Scenario Outline: A LimitRange fills in what a container leaves out
    Given this is created:
      """
      kind: LimitRange
      metadata: {name: defaults}
      spec:
        limits: [{type: Container, <defaults>}]
      """
    And a queue "team" with 4 cpu
    When these Jobs are submitted to "team":
      | name  | spec.template.spec.containers[main].resources |
      | train | <resources>                                   |
    Then queue "team" has <charged> cpu reserved
    And all along, the Workload of "train" has:
      | spec.podSets[main].template.spec.containers[main].resources | <resources> |

    Examples:
      | case            | defaults                 | resources            | charged |
      | default request | defaultRequest: {cpu: 2} | {}                   | 2       |
      | default limit   | default: {cpu: 3}        | {}                   | 3       |
      | own request     | defaultRequest: {cpu: 2} | {requests: {cpu: 1}} | 1       |

  @id.limit-range.bounds
  Scenario Outline: A Job whose pods a LimitRange would refuse waits
    Given this is created:
      """
      kind: LimitRange
      metadata: {name: bounds}
      spec:
        limits: [{type: Container, min: {cpu: 2}, max: {cpu: 3}}]
      """
    And a queue "team" with 9 cpu
    When these Jobs are submitted to "team":
      | name    | cpu   |
      | outside | <cpu> |
      | within  | 2     |
    Then the Workload of "outside" is pending
    And Job "outside" waits
    And Job "within" runs 1 pod

    Examples:
      | case      | cpu |
      | below min | 1   |
      | above max | 4   |

  @id.limit-range.deleted @provisional
  Scenario: Deleting a LimitRange starts the Job that it kept waiting
    Given this is created:
      """
      kind: LimitRange
      metadata: {name: bounds}
      spec:
        limits: [{type: Container, min: {cpu: 2}}]
      """
    And a queue "team" with 9 cpu
    When Job "train" is submitted to "team" with 1 cpu
    Then the Workload of "train" is pending
    And for 2 seconds, Job "train" waits
    When LimitRange "bounds" is deleted
    Then the Workload of "train" has the condition Admitted=True

  @id.limit-range.ratio @provisional
  Scenario: A Job whose limit is too far above its request gets no quota
    Given this is created:
      """
      kind: LimitRange
      metadata: {name: bounds}
      spec:
        limits: [{type: Container, maxLimitRequestRatio: {cpu: 2}}]
      """
    And a queue "team" with 4 cpu
    When these Jobs are submitted to "team":
      | name  | spec.template.spec.containers[main].resources |
      | train | {requests: {cpu: 1}, limits: {cpu: 3}}        |
    Then Job "train" waits
