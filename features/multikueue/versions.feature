@needs.multikueue
Feature: Managers and workers on different versions of Kubernetes
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/693-multikueue

  @id.multikueue.worker-upgraded @kubernetes.min.1.32 @worker-loss
  Scenario: A Job keeps running while its worker is upgraded
    Given the worker "east"
    And a MultiKueue check "fleet" over "east"
    And these queues:
      | name | cpu | checks |
      | team | 1   | fleet  |
    And a queue "team" with 1 cpu on worker "east"
    When Job "train" is submitted to "team"
    Then Job "train" has:
      | status.ready | 1 |
    When the control plane is upgraded on worker "east"
    Then MultiKueueCluster "east" has the condition Active=True
    And Job "train" is undisturbed on worker "east"
    And Job "train" is undisturbed
    When 1 pod of "train" succeeds on worker "east"
    Then Job "train" has the condition Complete=True

  @id.multikueue.old-worker @kubernetes.min.1.32 @provisional
  Scenario: The outcome of a Job comes back from a worker whose Job controller is older
    Given the worker "east" at Kubernetes 1.29
    And a MultiKueue check "fleet" over "east"
    And these queues:
      | name | cpu | checks |
      | team | 1   | fleet  |
    And a queue "team" with 1 cpu on worker "east"
    And Job "train" is submitted to "team"
    When 1 pod of "train" succeeds on worker "east"
    Then Job "train" has the condition Complete=True
    And the Workload of "train" has the condition Finished=True/Succeeded

  @id.multikueue.old-manager @kubernetes.max.1.31
  Scenario: A manager whose API server drops managedBy rejects the Job rather than run it twice
    Given the worker "east"
    And a MultiKueue check "fleet" over "east"
    And these queues:
      | name | cpu | checks |
      | team | 1   | fleet  |
    And a queue "team" with 1 cpu on worker "east"
    When Job "train" is submitted to "team"
    Then the Workload of "train" has had:
      | status.admissionChecks[fleet].state   | Rejected             |
      | status.admissionChecks[fleet].message | (contains) managedBy |
    And all along, Job "train" on worker "east" does not exist
    And all along, every pod of "train" does not exist
