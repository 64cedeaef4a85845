Feature: Which kinds are queued
  Promised by https://kueue.sigs.k8s.io/docs/reference/kueue-config.v1beta2/

  @id.frameworks.not-listed @needs.jobset
  Scenario: A kind that is not among the frameworks is left alone, though it names a queue
    Given the implementation is configured with:
      """
      integrations: {frameworks: [batch/job]}
      """
    And a queue "team" with 0 cpu
    When this is created:
      """
      kind: JobSet
      metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        replicatedJobs: [{name: workers, replicas: 0, template: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}}}}]
      """
    Then for 1 second, JobSet "train" has:
      | spec.suspend | false (or) (absent) |
    And all along, the Workload of "train" does not exist

  @id.frameworks.late-crd @needs.jobset
  Scenario: A CRD that is installed after the start is picked up
    Given a queue "team" with 2 cpu
    When the implementation is restarted before the JobSet CRD is installed
    And these jobs of the kind "JobSet" are submitted to "team":
      | name  |
      | train |
    Then the job "train" runs 2 pods

  @id.frameworks.external @needs.external-frameworks @needs.jobset
  Scenario: The child of an external framework's job runs on that job's Workload
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job]
        externalFrameworks: [JobSet.v1alpha2.jobset.x-k8s.io]
      """
    And a queue "team" with 1 cpu
    When this is created:
      """
      kind: JobSet
      metadata: {name: parent, labels: {kueue.x-k8s.io/queue-name: team}}
      spec: {suspend: true}
      """
    And this is created:
      """
      kind: Workload
      metadata:
        name: outer
        ownerReferences:
          - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: parent, uid: $(uid of JobSet "parent"), controller: true}
      spec:
        queueName: team
        podSets: [{name: main, count: 1, template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}}]
      """
    Then Workload "outer" has the condition Admitted=True
    When JobSet "parent" is changed:
      | spec.suspend | false |
    And this is created:
      """
      kind: Job
      metadata:
        name: child
        labels: {kueue.x-k8s.io/queue-name: team}
        ownerReferences:
          - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: parent, uid: $(uid of JobSet "parent"), controller: true}
      spec:
        template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}
      """
    Then the pod of "child" has:
      | status.phase | Running |
    And the Workload of "child" does not exist
    And queue "team" has 1 cpu reserved

  @id.frameworks.external-waiting @needs.external-frameworks @needs.jobset @provisional
  Scenario: That child does not run while that Workload waits
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job]
        externalFrameworks: [JobSet.v1alpha2.jobset.x-k8s.io]
      """
    And a queue "team" with 0 cpu
    When this is created:
      """
      kind: JobSet
      metadata: {name: parent, labels: {kueue.x-k8s.io/queue-name: team}}
      spec: {suspend: true}
      """
    And this is created:
      """
      kind: Workload
      metadata:
        name: outer
        ownerReferences:
          - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: parent, uid: $(uid of JobSet "parent"), controller: true}
      spec:
        queueName: team
        podSets: [{name: main, count: 1, template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}}]
      """
    Then Workload "outer" is pending
    When this is created:
      """
      kind: Job
      metadata:
        name: child
        labels: {kueue.x-k8s.io/queue-name: team}
        ownerReferences:
          - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: parent, uid: $(uid of JobSet "parent"), controller: true}
      spec:
        template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}
      """
    Then Job "child" has:
      | spec.suspend | true |
    And the Workload of "child" does not exist

  @id.frameworks.external-dispatched @needs.external-frameworks @needs.jobset @needs.multikueue @kubernetes.min.1.32
  Scenario: MultiKueue copies a job of an external framework to a worker, and its status back
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job]
        externalFrameworks: [JobSet.v1alpha2.jobset.x-k8s.io]
      multiKueue:
        externalFrameworks: [{name: JobSet.v1alpha2.jobset.x-k8s.io}]
      """
    And the worker "east"
    And a MultiKueue check "fleet" over "east"
    And these queues:
      | name | cpu | checks |
      | team | 1   | fleet  |
    And a queue "team" with 1 cpu on worker "east"
    When this is created:
      """
      kind: JobSet
      metadata: {name: parent}
      spec:
        suspend: true
        managedBy: kueue.x-k8s.io/multikueue
        replicatedJobs: [{name: main, replicas: 1, template: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}}}}]
      """
    And this is created:
      """
      kind: Workload
      metadata:
        name: outer
        ownerReferences:
          - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: parent, uid: $(uid of JobSet "parent"), controller: true}
      spec:
        queueName: team
        podSets: [{name: main, count: 1, template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]}}}]
      """
    Then JobSet "parent" on worker "east" has:
      | metadata.labels[kueue.x-k8s.io/multikueue-origin] | multikueue |
      | spec.managedBy                                    | (absent)   |
    And Workload "outer" has the condition Admitted=True
    And JobSet "parent" has:
      | status.replicatedJobsStatus[0].name | main |
    When JobSet "parent" is deleted
    Then JobSet "parent" on worker "east" does not exist
