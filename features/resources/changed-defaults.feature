@core
Feature: Defaults that change after a reservation
  A LimitRange or RuntimeClass applies to each pod as it is created. So a change makes the later pods of an admitted Job
  larger, and leaves those that run as they are.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/workload/#resource-requests

  Background:
    Given a queue "team" with 4 cpu

  @id.changed-defaults.limit-range @provisional
  Scenario: A Job that has to replace a pod is charged a LimitRange's new default
    Given this is created:
      """
      kind: LimitRange
      metadata: {name: defaults}
      spec:
        limits: [{type: Container, defaultRequest: {cpu: 1}}]
      """
    And these Jobs run in "team":
      | name  | backoff limit | spec.template.spec.containers[main].resources |
      | train | 3             | {}                                            |
    When LimitRange "defaults" is changed:
      | spec.limits[0].defaultRequest[cpu] | 3 |
    And 1 pod of "train" fails
    Then some pod of "train" has:
      | status.phase                                  | Running |
      | spec.containers[main].resources.requests[cpu] | 3       |
    And queue "team" has 3 cpu reserved

  @id.changed-defaults.undisturbed
  Scenario: A Job that has all its pods keeps running on its reservation
    Given this is created:
      """
      kind: RuntimeClass
      metadata: {name: sandbox}
      handler: sandbox
      overhead: {podFixed: {cpu: 1}}
      """
    And these Jobs run in "team":
      | name  | cpu | spec.template.spec.runtimeClassName |
      | train | 1   | sandbox                             |
    When RuntimeClass "sandbox" is changed:
      | overhead.podFixed[cpu] | 2 |
    Then for 1 second, Job "train" is undisturbed
    And queue "team" has 2 cpu reserved
