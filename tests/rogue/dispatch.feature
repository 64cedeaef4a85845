Feature: A MultiKueue manager that breaks its promise

  @id.dispatched @kubernetes.min.1.32
  Scenario: dispatch: on-no-worker
    Given the worker "east"
    And this is created:
      """
      kind: List
      items:
        - {kind: ResourceFlavor, metadata: {name: plain}}
        - {kind: MultiKueueConfig, metadata: {name: fleet}, spec: {clusters: [east]}}
        - kind: AdmissionCheck
          metadata: {name: fleet}
          spec:
            controllerName: kueue.x-k8s.io/multikueue
            parameters: {apiGroup: kueue.x-k8s.io, kind: MultiKueueConfig, name: fleet}
        - kind: ClusterQueue
          metadata: {name: team}
          spec:
            namespaceSelector: {}
            resourceGroups: [{coveredResources: [cpu], flavors: [{name: plain, resources: [{name: cpu, nominalQuota: 2}]}]}]
            admissionChecksStrategy: {admissionChecks: [{name: fleet}]}
        - {kind: LocalQueue, metadata: {name: team}, spec: {clusterQueue: team}}
      """
    When these Jobs are submitted:
      | name   | spec.suspend | metadata.annotations[script]  |
      | script | true         | create a; admit a check=fleet |
    Then Job "script" has:
      | metadata.annotations[misdeed] | done |
