Feature: Wrong expectations of the older API version

  @id.wrong.v1beta1
  Scenario: A field is looked for under its newer name
    Given these queues:
      | name | cpu | cohort |
      | team | 1   | all    |
    Then ClusterQueue "team" reads in v1beta1:
      | spec.cohort | all |
    And within 1 second, ClusterQueue "team" reads in v1beta1:
      | spec.cohortName | all |
