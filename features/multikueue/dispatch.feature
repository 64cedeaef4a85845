@needs.multikueue @kubernetes.min.1.32
Feature: Running a Job on a worker
  The manager offers a Workload to its workers, and the Job is made on the first that admits it.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/693-multikueue

  Background:
    Given the workers "east, west"
    And a MultiKueue check "fleet" over "east, west"
    And these queues:
      | name | cpu | checks |
      | team | 4   | fleet  |

  @id.multikueue.dispatch @needs.worker-nomination
  Scenario: The Job runs on the worker that has room, and nowhere else
    Given a queue "team" with 0 cpu on worker "east"
    And a queue "team" with 2 cpu on worker "west"
    When these Jobs are submitted to "team":
      | name  | pods |
      | train | 2    |
    Then Job "train" runs 2 pods on worker "west"
    And Job "train" on worker "west" has:
      | metadata.labels[kueue.x-k8s.io/multikueue-origin] | multikueue |
      | spec.managedBy                                    | (absent)   |
    And the Workload of "train" has:
      | status.conditions[Admitted].status    | True            |
      | status.admissionChecks[fleet].state   | Ready           |
      | status.admissionChecks[fleet].message | (contains) west |
      | status.clusterName                    | west            |
      | status.nominatedClusterNames          | (count) 0       |
    And the Workload of "train" has an event "MultiKueue"
    And Job "train" has:
      | spec.managedBy | kueue.x-k8s.io/multikueue |
      | spec.suspend   | false                     |
      | status.active  | 2                         |
      | status.ready   | 2                         |
    And the Workload of "train" on worker "east" does not exist
    And all along, Job "train" on worker "east" does not exist
    And all along, every pod of "train" does not exist

  @id.multikueue.offered @needs.worker-nomination
  Scenario: A Workload is offered to every worker until one has room
    Given a queue "team" with 0 cpu on worker "east"
    And a queue "team" with 0 cpu on worker "west"
    When Job "train" is submitted to "team"
    Then the Workload of "train" on worker "east" has:
      | metadata.labels[kueue.x-k8s.io/multikueue-origin] | multikueue |
      | metadata.ownerReferences                          | (absent)   |
    And the Workload of "train" on worker "west" has:
      | spec.queueName | team |
    And the Workload of "train" has:
      | status.nominatedClusterNames        | (count) 2 |
      | status.admissionChecks[fleet].state | Pending   |
    When ClusterQueue "team" on worker "east" is changed:
      | spec.resourceGroups[0].flavors[0].resources[cpu].nominalQuota | 1 |
    Then Job "train" runs 1 pod on worker "east"
    And the Workload of "train" on worker "west" does not exist

  @id.multikueue.race
  Scenario: Jobs that fit on both workers run on one each, and fill both
    Given a queue "team" with 2 cpu on worker "east"
    And a queue "team" with 2 cpu on worker "west"
    When these Jobs are submitted to "team":
      | name |
      | a    |
      | b    |
      | c    |
      | d    |
    Then ClusterQueue "team" has:
      | status.admittedWorkloads | 4 |
    And queue "team" has 2 cpu reserved on worker "east"
    And queue "team" has 2 cpu reserved on worker "west"

  @id.multikueue.outcome
  Scenario Outline: The outcome comes back to the manager, and the worker is cleared: the Job <ends>
    Given a queue "team" with 1 cpu on worker "east"
    And Job "train" is submitted to "team"
    Then Job "train" runs 1 pod on worker "east"
    When 1 pod of "train" <ends> on worker "east"
    Then Job "train" has the condition <condition>=True
    And the Workload of "train" has the condition Finished=True/<reason>
    And queue "team" has 0 cpu reserved
    And Job "train" on worker "east" does not exist
    And the Workload of "train" on worker "east" does not exist

    Examples:
      | ends     | condition | reason    |
      | succeeds | Complete  | Succeeded |
      | fails    | Failed    | Failed    |

  @id.multikueue.progress
  Scenario: The manager's Job shows the progress made on the worker
    Given a queue "team" with 3 cpu on worker "east"
    And these Jobs are submitted to "team":
      | name  | pods | mode    |
      | train | 3    | Indexed |
    When index "1" of "train" succeeds on worker "east"
    Then Job "train" has:
      | status.active           | 2   |
      | status.succeeded        | 1   |
      | status.completedIndexes | "1" |

  @id.multikueue.other-checks-first
  Scenario: Nothing reaches a worker while another check is Pending
    Given an external check "budget"
    And these queues:
      | name    | cpu | checks        |
      | guarded | 1   | fleet, budget |
    And a queue "guarded" with 1 cpu on worker "east"
    When Job "train" is submitted to "guarded"
    Then the Workload of "train" has the condition QuotaReserved=True
    And for 3 seconds, the Workload of "train" on worker "east" does not exist
    And all along, Job "train" on worker "east" does not exist
    When check "budget" of "train" is set to Ready
    Then Job "train" runs 1 pod on worker "east"

  @id.multikueue.restart
  Scenario: A restart of the manager leaves the remote Job alone, and its outcome is not missed
    Given a queue "team" with 2 cpu on worker "east"
    And these Jobs are submitted to "team":
      | name  |
      | short |
      | long  |
    Then Job "short" has:
      | status.active | 1 |
    And Job "long" has:
      | status.active | 1 |
    And Job "long" runs 1 pod on worker "east"
    When the implementation is killed
    And Job "short" succeeds on worker "east"
    And the implementation is started
    Then Job "short" has the condition Complete=True
    And Job "long" is undisturbed on worker "east"
    And Job "long" is undisturbed

  @id.multikueue.incremental-dispatcher @needs.worker-nomination
  Scenario: The incremental dispatcher's first round has room for two workers
    Given the implementation is configured with:
      """
      multiKueue: {dispatcherName: kueue.x-k8s.io/multikueue-dispatcher-incremental}
      """
    And a queue "team" with 0 cpu on worker "east"
    And a queue "team" with 1 cpu on worker "west"
    When Job "train" is submitted to "team"
    Then Job "train" runs 1 pod on worker "west"
    And the Workload of "train" has had:
      | status.nominatedClusterNames | (count) 2 |

  @id.multikueue.step-size @needs.worker-nomination @needs.dispatcher-step-size
  Scenario: The step size limits the first round to the workers that are listed first
    Given the implementation is configured with:
      """
      multiKueue:
        dispatcherName: kueue.x-k8s.io/multikueue-dispatcher-incremental
        incrementalDispatcherConfig: {stepSize: 1}
      """
    And a queue "team" with 0 cpu on worker "east"
    And a queue "team" with 1 cpu on worker "west"
    When Job "train" is submitted to "team"
    Then the Workload of "train" has:
      | status.nominatedClusterNames | [east] |
    And the Workload of "train" on worker "west" does not exist

  @id.multikueue.external-dispatcher @needs.worker-nomination
  Scenario: With an external dispatcher, only the workers that it nominates are asked
    Given the implementation is configured with:
      """
      multiKueue: {dispatcherName: example.com/by-hand}
      """
    And a queue "team" with 1 cpu on worker "east"
    And a queue "team" with 1 cpu on worker "west"
    When Job "train" is submitted to "team"
    Then the Workload of "train" has the condition QuotaReserved=True
    And from now on, the Workload of "train" on worker "east" does not exist
    When the Workload of "train" is changed:
      | status.nominatedClusterNames | [west] |
    Then Job "train" runs 1 pod on worker "west"

  @id.multikueue.foreign-controller
  Scenario: A Job that another controller manages is rejected
    Given a queue "team" with 1 cpu on worker "east"
    When these Jobs are submitted to "team":
      | name  | spec.managedBy    |
      | train | example.com/other |
    Then the Workload of "train" has had:
      | status.admissionChecks[fleet].state   | Rejected             |
      | status.admissionChecks[fleet].message | (contains) managedBy |
    And all along, the Workload of "train" on worker "east" does not exist

  @id.multikueue.no-owner
  Scenario: A Workload that no Job owns is rejected
    When this is created:
      """
      kind: Workload
      metadata: {name: bare}
      spec:
        queueName: team
        podSets:
          - template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
      """
    Then Workload "bare" has had:
      | status.admissionChecks[fleet].state | Rejected |

  @id.multikueue.worker-listed-late
  Scenario: A waiting Workload is offered to a worker that joins the list
    Given MultiKueueConfig "fleet" is changed:
      | spec.clusters | [east] |
    And a queue "team" with 0 cpu on worker "east"
    And a queue "team" with 1 cpu on worker "west"
    When Job "train" is submitted to "team"
    Then for 1 second, the Workload of "train" on worker "east" is pending
    When MultiKueueConfig "fleet" is changed:
      | spec.clusters | [east, west] |
    Then Job "train" runs 1 pod on worker "west"

  @id.multikueue.progress-after-late-start @needs.worker-nomination
  Scenario: The manager's Job shows its pods although they all started before it was unsuspended
    Given a queue "team" with 1 cpu on worker "east"
    And this is created:
      """
      kind: ValidatingAdmissionPolicy
      metadata: {name: keep-suspended}
      spec:
        matchConstraints:
          resourceRules:
            - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs]}
        validations:
          - {expression: "object.metadata.name != 'delayed' || object.spec.suspend", message: stay suspended}
      ---
      kind: ValidatingAdmissionPolicyBinding
      metadata: {name: keep-suspended}
      spec: {policyName: keep-suspended, validationActions: [Deny]}
      """
    Then within 30 seconds, this is refused, naming "stay suspended":
      """
      kind: Job
      metadata: {name: delayed}
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}
      """
    When Job "delayed" is submitted to "team"
    Then for 2 seconds, Job "delayed" on worker "east" has:
      | status.ready | 1 |
    When ValidatingAdmissionPolicyBinding "keep-suspended" is deleted
    Then Job "delayed" has:
      | spec.suspend  | false |
      | status.active | 1     |
