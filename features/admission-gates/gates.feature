@needs.admission-gates
Feature: Jobs that other controllers hold back
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/6915-scheduling-gated-by-annotation

  Background:
    Given these queues:
      | name | cpu | strategy   |
      | team | 2   | StrictFIFO |

  @id.admission-gates.hold
  Scenario: A Workload reserves nothing until its last gate is removed
    When these Jobs are submitted to "team":
      | name  | gated by                            |
      | train | example.com/budget,example.com/data |
    Then the Workload of "train" has the condition QuotaReserved=False/AdmissionGated
    And the Workload of "train" has an event "AdmissionGated"
    And Job "train" waits
    When Job "train" is changed:
      | metadata.annotations[kueue.x-k8s.io/admission-gated-by] | example.com/data |
    Then the Workload of "train" has:
      | metadata.annotations[kueue.x-k8s.io/admission-gated-by] | example.com/data |
    And Job "train" waits
    When Job "train" is changed:
      | metadata.annotations[kueue.x-k8s.io/admission-gated-by] | (absent) |
    Then Job "train" runs 1 pod

  @id.admission-gates.cleared
  Scenario: An event says that the last gate is gone
    # A Workload that is admitted at once may get no such event, so this one stays behind the head.
    When these Jobs are submitted to "team", a second apart:
      | name  | cpu | gated by           |
      | head  | 3   |                    |
      | train | 1   | example.com/budget |
    Then Job "head" waits
    And the Workload of "train" has the condition QuotaReserved=False/AdmissionGated
    When Job "train" is changed:
      | metadata.annotations[kueue.x-k8s.io/admission-gated-by] | (absent) |
    Then the Workload of "train" has an event "AdmissionGateCleared"

  @id.admission-gates.missing-queue
  Scenario: A gated Workload whose queue is missing comes to rest
    Given there is no LocalQueue "missing"
    When these Jobs are submitted to "missing":
      | name  | gated by           |
      | train | example.com/budget |
    Then the Workload of "train" has had the condition QuotaReserved=False/AdmissionGated
    And the writes stop

  @id.admission-gates.blocks-nobody
  Scenario: A gated Workload is not in the queue
    When these Jobs are submitted to "team", a second apart:
      | name   | gated by           |
      | first  | example.com/budget |
      | second |                    |
    Then Job "second" runs 1 pod
    And Job "first" waits
    And ClusterQueue "team" has:
      | status.pendingWorkloads | 0 |

  @id.admission-gates.names
  Scenario Outline: A gate's name has a domain and a path
    Then these Jobs are refused in "team", naming "admission-gated-by":
      | name  | gated by |
      | train | <gates>  |

    Examples:
      | gates                        |
      | budget                       |
      | example.com/a,example.com/a  |
      | example.com/a,,example.com/b |

  @id.admission-gates.only-removed
  Scenario Outline: No gate can be added later
    Given these Jobs are submitted to "team":
      | name  | gated by           |
      | train | example.com/budget |
    Then changing <object> is refused, naming "admission-gated-by":
      | metadata.annotations[kueue.x-k8s.io/admission-gated-by] | example.com/budget,example.com/data |

    Examples:
      | object                  |
      | Job "train"             |
      | the Workload of "train" |

  @id.admission-gates.restart
  Scenario: A gate outlasts a restart
    Given these Jobs are submitted to "team":
      | name  | gated by           |
      | train | example.com/budget |
    When the implementation is restarted
    Then Job "train" waits

  @id.admission-gates.jobset @needs.jobset
  Scenario: A custom job is gated in the same way
    When these jobs of the kind "JobSet" are submitted to "team":
      | name  | gated by           |
      | train | example.com/budget |
    Then the job "train" waits
    When JobSet "train" is changed:
      | metadata.annotations[kueue.x-k8s.io/admission-gated-by] | (absent) |
    Then the job "train" runs 2 pods
