@needs.plain-pods @kubernetes.min.1.27
Feature: Deployments
  A Deployment passes its queue on to its pods, and each is queued as a plain pod.
  Promised by https://kueue.sigs.k8s.io/docs/tasks/run/deployment/

  Background:
    Given the implementation is configured with:
      """
      integrations:
        frameworks: [batch/job, pod, deployment]
      """
    And a queue "team" with 2 cpu
    And this is created:
      """
      kind: Deployment
      metadata: {name: web, labels: {kueue.x-k8s.io/queue-name: team}}
      spec:
        replicas: 3
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
      """
    Then LocalQueue "team" has:
      | status.admittedWorkloads | 2 |
      | status.pendingWorkloads  | 1 |
    And Deployment "web" has:
      | status.readyReplicas | 2 |

  @id.deployments.pod-by-pod
  Scenario: As many replicas run as there is quota for
    Then Deployment "web" has:
      | spec.template.metadata.labels[kueue.x-k8s.io/queue-name]                 | team       |
      | spec.template.metadata.annotations[kueue.x-k8s.io/pod-suspending-parent] | deployment |
    And every pod of "web" has:
      | metadata.labels[kueue.x-k8s.io/managed] | true     |
      | metadata.finalizers                     | (absent) |
    And for 1 second, some pod of "web" has:
      | spec.schedulingGates[kueue.x-k8s.io/admission] | (present) |
    And changing Deployment "web" is refused, naming "immutable":
      | metadata.labels[kueue.x-k8s.io/queue-name] | other |

  @id.deployments.scaling
  Scenario: Scaling in frees quota, and scaling out takes it again
    When Deployment "web" is changed:
      | spec.replicas | 1 |
    Then LocalQueue "team" has:
      | status.admittedWorkloads | 1               |
      | status.pendingWorkloads  | 0 (or) (absent) |
    And Deployment "web" has:
      | status.readyReplicas | 1 |
    When Deployment "web" is changed:
      | spec.replicas | 2 |
    Then Deployment "web" has:
      | status.readyReplicas | 2 |
    And queue "team" has 2 cpu reserved
