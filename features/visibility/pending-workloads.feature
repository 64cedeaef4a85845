@needs.visibility
Feature: The positions of pending Workloads
  Promised by https://kueue.sigs.k8s.io/docs/tasks/manage/monitor_pending_workloads/pending_workloads_on_demand/

  Background:
    Given a queue "team" with 1 cpu
    And this is created:
      """
      kind: LocalQueue
      metadata: {name: other}
      spec: {clusterQueue: team}
      """
    And these Jobs run in "team":
      | name    |
      | running |
    And these Jobs are submitted, a second apart:
      | name   | queue | priority |
      | old    | team  | 10       |
      | young  | other | 10       |
      | urgent | team  | 100      |

  @id.visibility.cluster-queue
  Scenario: Workloads are listed by priority and age, in both versions
    Then the visibility API lists for ClusterQueue "team":
      | name   | priority | queue | position | local position |
      | urgent | 100      | team  | 0        | 0              |
      | old    | 10       | team  | 1        | 1              |
      | young  | 10       | other | 2        | 0              |
    And the visibility API lists for ClusterQueue "team" in v1beta1:
      | name   | position |
      | urgent | 0        |
      | old    | 1        |
      | young  | 2        |

  @id.visibility.leaving
  Scenario: A Workload that reserves quota or is deleted leaves the list
    When Job "running" succeeds
    And Job "old" is deleted
    Then Job "urgent" runs 1 pod
    And the visibility API lists for ClusterQueue "team":
      | name  | position |
      | young | 0        |
    And the visibility API lists nothing for LocalQueue "team"

  @id.visibility.window
  Scenario: A window keeps the positions of the whole list
    Then the visibility API lists for ClusterQueue "team" with "offset=1&limit=1":
      | name | position | local position |
      | old  | 1        | 1              |
    And the visibility API lists for LocalQueue "team" with "offset=1":
      | name | position | local position |
      | old  | 1        | 1              |
    And the visibility API lists nothing for ClusterQueue "team" with "offset=3"

  @id.visibility.bad-requests
  Scenario: An unknown queue and a limit that is no number are refused
    Then the visibility API refuses ClusterQueue "missing" as not found
    And the visibility API refuses LocalQueue "missing" as not found
    And the visibility API refuses ClusterQueue "team" with "limit=many" as invalid

  @id.visibility.gated @needs.admission-gates
  Scenario: A gated Workload is not listed
    When these Jobs are submitted to "other":
      | name  | gated by           |
      | gated | example.com/budget |
    Then the Workload of "gated" has the condition QuotaReserved=False/AdmissionGated
    And the visibility API lists for LocalQueue "other":
      | name  |
      | young |

  @id.visibility.tenants
  Scenario: A tenant sees only the LocalQueues of the namespace in which it has the role
    Given these namespaces:
      | name |
      | lab  |
    And this is created:
      """
      kind: LocalQueue
      metadata: {name: other, namespace: lab}
      spec: {clusterQueue: team}
      ---
      kind: RoleBinding
      metadata: {name: viewers, namespace: lab}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kueue-pending-workloads-lq-viewer-role}
      subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: lab}]
      """
    And these Jobs are submitted to "other":
      | name      | priority |
      | lab/trial | 1        |
    When the user is "tenant" in the group "lab"
    Then the visibility API lists for LocalQueue "lab/other":
      | name      | position | local position |
      | lab/trial | 3        | 0              |
    And the visibility API refuses LocalQueue "other" as forbidden
    And the visibility API refuses ClusterQueue "team" as forbidden

  @id.visibility.cluster-viewer
  Scenario: The role for ClusterQueues lets its holder read them
    Given this is created:
      """
      kind: ClusterRoleBinding
      metadata: {name: viewers}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kueue-pending-workloads-cq-viewer-role}
      subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: viewer}]
      """
    When the user is "viewer"
    Then the visibility API lists for ClusterQueue "team" with "limit=1":
      | name   |
      | urgent |
