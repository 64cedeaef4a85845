@needs.multikueue @kubernetes.min.1.32
Feature: Every kind of job on a worker
  The operator on the manager leaves the job alone, and the job's status comes from its copy.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/693-multikueue

  Background:
    Given the worker "east"
    And a MultiKueue check "fleet" over "east"
    And these queues:
      | name | cpu | checks |
      | team | 2   | fleet  |
    And a queue "team" with 2 cpu on worker "east"

  @id.job-kinds.dispatched @each-job-kind.with-managed-by @provisional.jaxjob
  Scenario: It runs on the worker and not on the manager, and its copy goes with it
    When these jobs of the kind "<kind>" are submitted to "team":
      | name  |
      | train |
    Then the job "train" runs 2 pods on worker "east"
    And <kind> "train" on worker "east" has:
      | metadata.labels[kueue.x-k8s.io/multikueue-origin] | multikueue |
    And the Workload of "train" has the condition Admitted=True
    And all along, every pod of "train" does not exist
    When <kind> "train" is deleted
    Then <kind> "train" on worker "east" does not exist

  @id.job-kinds.dispatched-ends @each-job-kind.with-end.with-managed-by @provisional.jaxjob
  Scenario: Its end on the worker finishes it on the manager, and its copy is deleted
    When these jobs of the kind "<kind>" are submitted to "team":
      | name  |
      | train |
    Then the job "train" runs 2 pods on worker "east"
    And the Workload of "train" has the condition Admitted=True
    When the job "train" succeeds on worker "east"
    Then the Workload of "train" has the condition Finished=True/Succeeded
    And <kind> "train" on worker "east" does not exist
    And queue "team" has 0 cpu reserved

  @id.job-kinds.worker-outage @each-job-kind.with-managed-by @provisional.jaxjob
  Scenario: It survives an outage of its worker
    When these jobs of the kind "<kind>" are submitted to "team":
      | name  |
      | train |
    Then from now on, the job "train" runs 2 pods on worker "east"
    And from now on, the Workload of "train" has the condition Admitted=True
    When worker "east" resets its connections
    Then MultiKueueCluster "east" has the condition Active=False
    When worker "east" returns
    Then within 90 seconds, MultiKueueCluster "east" has the condition Active=True
    And the job "train" is undisturbed on worker "east"
