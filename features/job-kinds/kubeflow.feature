Feature: The jobs of Kubeflow's training operator, and MPIJobs
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/kubeflow/

  Background:
    Given a queue "team" with 20 cpu

  @id.kubeflow.all-roles @needs.tfjob
  Scenario: Each role of a TFJob is a pod set, of one pod unless it says otherwise
    When this is created:
      """
      kind: TFJob
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        tfReplicaSpecs:
          Chief: {template: {spec: {restartPolicy: Never, containers: [{name: tensorflow, image: none, resources: {requests: {cpu: 1}}}]}}}
          PS: {replicas: 2, template: {spec: {restartPolicy: Never, containers: [{name: tensorflow, image: none, resources: {requests: {cpu: 2}}}]}}}
          Worker: {replicas: 3, template: {spec: {restartPolicy: Never, containers: [{name: tensorflow, image: none, resources: {requests: {cpu: 3}}}]}}}
          Evaluator: {replicas: 1, template: {spec: {restartPolicy: Never, containers: [{name: tensorflow, image: none, resources: {requests: {cpu: 4}}}]}}}
      """
    Then the job "train" runs 7 pods
    And queue "team" has 18 cpu reserved

  @id.kubeflow.index-label @needs.pytorchjob @needs.job-kind-details
  Scenario: A pod set has its role's name, and names the label that numbers its pods
    When these jobs of the kind "PyTorchJob" are submitted to "team":
      | name  | pods |
      | train | 3    |
    Then the Workload of "train" has:
      | spec.podSets[master].count                         | 1                                   |
      | spec.podSets[worker].count                         | 2                                   |
      | spec.podSets[worker].topologyRequest.podIndexLabel | training.kubeflow.org/replica-index |

  @id.kubeflow.scheduling-policy @needs.mpijob @needs.job-kind-details
  Scenario: The class of the scheduling policy goes before that of a role
    Given these priority classes:
      | name | value | kind          |
      | low  | 10    | PriorityClass |
      | high | 100   | PriorityClass |
    When these jobs of the kind "MPIJob" are submitted to "team":
      | name  | spec.runPolicy.schedulingPolicy.priorityClass | spec.mpiReplicaSpecs.Launcher.template.spec.priorityClassName |
      | train | high                                          | low                                                           |
    Then the Workload of "train" has:
      | spec.priority | 100 |

  @id.kubeflow.launcher-as-worker @needs.mpijob @needs.job-kind-details
  Scenario: Workers are numbered from 1 if the launcher works too
    When these jobs of the kind "MPIJob" are submitted to "team":
      | name  | spec.runLauncherAsWorker |
      | train | true                     |
    Then MPIJob "train" has:
      | spec.mpiReplicaSpecs.Worker.template.metadata.annotations[kueue.x-k8s.io/pod-index-offset] | "1" |

  @id.kubeflow.fraction @needs.xgboostjob @needs.job-kind-details
  Scenario: A request may be a fraction without quotes, as in a Job
    When this is created:
      """
      kind: XGBoostJob
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        xgbReplicaSpecs:
          Master: {replicas: 1, template: {spec: {restartPolicy: Never, containers: [{name: xgboost, image: none, resources: {requests: {cpu: 0.5}}}]}}}
      """
    Then queue "team" has 500m cpu reserved

  @id.kubeflow.flavor-left-for-workers @needs.pytorchjob @needs.job-kind-details
  Scenario: A role goes on to the second flavor if a later role needs the first
    Given these flavors:
      | name  | node labels |
      | large | pool=large  |
      | small | pool=small  |
    And these queues:
      | name  | flavor | cpu |
      | mixed | large  | 2   |
      | mixed | small  | 1   |
    When these jobs of the kind "PyTorchJob" are submitted to "mixed":
      | name  | pods |
      | train | 3    |
    Then the job "train" runs 3 pods
    And ClusterQueue "mixed" has:
      | status.flavorsUsage[large].resources[cpu].total | 2 |
      | status.flavorsUsage[small].resources[cpu].total | 1 |
