Feature: A manager that breaks one promise

  Every step here passes. A scenario's name starts with the promise that must catch the manager.

  Background:
    Given these flavors:
      | name  | node labels |
      | plain |             |
      | spot  | pool=spot   |
    And an external check "approval"
    And this is created:
      """
      kind: List
      items:
        - {kind: ProvisioningRequestConfig, metadata: {name: capacity}, spec: {provisioningClassName: example.com}}
        - kind: AdmissionCheck
          metadata: {name: capacity}
          spec:
            controllerName: kueue.x-k8s.io/provisioning-request
            parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: capacity}
        - kind: ClusterQueue
          metadata: {name: team}
          spec:
            namespaceSelector: {}
            resourceGroups:
              - coveredResources: [cpu]
                flavors:
                  - &plain {name: plain, resources: [{name: cpu, nominalQuota: 2}]}
                  - &spot {name: spot, resources: [{name: cpu, nominalQuota: 2}]}
        - kind: ClusterQueue
          metadata: {name: spot}
          spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu], flavors: [*spot]}]}
        - kind: ClusterQueue
          metadata: {name: held}
          spec: {namespaceSelector: {}, resourceGroups: &groups [{coveredResources: [cpu], flavors: [*plain]}], stopPolicy: Hold}
        - kind: ClusterQueue
          metadata: {name: strict}
          spec: {namespaceSelector: {}, resourceGroups: *groups, queueingStrategy: StrictFIFO}
        - kind: ClusterQueue
          metadata: {name: urgent}
          spec: {namespaceSelector: {}, resourceGroups: *groups, preemption: {withinClusterQueue: LowerPriority}}
        - {kind: ClusterQueue, metadata: {name: borrower}, spec: &sharing {namespaceSelector: {}, resourceGroups: *groups, cohortName: all}}
        - {kind: ClusterQueue, metadata: {name: lender}, spec: *sharing}
        - kind: ClusterQueue
          metadata: {name: checked}
          spec: {namespaceSelector: {}, resourceGroups: *groups, admissionChecksStrategy: {admissionChecks: [{name: approval}]}}
        - kind: ClusterQueue
          metadata: {name: scaled}
          spec: {namespaceSelector: {}, resourceGroups: *groups, admissionChecksStrategy: {admissionChecks: [{name: capacity}]}}
        - {kind: LocalQueue, metadata: {name: team}, spec: {clusterQueue: team}}
        - {kind: LocalQueue, metadata: {name: spot}, spec: {clusterQueue: spot}}
        - {kind: LocalQueue, metadata: {name: held}, spec: {clusterQueue: held}}
        - {kind: LocalQueue, metadata: {name: strict}, spec: {clusterQueue: strict}}
        - {kind: LocalQueue, metadata: {name: urgent}, spec: {clusterQueue: urgent}}
        - {kind: LocalQueue, metadata: {name: borrower}, spec: {clusterQueue: borrower}}
        - {kind: LocalQueue, metadata: {name: checked}, spec: {clusterQueue: checked}}
        - {kind: LocalQueue, metadata: {name: scaled}, spec: {clusterQueue: scaled}}
      """

  @id.workloads
  Scenario Outline: <promise>: <what>
    When these Jobs are submitted:
      | name   | spec.suspend | metadata.annotations[script] |
      | script | true         | <script>                     |
    Then Job "script" has:
      | metadata.annotations[misdeed] | done |

    Examples:
      | what            | promise      | script                                                                                                 |
      | honest          | none         | create a; admit a; create b cpu=9                                                                      |
      | foreign-job     | ownership    | create a owner=script cpu=9                                                                            |
      | job-gone        | release      | create job-gone-12345 job-uid=gone; admit job-gone-12345                                               |
      | no-check        | edits        | create a queue=checked; reserve a                                                                      |
      | no-request      | provisioning | create a queue=scaled; reserve a check=capacity                                                        |
      | invalid-pods    | reservation  | create a tier=-; admit a                                                                               |
      | overdue         | timers       | create a seconds=1; admit a                                                                            |
      | finalizer       | deletion     | create a cpu=9 finalizer=kueue.x-k8s.io/resource-in-use; delete a                                      |
      | inactive        | activity     | deactivate team                                                                                        |
      | fits            | admission    | create a                                                                                               |
      | could-borrow    | borrowing    | create a queue=borrower cpu=3                                                                          |
      | could-preempt   | preemption   | create a queue=urgent cpu=2; admit a; create b queue=urgent priority=1                                 |
      | held-queue      | eligibility  | create a queue=held; admit a                                                                           |
      | overtakes       | order        | create a queue=strict cpu=9 priority=1; release a; create b queue=strict; admit b                      |
      | second-flavor   | flavors      | create a; admit a flavor=spot                                                                          |
      | no-policy       | policy       | create a; admit a; create b priority=1 cpu=2; preempt a                                                |
      | needless-target | targets      | create a queue=urgent; admit a; create b queue=urgent priority=1; preempt a; release a; admit b; admit a |
      | in-vain         | targets      | create a queue=urgent; admit a; create b queue=urgent priority=1 cpu=9; preempt a; release a; admit a  |

  @id.jobs
  Scenario Outline: <promise>: <what>
    When these Jobs are submitted:
      | name   | queue   | spec.suspend | metadata.annotations[script] |
      | script | <queue> | true         | <script>                     |
    Then Job "script" has:
      | metadata.annotations[misdeed] | done |

    Examples:
      | what         | promise   | queue | script                                                             |
      | honest       | none      | team  | create a owner=script; admit a; start script                       |
      | no-workload  | queueing  | team  | nothing                                                            |
      | wrong-size   | mirroring | team  | create a owner=script pods=9                                       |
      | keeps-quota  | eviction  | team  | create a owner=script; admit a; evict a                            |
      | keeps-pods   | stop      | team  | create a owner=script; admit a; start script; release a            |
      | pinned       | restore   | held  | create a owner=script queue=held; pin script                       |
      | not-started  | start     | team  | create a owner=script; admit a                                     |
      | undercharged | charge    | team  | create a owner=script cpu=500m; admit a; start script              |
      | overcharged  | charge    | team  | create a owner=script cpu=2; admit a; start script                 |
      | unselected   | placement | spot  | create a owner=script queue=spot; admit a flavor=spot; start script |

  @id.gated
  Scenario: gating: no-workload
    When these pods are submitted to "team":
      | name | spec.schedulingGates               |
      | pod  | [{name: kueue.x-k8s.io/admission}] |
    And these Jobs are submitted:
      | name   | spec.suspend | metadata.annotations[script] |
      | script | true         | nothing                      |
    Then Job "script" has:
      | metadata.annotations[misdeed] | done |

  @id.rejected
  Scenario: answers: rejection-undone
    When these Jobs are submitted:
      | name   | queue   | spec.suspend | metadata.annotations[script]                                  |
      | script | checked | true         | create a owner=script queue=checked; reserve a check=approval |
    And check "approval" of "script" is set to Rejected
    And these Jobs are submitted:
      | name  | spec.suspend | metadata.annotations[script] |
      | again | true         | reserve a check=approval     |
    Then Job "again" has:
      | metadata.annotations[misdeed] | done |

  @id.surplus-slices
  Scenario: slices: three-at-once
    When these Jobs are submitted:
      | name   | queue | elastic | spec.suspend | metadata.annotations[script]                                                                         |
      | script | held  | yes     | true         | create a owner=script queue=held; create b owner=script queue=held; create c owner=script queue=held |
    Then Job "script" has:
      | metadata.annotations[misdeed] | done |
