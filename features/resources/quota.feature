@core
Feature: What counts against quota
  Promised by https://kueue.sigs.k8s.io/docs/concepts/cluster_queue/#flavors-and-resources

  @id.resources.each-must-fit
  Scenario: Every resource that a Job asks for must fit
    Given a queue "team" with 4 cpu and 1Gi memory
    When Job "train" is submitted to "team" with 1 cpu and 1025Mi memory
    Then the Workload of "train" is pending
    And Job "train" waits

  @id.resources.not-covered
  Scenario: A Job that asks for a resource which the queue does not cover waits
    Given a queue "team" with 4 cpu
    When Job "train" is submitted to "team" with 1 cpu and 1 example.com/gpu
    Then the Workload of "train" is pending
    And Job "train" waits

  @id.resources.none-of-uncovered
  Scenario: Asking for none of such a resource is no obstacle
    Given a queue "team" with 4 cpu
    When Job "train" is submitted to "team" with 1 cpu and 0 example.com/gpu
    Then Job "train" runs 1 pod

  @id.resources.pods
  Scenario: A queue that covers pods limits their number
    Given a queue "team" with 9 cpu and 3 pods
    And these Jobs run in "team":
      | name  | pods |
      | first | 2    |
    When these Jobs are submitted to "team":
      | name   | pods |
      | second | 2    |
    Then Job "second" waits
    And queue "team" has 2 cpu and 2 pods reserved

  @id.resources.units
  Scenario Outline: Amounts are exact, in millicores for cpu and whole units for the rest
    Given a queue "team" with <total> <resource>
    When these Jobs are submitted to "team":
      | name  | pods | <resource> |
      | train | 3    | <request>  |
    Then Job "train" runs 3 pods
    And queue "team" has <total> <resource> reserved

    Examples:
      | case            | resource | request | total      |
      | millicores      | cpu      | 0.1     | 300m       |
      | binary suffix   | memory   | 1Gi     | 3221225472 |
      | parts of a byte | memory   | 1100m   | 6          |

  @id.resources.enormous
  Scenario Outline: A request beyond 64 bits does not wrap round and fit
    Given a queue "team" with 4 cpu and 4Gi memory
    When these Jobs are submitted to "team":
      | name  | pods   | <resource> |
      | train | <pods> | <request>  |
    Then the Workload of "train" is pending
    And Job "train" waits

    Examples:
      | case          | pods | resource | request           |
      | in millicores | 1    | cpu      | 18446744073709552 |
      | in all pods   | 4    | memory   | 4Ei               |
      | in bytes      | 1    | memory   | 100E              |

  @id.resources.fraction-evicted
  Scenario: A Job whose memory is no whole number of bytes can be evicted and admitted again
    Given a queue "team" with 4Gi memory
    And these Jobs run in "team":
      | name  | pods | memory |
      | train | 3    | 1.1Gi  |
    When the Workload of "train" is deactivated
    Then Job "train" waits
    And queue "team" has 0 memory reserved
    When the Workload of "train" is reactivated
    Then Job "train" runs 3 pods

  @id.resources.enormous-sum
  Scenario: Containers whose requests add up to more than 64 bits do not fit
    Given a queue "team" with 4Gi memory
    When this is created:
      """
      kind: Job
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        template:
          spec:
            restartPolicy: Never
            containers:
              - {name: main, image: none, resources: {requests: {memory: 5Ei}}}
              - {name: helper, image: none, resources: {requests: {memory: 5Ei}}}
      """
    Then the Workload of "train" is pending
    And Job "train" waits
