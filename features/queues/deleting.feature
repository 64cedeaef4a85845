Feature: Deleting what is in use
  The finalizer kueue.x-k8s.io/resource-in-use keeps an object until nothing depends on it.
  Promised by https://kueue.sigs.k8s.io/docs/reference/kueue.v1beta2/

  @core @id.in-use.cluster-queue
  Scenario: A deleted ClusterQueue stays until its last Job has ended, and admits no more
    Given a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    When ClusterQueue "team" is deleted
    Then ClusterQueue "team" has the condition Active=False/Terminating
    And Job "train" is undisturbed
    When Job "next" is submitted to "team"
    Then Job "next" waits
    When Job "train" succeeds
    Then ClusterQueue "team" does not exist
    And LocalQueue "team" has the condition Active=False/ClusterQueueDoesNotExist
    And Job "next" waits

  @core @id.in-use.flavor
  Scenario: A deleted ResourceFlavor stays until no ClusterQueue names it
    Given a queue "team" with 1 cpu
    When ResourceFlavor "default" is deleted
    Then for 1 second, ResourceFlavor "default" has:
      | metadata.deletionTimestamp                          | (present) |
      | metadata.finalizers[kueue.x-k8s.io/resource-in-use] | (present) |
    When ClusterQueue "team" is deleted
    Then ClusterQueue "team" does not exist
    And ResourceFlavor "default" does not exist

  @core @id.in-use.flavor-dropped
  Scenario: A deleted ResourceFlavor goes once it is edited out of its ClusterQueue
    Given these flavors:
      | name |
      | old  |
      | new  |
    And these queues:
      | name | flavor | cpu |
      | team | old    | 1   |
    When ResourceFlavor "old" is deleted
    Then for 1 second, ResourceFlavor "old" has:
      | metadata.deletionTimestamp | (present) |
    When ClusterQueue "team" is changed:
      | spec.resourceGroups[0].flavors[0].name | new |
    Then ResourceFlavor "old" does not exist

  @needs.admission-checks @id.in-use.admission-check
  Scenario: A deleted AdmissionCheck stays until no ClusterQueue names it
    When this is created:
      """
      kind: AdmissionCheck
      metadata: {name: approval}
      spec: {controllerName: example.com/manual}
      """
    And these queues:
      | name | cpu | checks   |
      | team | 1   | approval |
    Then AdmissionCheck "approval" has:
      | metadata.finalizers[kueue.x-k8s.io/resource-in-use] | (present) |
    When AdmissionCheck "approval" is deleted
    Then for 1 second, AdmissionCheck "approval" has:
      | metadata.deletionTimestamp | (present) |
    When ClusterQueue "team" is deleted
    Then AdmissionCheck "approval" does not exist

  @core @id.in-use.not-by-finished
  Scenario: A finished Workload does not keep its ClusterQueue
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    When Job "train" succeeds
    Then the Workload of "train" has the condition Finished=True
    When ClusterQueue "team" is deleted
    Then ClusterQueue "team" does not exist

  @core @id.in-use.not-by-deactivated
  Scenario: A deleted ClusterQueue goes when its last Workload is deactivated
    Given a queue "team" with 1 cpu
    And these Jobs run in "team":
      | name  |
      | train |
    When ClusterQueue "team" is deleted
    Then for 1 second, ClusterQueue "team" has:
      | metadata.deletionTimestamp | (present) |
    When the Workload of "train" is deactivated
    Then ClusterQueue "team" does not exist

  @core @id.in-use.not-by-waiting
  Scenario: A Workload that only waits does not keep its ClusterQueue
    Given a queue "team" with 1 cpu
    When Job "large" is submitted to "team" with 2 cpu
    Then the Workload of "large" is pending
    When ClusterQueue "team" is deleted
    Then ClusterQueue "team" does not exist
