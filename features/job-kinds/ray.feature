Feature: RayClusters, RayJobs and RayServices
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/rayclusters/

  Background:
    Given a queue "team" with 20 cpu and 20Gi memory

  @id.ray.groups @needs.raycluster
  Scenario: The head and each worker group are pod sets, and each host of a replica counts
    When this is created:
      """
      kind: RayCluster
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        headGroupSpec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}}
        workerGroupSpecs:
          - {groupName: small, replicas: 2, template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}}
          - {groupName: hosts, replicas: 2, numOfHosts: 2, template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 2}}}]}}}
      """
    Then the job "train" runs 7 pods
    And queue "team" has 11 cpu reserved
    And the Workload of "train" has:
      | spec.podSets | (count) 3 |

  @id.ray.autoscaling @needs.raycluster
  Scenario: A queued cluster cannot scale by itself
    Then this is refused, naming "enableInTreeAutoscaling":
      """
      kind: RayCluster
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        enableInTreeAutoscaling: true
        headGroupSpec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}}
      """

  @id.ray.group-called-head @needs.raycluster @needs.job-kind-details
  Scenario: No worker group can have the name of the head's pod set
    Then this is refused, naming "groupName":
      """
      kind: RayCluster
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        headGroupSpec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}}
        workerGroupSpecs: [{groupName: head, replicas: 1, template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}}]
      """

  @id.ray.fault-tolerance @needs.raycluster @needs.job-kind-details
  Scenario: A fault-tolerant head is charged at least for the Job that cleans up after it
    When these jobs of the kind "RayCluster" are submitted to "team":
      | name  | cpu  | metadata.annotations[ray.io/ft-enabled] |
      | train | 100m | "true"                                  |
    Then queue "team" has 300m cpu and 256Mi memory reserved

  @id.ray.shutdown @needs.rayjob
  Scenario: A queued RayJob must delete its cluster when it ends
    Then this is refused, naming "shutdownAfterJobFinishes":
      """
      kind: RayJob
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        entrypoint: none
        rayClusterSpec:
          headGroupSpec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}}
      """

  @id.ray.submitter @needs.rayjob @needs.job-kind-details
  Scenario Outline: The submitter of a RayJob is charged
    When these jobs of the kind "RayJob" are submitted to "team":
      | name  | spec.submissionMode |
      | train | <mode>              |
    Then the job "train" runs <pods> pods
    And queue "team" has 2500m cpu and 200Mi memory reserved

    Examples:
      | mode        | pods |
      | K8sJobMode  | 3    |
      | SidecarMode | 2    |

  @id.ray.existing-cluster @needs.rayjob @needs.job-kind-details
  Scenario: A RayJob on a cluster that runs already gets no Workload
    When this is created:
      """
      kind: RayJob
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec: {entrypoint: none, clusterSelector: {ray.io/cluster: shared}}
      """
    Then the Workload of "train" does not exist

  @id.ray.invalid @needs.rayjob @needs.job-kind-details
  Scenario: A RayJob that its operator finds invalid holds no quota
    When these jobs of the kind "RayJob" are submitted to "team":
      | name  |
      | train |
    Then the job "train" runs 2 pods
    When RayJob "train" is changed:
      | status.jobDeploymentStatus | ValidationFailed |
    Then the Workload of "train" has the condition QuotaReserved=False/OnHold
    And queue "team" has 0 cpu reserved
