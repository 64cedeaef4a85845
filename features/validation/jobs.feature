@core
Feature: Validating Jobs
  Promised by https://kueue.sigs.k8s.io/docs/reference/kueue.v1beta2/

  Background:
    Given a queue "team" with 4 cpu

  @id.validation.job.queue-name
  Scenario: A queue name is a DNS subdomain
    Then these Jobs are refused, naming "queue-name":
      | name       | queue  |
      | capital    | Team   |
      | underscore | team_a |
    And these Jobs would be accepted:
      | name   | queue      |
      | dotted | team-a.gpu |

  @id.validation.job.time-limit
  Scenario: A limit on execution time is a positive whole number
    Then these Jobs are refused in "team", naming "max-exec-time-seconds":
      | name     | metadata.labels[kueue.x-k8s.io/max-exec-time-seconds] |
      | zero     | 0                                                     |
      | fraction | 1.5                                                   |
      | unit     | 10m                                                   |
    And these Jobs would be accepted in "team":
      | name | metadata.labels[kueue.x-k8s.io/max-exec-time-seconds] |
      | one  | 1                                                     |

  @id.validation.job.running
  Scenario Outline: Some labels of a running Job cannot change
    Given these priority classes:
      | name | value |
      | high | 100   |
    And these Jobs run in "team":
      | name  | priority class | metadata.labels[kueue.x-k8s.io/max-exec-time-seconds] |
      | train | <class>        | 3600                                                  |
    Then changing Job "train" is refused, naming "<label>":
      | metadata.labels[kueue.x-k8s.io/<label>] | <value> |

    Examples:
      | case                   | class | label                 | value    |
      | queue changed          |       | queue-name            | other    |
      | queue removed          |       | queue-name            | (absent) |
      | time limit changed     |       | max-exec-time-seconds | 7200     |
      | priority class added   |       | priority-class        | high     |
      | priority class removed | high  | priority-class        | (absent) |

  @id.validation.job.waiting-time-limit
  Scenario: The time limit of a waiting Job can change
    When these Jobs are submitted to "team":
      | name  | cpu | metadata.labels[kueue.x-k8s.io/max-exec-time-seconds] |
      | train | 5   | 60                                                    |
    Then the Workload of "train" has:
      | spec.maximumExecutionTimeSeconds | 60 |
    When Job "train" is changed:
      | metadata.labels[kueue.x-k8s.io/max-exec-time-seconds] | 120 |
    Then the Workload of "train" has:
      | spec.maximumExecutionTimeSeconds | 120 |
