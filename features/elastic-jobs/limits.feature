@needs.elastic-jobs @kubernetes.min.1.28
Feature: Which jobs can be elastic, and what a slice must keep
  Promised by https://kueue.sigs.k8s.io/docs/concepts/elastic_workload/

  @id.elastic.same-flavor
  Scenario: A Job does not grow into another flavor
    Given these flavors:
      | name  |
      | small |
      | large |
    And these queues:
      | name | flavor | cpu |
      | team | small  | 2   |
      | team | large  | 10  |
    And these Jobs run in "team":
      | name  | pods | completions | elastic |
      | train | 2    | 20          | yes     |
    When Job "train" is changed:
      | spec.parallelism | 3 |
    Then the Workload of "train" is pending
    And Job "train" runs at most 2 pods
    And Job "train" is undisturbed

  @id.elastic.finishes
  Scenario: An elastic Job ends as any other
    Given a queue "team" with 2 cpu
    And these Jobs run in "team":
      | name  | pods | completions | elastic |
      | train | 1    | 2           | yes     |
    When Job "train" is changed:
      | spec.parallelism | 2 |
    Then Job "train" runs 2 pods
    When Job "train" succeeds
    Then the Workload of "train" has the condition Finished=True/Succeeded
    And queue "team" has 0 cpu reserved

  @id.elastic.checks @needs.admission-checks
  Scenario: A larger slice waits for its own admission checks
    Given an external check "budget"
    And these queues:
      | name | cpu | checks |
      | team | 3   | budget |
    And these Jobs are submitted to "team":
      | name  | pods | completions | elastic |
      | train | 2    | 20          | yes     |
    And check "budget" of "train" is set to Ready
    Then Job "train" runs 2 pods
    When Job "train" is changed:
      | spec.parallelism | 3 |
    Then the Workload of "train" has:
      | spec.podSets[0].count                   | 3    |
      | status.conditions[QuotaReserved].status | True |
    And Job "train" runs at most 2 pods
    When check "budget" of "train" is set to Ready
    Then Job "train" runs 3 pods
    And queue "team" has 3 cpu reserved

  @id.elastic.with-partial-admission @needs.partial-admission
  Scenario: An elastic Job cannot also be admitted in part
    Given a queue "team" with 2 cpu
    Then these Jobs are refused in "team", naming "elastic":
      | name  | pods | min pods | elastic |
      | train | 3    | 1        | yes     |

  @id.elastic.immutable
  Scenario Outline: The annotation cannot be added or removed later
    Given a queue "team" with 0 cpu
    And these Jobs are submitted to "team":
      | name  | elastic   |
      | train | <elastic> |
    Then changing Job "train" is refused, naming "elastic-job":
      | metadata.annotations[kueue.x-k8s.io/elastic-job] | <value> |

    Examples:
      | elastic | value    |
      | no      | "true"   |
      | yes     | (absent) |

  @id.elastic.other-kind @needs.jobset
  Scenario: A JobSet cannot be elastic
    Given a queue "team" with 2 cpu
    Then this is refused, naming "elastic":
      """
      kind: JobSet
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}, annotations: {kueue.x-k8s.io/elastic-job: "true"}}
      spec:
        replicatedJobs:
          - {name: main, replicas: 1, template: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}}}
      """

  @id.elastic.ray-cluster @needs.raycluster
  Scenario: A RayCluster grows as far as its quota goes, and shrinks
    Given a queue "team" with 4 cpu
    And these jobs of the kind "RayCluster" are submitted to "team":
      | name  | elastic |
      | train | yes     |
    Then the job "train" runs 2 pods
    When RayCluster "train" is changed:
      | spec.workerGroupSpecs[0].replicas | 3 |
    Then the job "train" runs 4 pods
    And the job "train" is undisturbed
    When RayCluster "train" is changed:
      | spec.workerGroupSpecs[0].replicas | 4 |
    Then the Workload of "train" is pending
    And for 1 second, the job "train" runs 4 pods
    When RayCluster "train" is changed:
      | spec.workerGroupSpecs[0].replicas | 1 |
    Then the job "train" runs 2 pods
    And queue "team" has 2 cpu reserved

  @id.elastic.ray-autoscaler @needs.raycluster
  Scenario: An elastic RayCluster may have an autoscaler, which is charged
    Given a queue "team" with 4 cpu and 1Gi memory
    When these jobs of the kind "RayCluster" are submitted to "team":
      | name  | elastic | spec.enableInTreeAutoscaling |
      | train | yes     | true                         |
    Then queue "team" has 2500m cpu and 512Mi memory reserved

  @id.elastic.ray-job @needs.rayjob @needs.raycluster @needs.job-kind-details
  Scenario: An autoscaling RayJob follows the size of its cluster
    Given a queue "team" with 4 cpu and 1Gi memory
    And these jobs of the kind "RayJob" are submitted to "team":
      | name  | elastic | spec.rayClusterSpec.enableInTreeAutoscaling |
      | train | yes     | true                                        |
    Then the job "train" runs 2 pods
    When the RayCluster of "train" is changed:
      | spec.workerGroupSpecs[0].replicas | 2 |
    Then the job "train" runs 3 pods
    And queue "team" has 3500m cpu and 512Mi memory reserved

  @id.elastic.blocked-admission @needs.pods-ready
  Scenario: A Job's own gated pods do not keep its larger slice from being admitted
    Given the implementation is configured with:
      """
      waitForPodsReady: {timeout: 10m, blockAdmission: true}
      """
    And a queue "team" with 3 cpu
    And these Jobs run in "team":
      | name  | pods | completions | elastic |
      | train | 1    | 20          | yes     |
    Then the Workload of "train" has the condition PodsReady=True
    When Job "train" is changed:
      | spec.parallelism | 3 |
    Then Job "train" runs 3 pods
    And the Workload of "train" has the condition PodsReady=True

  @id.elastic.child-of-waiting @provisional
  Scenario: The child of an elastic Job that waits is suspended
    Given a queue "team" with 0 cpu
    And these Jobs are submitted to "team":
      | name   | elastic |
      | parent | yes     |
    Then the Workload of "parent" is pending
    When these Jobs are submitted to "team":
      | name  | owner  |
      | child | parent |
    Then Job "child" has:
      | spec.suspend | true |
