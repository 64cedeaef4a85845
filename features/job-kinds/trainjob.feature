@needs.trainjob
Feature: TrainJobs
  A TrainJob's pod sets come from its runtime.
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/trainjobs/

  Background:
    Given a queue "team" with 10 cpu

  @id.trainjob.resources-per-node
  Scenario: The TrainJob sets the number and the size of the trainer's pods
    When these jobs of the kind "TrainJob" are submitted to "team":
      | name  | spec.trainer.numNodes | spec.trainer.resourcesPerNode |
      | train | 3                     | {requests: {cpu: "2"}}        |
    Then the job "train" runs 4 pods
    And queue "team" has 7 cpu reserved

  @id.trainjob.cluster-runtime
  Scenario: A TrainJob that sets nothing has the size of its ClusterTrainingRuntime
    When this is created:
      """
      kind: ClusterTrainingRuntime
      metadata: {name: shared}
      spec:
        mlPolicy: {numNodes: 3}
        template:
          spec:
            replicatedJobs:
              - name: node
                replicas: 1
                template:
                  metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
                  spec:
                    template: {spec: {restartPolicy: Never, containers: [{name: node, image: none, resources: {requests: {cpu: 2}}}]}}
      ---
      kind: TrainJob
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        runtimeRef: {apiGroup: trainer.kubeflow.org, kind: ClusterTrainingRuntime, name: shared}
      """
    Then the job "train" runs 3 pods
    And queue "team" has 6 cpu reserved

  @id.trainjob.missing-runtime @needs.job-kind-details
  Scenario: A TrainJob without its runtime is refused
    Then this is refused, naming "not found":
      """
      kind: TrainJob
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        runtimeRef: {apiGroup: trainer.kubeflow.org, kind: TrainingRuntime, name: missing}
      """
