@core
Feature: Prebuilt Workloads
  A Job may name a Workload that somebody else has made, and then gets none of its own.
  Promised by https://kueue.sigs.k8s.io/docs/reference/labels-and-annotations/

  Background:
    Given a queue "team" with 4 cpu
    And this is created:
      """
      kind: Workload
      metadata: {name: booked}
      spec:
        queueName: team
        podSets:
          - count: 2
            template:
              spec:
                restartPolicy: Never
                containers:
                  - name: main
                    image: none
                    imagePullPolicy: Always
                    terminationMessagePath: /dev/termination-log
                    terminationMessagePolicy: File
                    resources: {requests: {cpu: 1}}
      """

  @id.prebuilt.adopted
  Scenario: The Job takes over the Workload that it names
    When these Jobs are submitted to "team":
      | name  | pods | metadata.labels[kueue.x-k8s.io/prebuilt-workload-name] |
      | train | 2    | booked                                                 |
    Then Job "train" runs 2 pods
    And all along, every Workload of "train" has:
      | metadata.name                              | booked |
      | metadata.ownerReferences[train].controller | true   |
    And queue "team" has 2 cpu reserved

  @id.prebuilt.missing
  Scenario: The Job stays suspended while that Workload is missing
    When these Jobs are submitted to "team":
      | name  | pods | metadata.labels[kueue.x-k8s.io/prebuilt-workload-name] |
      | train | 2    | another                                                |
    Then all along, Job "train" has:
      | spec.suspend | true |
    And all along, the Workload of "train" does not exist

  @id.prebuilt.mismatch
  Scenario: A Workload that does not match its Job is finished
    When these Jobs are submitted to "team":
      | name  | pods | metadata.labels[kueue.x-k8s.io/prebuilt-workload-name] |
      | train | 3    | booked                                                 |
    Then Workload "booked" has the condition Finished=True/OutOfSync
    And all along, Job "train" has:
      | spec.suspend | true |
    And queue "team" has 0 cpu reserved
