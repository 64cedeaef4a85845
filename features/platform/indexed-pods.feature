@platform
Feature: How a pod learns its index
  Promised by https://kubernetes.io/docs/concepts/workloads/controllers/job/

  @id.platform.index-annotation
  Scenario: Each pod has its index in an annotation, its name and its host name
    When these Jobs run:
      | name  | mode    | pods |
      | train | Indexed | 3    |
    Then Job "train" runs the indexes "0, 1, 2"
    And pod 2 of "train" has:
      | metadata.annotations[batch.kubernetes.io/job-completion-index] | 2                    |
      | metadata.name                                                  | (matches) train-2-.+ |
      | spec.hostname                                                  | train-2              |

  @id.platform.index-label @kubernetes.min.1.28
  Scenario: From 1.28 the index is a label too, and the variable reads that
    When these Jobs run:
      | name  | mode    | pods |
      | train | Indexed | 2    |
    Then pod 1 of "train" has:
      | metadata.labels[batch.kubernetes.io/job-completion-index]                    | 1                                                           |
      | spec.containers[main].env[JOB_COMPLETION_INDEX].valueFrom.fieldRef.fieldPath | metadata.labels['batch.kubernetes.io/job-completion-index'] |

  @id.platform.no-index-label @kubernetes.max.1.27
  Scenario: Up to 1.27 there is no such label, and the variable reads the annotation
    When these Jobs run:
      | name  | mode    | pods |
      | train | Indexed | 2    |
    Then pod 1 of "train" has:
      | metadata.labels[batch.kubernetes.io/job-completion-index]                    | (absent)                                                         |
      | spec.containers[main].env[JOB_COMPLETION_INDEX].valueFrom.fieldRef.fieldPath | metadata.annotations['batch.kubernetes.io/job-completion-index'] |

  @id.platform.index-variable
  Scenario: Every container gets JOB_COMPLETION_INDEX, unless it defines that name itself
    When this is created:
      """
      kind: Job
      metadata: {name: train}
      spec:
        completionMode: Indexed
        completions: 1
        template:
          spec:
            restartPolicy: Never
            initContainers:
              - {name: prepare, image: none}
            containers:
              - {name: plain, image: none}
              - name: own
                image: none
                env: [{name: JOB_COMPLETION_INDEX, value: mine}]
              - name: ranked
                image: none
                env:
                  - name: RANK
                    valueFrom: {fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
      """
    Then pod 0 of "train" has:
      | spec.initContainers[prepare].env[JOB_COMPLETION_INDEX].valueFrom | (contains) job-completion-index             |
      | spec.containers[plain].env[JOB_COMPLETION_INDEX].valueFrom       | (contains) job-completion-index             |
      | spec.containers[ranked].env[JOB_COMPLETION_INDEX].valueFrom      | (contains) job-completion-index             |
      | spec.containers[own].env                                         | [{name: JOB_COMPLETION_INDEX, value: mine}] |
