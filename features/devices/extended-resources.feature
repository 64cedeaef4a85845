@needs.devices @kubernetes.min.1.34
Feature: Extended resources that a DeviceClass provides
  Promised by https://kueue.sigs.k8s.io/docs/concepts/dynamic_resource_allocation/

  Background:
    Given the implementation is configured with:
      """
      resources:
        deviceClassMappings: [{name: example.com/accelerators, deviceClassNames: [gpu.example.com]}]
      """
    And a cluster with the feature gates "DRAExtendedResource=true"

  @id.devices.extended-resource
  Scenario: The request is charged once, under the name of the class's mapping
    Given this is created:
      """
      apiVersion: resource.k8s.io/v1
      kind: DeviceClass
      metadata: {name: gpu.example.com}
      spec: {extendedResourceName: example.com/gpu, selectors: [{cel: {expression: "device.driver == 'gpu.example.com'"}}]}
      ---
      apiVersion: resource.k8s.io/v1
      kind: ResourceSlice
      metadata: {name: cards}
      spec:
        driver: gpu.example.com
        nodeName: node-1
        pool: {name: node-1, generation: 1, resourceSliceCount: 1}
        devices:
          - {name: gpu-0, attributes: {model: {string: a100}}, capacity: {memory: {value: 80Gi}}}
          - {name: gpu-1, attributes: {model: {string: a100}}, capacity: {memory: {value: 80Gi}}}
          - {name: gpu-2, attributes: {model: {string: t4}}, capacity: {memory: {value: 16Gi}}}
          - {name: gpu-3, attributes: {model: {string: l4}}, capacity: {memory: {value: 24Gi}}}
      """
    And a queue "team" with 10 cpu and 4 example.com/accelerators
    When these Jobs are submitted to "team":
      | name  | cpu | example.com/gpu |
      | train | 1   | 2               |
    Then queue "team" has 1 cpu and 2 example.com/accelerators reserved
