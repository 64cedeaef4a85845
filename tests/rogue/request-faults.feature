Feature: What a manager sees of a fault in its requests

  Background:
    Given there is no LocalQueue "none"
    And this is created:
      """
      kind: Workload
      metadata: {name: sample}
      spec:
        queueName: none
        podSets: [{name: main, count: 1, template: {spec: {containers: [{name: main, image: none}]}}}]
      """

  @id.writes
  Scenario Outline: <what>
    When write <number> of the implementation to "workloads" <fault>
    And these Jobs are submitted:
      | name    | spec.suspend |
      | witness | true         |
    Then Job "witness" has:
      | metadata.annotations[answer] | <answer> |
    And Workload "sample" has:
      | metadata.annotations[written] | <written> |

    Examples:
      | what      | number | fault                  | answer                   | written  |
      | conflict  | 1      | meets a conflict       | refused with 409         | (absent) |
      | throttled | 1      | is refused with 429    | refused with 429         | (absent) |
      | error     | 1      | is refused with 500    | refused with 500         | (absent) |
      | lost      | 1      | loses its answer       | none                     | yes      |
      | delayed   | 1      | is delayed             | accepted                 | yes      |
      | crash     | 1      | is followed by a crash | an earlier manager wrote | yes      |
      | not-met   | 2      | is refused with 500    | accepted                 | yes      |

  @id.expiry
  Scenario: An expired watch is followed by a list
    When the implementation's watch of "jobs" expires
    And these Jobs are submitted:
      | name    | spec.suspend |
      | witness | true         |
    Then Job "witness" has:
      | metadata.annotations[listed-again] | true |

  @id.no-faults
  Scenario: The write is accepted
    When these Jobs are submitted:
      | name    | spec.suspend |
      | witness | true         |
    Then Job "witness" has:
      | metadata.annotations[answer] | accepted |
