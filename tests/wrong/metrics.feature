Feature: Wrong expectations of metrics and of rest

  @id.wrong.metrics
  Scenario: A running Job is not counted
    Given a queue "team" with 1 cpu
    When Job "train" is submitted to "team"
    Then the metrics show:
      | kueue_admitted_active_workloads{cluster_queue=team} | 1 |
    And within 1 second, the metrics show:
      | kueue_admitted_active_workloads{cluster_queue=team} | 0 |

  @id.wrong.metrics-refused
  Scenario: An account that may read the metrics is said to be refused
    Given ClusterRole "system:public-info-viewer" is changed:
      | rules[0].nonResourceURLs | [/metrics, /healthz, /livez, /readyz, /version] |
    And a queue "team" with 1 cpu
    When Job "train" is submitted to "team"
    Then Job "train" runs 1 pod
    And the metrics are refused without the right to read them

  @id.wrong.writes-stop
  Scenario: A Job that is evicted again and again is said to rest
    Given the implementation is configured with:
      """
      waitForPodsReady:
        timeout: 1s
        requeuingStrategy: {backoffBaseSeconds: 1, backoffMaxSeconds: 1}
      """
    And a queue "team" with 1 cpu
    When these Jobs are submitted to "team":
      | name  | ready | backoff limit |
      | train | no    | 100           |
    Then within 1 second, the writes stop

  @id.wrong.old-tls
  Scenario: TLS 1.2 is said to be refused by default
    Then within 1 second, a client that has only TLS 1.2 does not get the metrics
