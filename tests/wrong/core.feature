Feature: Wrong expectations of Jobs, queues and objects

  Background:
    Given a queue "team" with 3 cpu
    And these Jobs run in "team":
      | name    | pods | mode       |
      | indexed | 2    | Indexed    |
      | plain   | 1    | NonIndexed |

  @id.wrong.runs
  Scenario: Too few pods
    Then within 1 second, Job "indexed" runs 1 pod

  @id.wrong.runs-while-waiting
  Scenario: A waiting Job is said to run
    When Job "late" is submitted to "team"
    Then Job "late" waits
    And within 1 second, Job "late" runs 1 pod

  @id.wrong.indexes
  Scenario: Other indexes
    Then Job "indexed" runs the indexes "0, 1"
    And within 1 second, Job "indexed" runs the indexes "0, 2"

  @id.wrong.waits
  Scenario: A running Job is said to wait
    Then within 1 second, Job "plain" waits

  @id.wrong.waits-for-a-moment
  Scenario: A Job that only has not started yet is said to wait
    Given a queue "free" with 1 cpu
    When Job "quick" is submitted to "free"
    Then within 1 second, Job "quick" waits

  @id.wrong.undisturbed
  Scenario: A Job that was stopped and runs again
    When the Workload of "plain" is deactivated
    And the Workload of "plain" is reactivated
    And every pod of "indexed" is deleted
    Then within 1 second, Job "indexed" is undisturbed

  @id.wrong.index-again
  Scenario: An index that runs twice
    When index "0" of "indexed" succeeds
    Then no finished index of "indexed" has run again
    When Job "indexed" is deleted
    And these Jobs run in "team":
      | name    | mode    |
      | indexed | Indexed |
    Then within 1 second, no finished index of "indexed" has run again

  @id.wrong.order
  Scenario: The other order
    Then the Jobs started in the order "indexed, plain"
    And within 1 second, the Jobs started in the order "plain, indexed"

  @id.wrong.reserved
  Scenario: Other usage
    Then queue "team" has 3 cpu reserved
    And within 1 second, queue "team" has 2 cpu reserved

  @id.wrong.flavors
  Scenario: Other flavors
    Then a user who may read only LocalQueues sees the flavors "default" in "team"
    And within 1 second, a user who may read only LocalQueues sees the flavors "default, spot" in "team"

  @id.wrong.has
  Scenario: One row of two is wrong
    Then within 1 second, Job "indexed" has:
      | spec.parallelism | 2 |
      | spec.completions | 3 |

  @id.wrong.has-for-every
  Scenario: True of some pods only
    Then some pod of "indexed" has:
      | spec.hostname | indexed-0 |
    And within 1 second, every pod of "indexed" has:
      | spec.hostname | indexed-0 |

  @id.wrong.has-had
  Scenario: True only before the last action
    When ClusterQueue "team" is changed:
      | metadata.labels[seen] | yes |
    Then within 1 second, Job "plain" has had:
      | spec.suspend | true |

  @id.wrong.condition
  Scenario: Another reason
    Then the Workload of "plain" has the condition Admitted=True/Admitted
    And within 1 second, the Workload of "plain" has the condition Admitted=True/Other

  @id.wrong.lacks
  Scenario: A condition that is there
    Then within 1 second, the Workload of "plain" lacks the condition Admitted=True

  @id.wrong.exists
  Scenario: An object that is there
    Then within 1 second, the Workload of "plain" does not exist

  @id.wrong.exists-soon
  Scenario: An object that only has not been made yet
    When Job "late" is submitted to "team"
    Then within 1 second, the Workload of "late" does not exist

  @id.wrong.replaced
  Scenario: The same object
    When Job "plain" is changed:
      | metadata.labels[seen] | yes |
    Then within 1 second, the Workload of "plain" is replaced

  @id.wrong.status-changes
  Scenario: A status that did change
    When Job "plain" succeeds
    Then the Workload of "plain" has the condition Finished=True
    And within 1 second, the status of the Workload of "plain" has changed at most 0 times

  @id.wrong.event
  Scenario: Another event
    Then Job "plain" has an event "Started"
    And within 1 second, Job "plain" has an event "Stopped"

  @id.wrong.accepted
  Scenario: An invalid Job is said to be accepted
    Then these Jobs would be accepted in "team":
      | name | pods | min pods |
      | bad  | 2    | 5        |

  @id.wrong.refused
  Scenario: A valid Job is said to be refused
    Then these Jobs are refused in "team", naming "job-min-parallelism":
      | name | pods | min pods |
      | good | 5    | 2        |

  @id.wrong.refused-for-another-cause
  Scenario: A refusal that names something else
    Then these Jobs are refused in "team", naming "queue-name":
      | name | pods | min pods |
      | bad  | 2    | 5        |

  @id.wrong.cannot-be-submitted
  Scenario: A running webhook is said to be away
    Then these Jobs cannot be submitted to "team":
      | name |
      | good |

  @id.wrong.yaml-refused
  Scenario: A misspelt field is taken for a refusal
    Then this is refused, naming "nodeLabel":
      """
      kind: ResourceFlavor
      metadata: {name: spot}
      spec: {nodeLabel: {pool: spot}}
      """

  @id.wrong.change-refused
  Scenario: An allowed change is said to be refused
    Then changing LocalQueue "team" is refused, naming "stopPolicy":
      | spec.stopPolicy | Hold |

  @id.wrong.all-along
  Scenario: True now, but not since the last action
    When the Workload of "plain" is deactivated
    Then Job "plain" has the condition Suspended=True
    And all along, Job "plain" has:
      | spec.suspend | true |

  @id.wrong.for-a-while
  Scenario: True for a moment only
    Given a queue "timed" with 1 cpu
    And these Jobs run in "timed":
      | name  | metadata.labels[kueue.x-k8s.io/max-exec-time-seconds] |
      | brief | 20                                                    |
    Then for 30 seconds, Job "brief" runs 1 pod

  @id.wrong.from-now-on @fails-at.3
  Scenario: True until a later action
    Then from now on, Job "plain" runs 1 pod
    When the Workload of "plain" is deactivated
    Then Job "plain" has the condition Suspended=True

  @id.wrong.derived-name
  Scenario: A prebuilt Workload keeps the name that it was given
    When this is created:
      """
      kind: Workload
      metadata: {name: job-own-00000}
      spec: {podSets: [{template: {spec: {containers: [{name: main, image: none}]}}}]}
      """
    And these Jobs are submitted to "team":
      | name | metadata.labels[kueue.x-k8s.io/prebuilt-workload-name] |
      | own  | job-own-00000                                          |
    Then within 1 second, the Workload of "own" has the name that Kueue derives
