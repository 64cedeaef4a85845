@needs.appwrapper
Feature: AppWrappers
  The objects in an AppWrapper run on its Workload.
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/appwrappers/

  @id.appwrapper.jobset @needs.jobset
  Scenario: A wrapped JobSet and its Jobs are charged once
    Given a queue "team" with 10 cpu
    When this is created:
      """
      kind: AppWrapper
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        components:
          - template:
              apiVersion: jobset.x-k8s.io/v1alpha2
              kind: JobSet
              metadata: {name: inner}
              spec:
                replicatedJobs:
                  - name: workers
                    replicas: 2
                    template: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}}}
      """
    Then the job "train" runs 2 pods
    And the Workload of "inner" does not exist
    And queue "team" has 2 cpu reserved

  @id.appwrapper.deployment @needs.plain-pods @needs.default-local-queue @kubernetes.min.1.27
  Scenario: The pods of a wrapped Deployment are not queued as plain pods
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job, pod, deployment, workload.codeflare.dev/appwrapper]
      """
    And a queue "default" with 10 cpu
    When this is created:
      """
      kind: AppWrapper
      metadata: {name: serve}
      spec:
        components:
          - podSets: [{path: template.spec.template, replicas: 2}]
            template:
              apiVersion: apps/v1
              kind: Deployment
              metadata: {name: inner}
              spec:
                replicas: 2
                selector: {matchLabels: {app: inner}}
                template:
                  metadata: {labels: {app: inner}}
                  spec: {containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}
      """
    Then the job "serve" runs 2 pods
    And the Workload of "inner" does not exist
    And queue "default" has 2 cpu reserved

  @id.appwrapper.pod-level-resources @needs.pod-level-resources @kubernetes.min.1.34 @provisional
  Scenario: A wrapped pod's own requests are charged
    Given a queue "team" with 10 cpu
    When this is created:
      """
      kind: AppWrapper
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        components:
          - template:
              apiVersion: batch/v1
              kind: Job
              metadata: {name: inner}
              spec:
                template: {spec: {restartPolicy: Never, resources: {requests: {cpu: 4}}, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}
      """
    Then queue "team" has 4 cpu reserved

  @id.appwrapper.sidecar @kubernetes.min.1.29 @provisional
  Scenario: A wrapped pod's sidecar is charged beside its containers
    Given a queue "team" with 10 cpu
    When this is created:
      """
      kind: AppWrapper
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        components:
          - template:
              apiVersion: batch/v1
              kind: Job
              metadata: {name: inner}
              spec:
                template:
                  spec:
                    restartPolicy: Never
                    initContainers: [{name: proxy, image: none, restartPolicy: Always, resources: {requests: {cpu: 1}}}]
                    containers: [{name: main, image: none, resources: {requests: {cpu: 2}}}]
      """
    Then queue "team" has 3 cpu reserved

  @id.appwrapper.empty-fields
  Scenario: A field that a chart has left empty counts as absent
    Given a queue "team" with 10 cpu
    When this is created:
      """
      kind: AppWrapper
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        components:
          - template:
              apiVersion: batch/v1
              kind: Job
              metadata: {name: inner}
              spec:
                template:
                  spec:
                    restartPolicy: Never
                    nodeSelector:
                    tolerations:
                    containers: [{name: main, image: none, resources: {requests: {cpu: 2}, limits: null}}]
      """
    Then the job "train" runs 1 pod
    And queue "team" has 2 cpu reserved

  @id.appwrapper.overhead @provisional
  Scenario: A wrapped pod is charged the overhead of its RuntimeClass
    Given a queue "team" with 10 cpu
    And this is created:
      """
      kind: RuntimeClass
      metadata: {name: sandbox}
      handler: sandbox
      overhead: {podFixed: {cpu: 1}}
      """
    When this is created:
      """
      kind: AppWrapper
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        components:
          - template:
              apiVersion: batch/v1
              kind: Job
              metadata: {name: inner}
              spec:
                template: {spec: {restartPolicy: Never, runtimeClassName: sandbox, containers: [{name: main, image: none, resources: {requests: {cpu: 2}}}]}}
      """
    Then queue "team" has 3 cpu reserved
