Feature: Times at the end of the calendar
  Promised by https://kueue.sigs.k8s.io/docs/reference/kueue.v1beta2/

  @id.queues.far-time
  Scenario: A queue with a time in the year 9999 in its status still admits
    Given a queue "team" with 1 cpu
    When ClusterQueue "team" is changed:
      | status.conditions[Leased].status             | True                 |
      | status.conditions[Leased].reason             | ForGood              |
      | status.conditions[Leased].message            | Never ends           |
      | status.conditions[Leased].lastTransitionTime | 9999-12-31T23:59:59Z |
    And ClusterQueue "team" is changed:
      | spec.resourceGroups[0].flavors[0].resources[cpu].nominalQuota | 2 |
    And Job "train" is submitted to "team" with 2 cpu
    Then Job "train" runs 1 pod
