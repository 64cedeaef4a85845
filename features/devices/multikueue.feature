@needs.devices @needs.multikueue @kubernetes.min.1.34
Feature: Devices on a MultiKueue worker
  Promised by https://kueue.sigs.k8s.io/docs/concepts/dynamic_resource_allocation/

  @id.devices.on-worker
  Scenario: A worker is sent neither template nor class, and runs the Job once it has its own
    Given the implementation is configured with:
      """
      integrations: {frameworks: [batch/job]}
      resources:
        deviceClassMappings: [{name: example.com/gpus, deviceClassNames: [gpu.example.com]}]
      """
    And the workers "east"
    And a MultiKueue check "fleet" over "east"
    And these queues:
      | name | cpu | example.com/gpus | checks |
      | team | 1   | 1                | fleet  |
    And a queue "team" with 1 cpu and 1 example.com/gpus on worker "east"
    And this is created:
      """
      apiVersion: resource.k8s.io/v1
      kind: DeviceClass
      metadata: {name: gpu.example.com}
      spec: {}
      ---
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaimTemplate
      metadata: {name: one}
      spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]}}}
      """
    When these Jobs are submitted to "team":
      | name  | claim |
      | train | one   |
    Then the Workload of "train" on worker "east" has the condition QuotaReserved=False
    # The worker would refuse to create these if it had been sent copies.
    When this is created on worker "east":
      """
      apiVersion: resource.k8s.io/v1
      kind: DeviceClass
      metadata: {name: gpu.example.com}
      spec: {}
      ---
      apiVersion: resource.k8s.io/v1
      kind: ResourceSlice
      metadata: {name: cards}
      spec:
        driver: gpu.example.com
        allNodes: true
        pool: {name: cards, generation: 1, resourceSliceCount: 1}
        devices: [{name: gpu-0}]
      ---
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaimTemplate
      metadata: {name: one}
      spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]}}}
      """
    Then Job "train" runs 1 pod on worker "east"
    And queue "team" has 1 cpu and 1 example.com/gpus reserved on worker "east"
