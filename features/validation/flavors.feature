@core
Feature: Validating ResourceFlavors
  Promised by https://kueue.sigs.k8s.io/docs/reference/kueue.v1beta2/

  @id.validation.flavor.empty
  Scenario: A flavor needs no spec, and is protected from its creation
    When this is created:
      """
      kind: ResourceFlavor
      metadata: {name: plain}
      """
    Then all along, ResourceFlavor "plain" has:
      | metadata.finalizers[kueue.x-k8s.io/resource-in-use] | (present) |

  @id.validation.flavor.refused
  Scenario Outline: A flavor's labels, taints and tolerations must be ones that Kubernetes would take
    Then this is refused, naming "<field>":
      """
      kind: ResourceFlavor
      metadata: {name: spot}
      spec:
        <field>: <value>
      """

    Examples:
      | case                 | field       | value                                                  |
      | label key            | nodeLabels  | {"not a key": spot}                                    |
      | label value          | nodeLabels  | {pool: "not a value"}                                  |
      | nine labels          | nodeLabels  | {a: x, b: x, c: x, d: x, e: x, f: x, g: x, h: x, i: x} |
      | taint key            | nodeTaints  | [{key: "not a key", effect: NoSchedule}]               |
      | taint effect         | nodeTaints  | [{key: spot, effect: Sometimes}]                       |
      | toleration with both | tolerations | [{key: spot, operator: Exists, value: x}]              |
