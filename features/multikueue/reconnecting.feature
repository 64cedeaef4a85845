@needs.multikueue @kubernetes.min.1.32 @worker-loss
Feature: Connecting to a worker again
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/693-multikueue

  Background:
    Given the implementation is configured with:
      """
      multiKueue: {workerLostTimeout: 3s}
      """
    And the workers "east, west"
    And a MultiKueue check "fleet" over "east, west"
    And these queues:
      | name | cpu | checks |
      | team | 1   | fleet  |

  @id.multikueue.loss.bad-credentials
  Scenario: A worker that refuses its new kubeconfig is lost, and its Workload is evicted
    Given a queue "team" with 1 cpu on worker "east"
    And Job "train" is submitted to "team"
    Then Job "train" has:
      | status.active | 1 |
    When the kubeconfig of worker "east" gets this user:
      """
      token: not-the-token
      """
    Then MultiKueueCluster "east" has the condition Active=False/ClientConnectionFailed
    And the Workload of "train" has had the condition Evicted=True/AdmissionCheck
