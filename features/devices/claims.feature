@needs.devices @kubernetes.min.1.34
Feature: Quota for dynamically allocated devices
  Kueue charges what a pod's claims ask for. Kubernetes makes the claims and allocates the devices.
  Promised by https://kueue.sigs.k8s.io/docs/concepts/dynamic_resource_allocation/

  Background:
    Given the implementation is configured with:
      """
      resources:
        deviceClassMappings: [{name: example.com/gpus, deviceClassNames: [gpu.example.com]}]
      """
    And this is created:
      """
      apiVersion: resource.k8s.io/v1
      kind: DeviceClass
      metadata: {name: gpu.example.com}
      spec: {selectors: [{cel: {expression: "device.driver == 'gpu.example.com'"}}]}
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
      ---
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaimTemplate
      metadata: {name: one}
      spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]}}}
      ---
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaimTemplate
      metadata: {name: two}
      spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, count: 2}}]}}}
      """

  @id.devices.charged
  Scenario: Each pod is charged its devices, and waits for them as for any resource
    Given a queue "team" with 10 cpu and 4 example.com/gpus
    When these Jobs run in "team":
      | name  | pods | claim |
      | train | 2    | two   |
    Then the Workload of "train" has:
      | status.admission.podSetAssignments[0].resourceUsage[example.com/gpus] | 4       |
      | status.admission.podSetAssignments[0].flavors[example.com/gpus]       | default |
    When these Jobs are submitted to "team":
      | name | claim |
      | next | one   |
    Then Job "next" waits
    When Job "train" succeeds
    Then Job "next" runs 1 pod
    And queue "team" has 1 cpu and 1 example.com/gpus reserved

  @id.devices.borrowed @needs.cohorts
  Scenario: Devices are borrowed, and reclaimed by preemption
    Given these queues:
      | name  | cpu | example.com/gpus | cohort | reclaim |
      | owner | 2   | 2                | all    | Any     |
      | guest | 2   | 0                | all    | Never   |
    And these Jobs run in "guest":
      | name     | claim |
      | borrower | two   |
    When these Jobs are submitted to "owner":
      | name  | claim |
      | train | one   |
    Then Job "train" runs 1 pod
    And Job "borrower" waits

  @id.devices.not-chargeable
  Scenario: A Job whose devices cannot be counted is accepted, and not admitted
    Given a queue "team" with 10 cpu and 10 example.com/gpus
    And this is created:
      """
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaimTemplate
      metadata: {name: all}
      spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, allocationMode: All}}]}}}
      ---
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaimTemplate
      metadata: {name: any}
      spec: {spec: {devices: {requests: [{name: gpu, firstAvailable: [{name: first, deviceClassName: gpu.example.com}]}]}}}
      ---
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaimTemplate
      metadata: {name: unmapped}
      spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: nic.example.com}}]}}}
      """
    When these Jobs are submitted to "team":
      | name         | claim    | spec.template.spec.resourceClaims        |
      | bad-all      | all      |                                          |
      | bad-any      | any      |                                          |
      | bad-unmapped | unmapped |                                          |
      | bad-shared   |          | [{name: gpu, resourceClaimName: shared}] |
    Then exactly 4 of the Jobs "bad-*" wait
    And the Workload of "bad-unmapped" is inadmissible
    And queue "team" has 0 cpu reserved

  @id.devices.admin-access
  Scenario: Administrative access to a device is not admitted
    Given a queue "team" with 10 cpu and 10 example.com/gpus
    And the namespace has the labels "resource.kubernetes.io/admin-access=true"
    And this is created:
      """
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaimTemplate
      metadata: {name: admin}
      spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, adminAccess: true}}]}}}
      """
    When these Jobs are submitted to "team":
      | name  | claim |
      | train | admin |
    Then the Workload of "train" is inadmissible
    And Job "train" waits

  @id.devices.late-template
  Scenario: A Job starts once its template exists
    Given a queue "team" with 10 cpu and 10 example.com/gpus
    And these Jobs are submitted to "team":
      | name  | claim |
      | train | late  |
    Then the Workload of "train" is inadmissible
    When this is created:
      """
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaimTemplate
      metadata: {name: late}
      spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]}}}
      """
    Then Job "train" runs 1 pod

  @id.devices.selectors
  Scenario: A request with selectors needs enough devices that match them
    Given a queue "team" with 10 cpu and 10 example.com/gpus
    And this is created:
      """
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaimTemplate
      metadata: {name: large}
      spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, count: 2, selectors: [{cel: {expression: "device.capacity['gpu.example.com'].memory.compareTo(quantity('40Gi')) >= 0"}}]}}]}}}
      ---
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaimTemplate
      metadata: {name: t4}
      spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, count: 2, selectors: [{cel: {expression: "device.attributes['gpu.example.com'].model == 't4'"}}]}}]}}}
      """
    When these Jobs are submitted to "team":
      | name    | claim |
      | found   | large |
      | too-few | t4    |
    Then Job "found" runs 1 pod
    And the Workload of "too-few" is inadmissible
    And Job "too-few" waits

  @id.devices.on-fleet @needs.topology
  Scenario: Devices take no room on the nodes of a topology
    Given a fleet of 1 node with 1 cpu
    And a queue "team" with 10 cpu and 10 example.com/gpus
    When these Jobs are submitted to "team":
      | name  | claim | topology      |
      | train | two   | required node |
    Then the Workload of "train" is placed on "n1"
