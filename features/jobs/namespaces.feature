@needs.managed-namespaces
Feature: Managing Jobs in some namespaces only
  Promised by https://kueue.sigs.k8s.io/docs/concepts/cluster_queue/#namespace-selector

  Background:
    Given the implementation is configured with:
      """
      manageJobsWithoutQueueName: true
      managedJobsNamespaceSelector:
        matchExpressions:
          - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kueue-system]}
          - {key: exempt, operator: DoesNotExist}
      """

  @id.managed.selected-namespace
  Scenario: A Job in a selected namespace is held
    When these Jobs are submitted:
      | name  |
      | train |
    Then Job "train" waits

  @id.managed.exempt-namespace
  Scenario Outline: A Job in any other namespace is left alone
    Given the namespace has the labels "exempt=yes"
    And a queue "team" with 1 cpu
    When these Jobs are submitted:
      | name  | queue   | cpu |
      | train | <queue> | 2   |
    Then the pod of "train" has:
      | status.phase | Running |
    And all along, the Workload of "train" does not exist

    Examples:
      | case            | queue |
      | without a queue |       |

    @provisional
    Examples:
      | case         | queue |
      | with a queue | team  |

  @needs.default-local-queue @id.managed.exempt-from-default-queue
  Scenario: A LocalQueue called default takes no Job in any other namespace
    Given the namespace has the labels "exempt=yes"
    And a queue "default" with 1 cpu
    When these Jobs are submitted:
      | name  | cpu |
      | train | 2   |
    Then Job "train" has:
      | metadata.labels[kueue.x-k8s.io/queue-name] | (absent) |
      | spec.suspend                               | false    |
    And Job "train" runs 1 pod
