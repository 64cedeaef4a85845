@needs.plain-pods @kubernetes.min.1.27
Feature: Deleting an object after its owner
  The webhooks look up an object's owners, which may be gone by the time its last finalizer is removed.
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/976-plain-pods

  @id.deployments.owner-gone
  Scenario: A Deployment whose owner is gone can finish being deleted
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job, pod, deployment]
      """
    And these Jobs are submitted:
      | name   | spec.suspend |
      | parent | true         |
    Then the Workload of "parent" does not exist
    # The UID is not the Job's, so the garbage collector deletes the Deployment at once.
    When this is created:
      """
      kind: Deployment
      metadata:
        name: web
        finalizers: [example.com/keep]
        ownerReferences:
          - {apiVersion: batch/v1, kind: Job, name: parent, uid: 00000000-0000-4000-8000-000000000001, controller: true}
      spec:
        replicas: 0
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: main, image: none}]
      """
    Then Deployment "web" has:
      | metadata.deletionTimestamp | (present) |
    When Job "parent" is deleted
    Then Job "parent" does not exist
    When Deployment "web" is changed:
      | metadata.finalizers | (absent) |
    Then Deployment "web" does not exist
