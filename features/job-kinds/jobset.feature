@needs.jobset
Feature: JobSets
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/jobsets/

  Background:
    Given a queue "team" with 10 cpu

  @id.jobset.pod-sets
  Scenario: A pod set has the pods that all Jobs of its entry run at once
    When this is created:
      """
      kind: JobSet
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        replicatedJobs:
          - name: driver
            replicas: 1
            template: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 2}}}]}}}}
          - name: workers
            replicas: 3
            template:
              spec:
                parallelism: 4
                completions: 2
                template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}
      """
    Then the job "train" runs 7 pods
    And queue "team" has 8 cpu reserved
    And the Workload of "train" has:
      | spec.podSets[driver].count  | 1 |
      | spec.podSets[workers].count | 6 |

  @id.jobset.index-labels @needs.job-kind-details
  Scenario: A pod set names the labels that number its Jobs and pods
    When these jobs of the kind "JobSet" are submitted to "team":
      | name  | spec.replicatedJobs[workers].replicas |
      | train | 2                                     |
    Then the Workload of "train" has:
      | spec.podSets[workers].topologyRequest.podIndexLabel      | batch.kubernetes.io/job-completion-index |
      | spec.podSets[workers].topologyRequest.subGroupIndexLabel | jobset.sigs.k8s.io/job-index             |
      | spec.podSets[workers].topologyRequest.subGroupCount      | 2                                        |

  @id.jobset.reclaim @needs.job-kind-details
  Scenario: A Job that has succeeded frees the quota of its pods
    When these jobs of the kind "JobSet" are submitted to "team":
      | name  | pods |
      | train | 3    |
    Then the job "train" runs 3 pods
    When the role "workers" of "train" succeeds
    Then queue "team" has 1 cpu reserved
    And the job "train" runs 1 pod

  @id.jobset.priority
  Scenario: The first role with a priority class gives the priority
    Given these priority classes:
      | name | value | kind          |
      | high | 100   | PriorityClass |
    When these jobs of the kind "JobSet" are submitted to "team":
      | name  | spec.replicatedJobs[workers].template.spec.template.spec.priorityClassName |
      | train | high                                                                       |
    Then the Workload of "train" has:
      | spec.priority | 100 |

  @id.jobset.resized
  Scenario: A waiting JobSet that shrinks is admitted at its new size
    When these jobs of the kind "JobSet" are submitted to "team":
      | name  | spec.replicatedJobs[workers].replicas |
      | train | 10                                    |
    Then the job "train" waits
    When JobSet "train" is changed:
      | spec.replicatedJobs[workers].replicas | 2 |
    Then the job "train" runs 3 pods
    And queue "team" has 3 cpu reserved

  @id.jobset.no-queue
  Scenario: A JobSet that names no queue is left alone
    When these jobs of the kind "JobSet" are submitted:
      | name  |
      | train |
    Then the job "train" runs 2 pods
    And all along, the Workload of "train" does not exist
