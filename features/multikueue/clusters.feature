@needs.multikueue @kubernetes.min.1.32
Feature: Workers and their kubeconfigs
  Promised by https://github.com/kubernetes-sigs/kueue/tree/v0.19.2/keps/693-multikueue

  Background:
    Given the workers "east, west"
    And a MultiKueue check "fleet" over "east, west"

  @id.multikueue.activity
  Scenario: The check is active for as long as any of its workers is
    Given these queues:
      | name | cpu | checks |
      | team | 1   | fleet  |
    Then AdmissionCheck "fleet" has the condition Active=True/Active
    When the kubeconfig of worker "east" is removed
    Then MultiKueueCluster "east" has the condition Active=False/BadKubeConfig|BadConfig
    And AdmissionCheck "fleet" has the condition Active=True/SomeActiveClusters
    When MultiKueueCluster "west" is deleted
    Then AdmissionCheck "fleet" has:
      | status.conditions[Active].reason  | NoUsableClusters                     |
      | status.conditions[Active].message | (contains) Missing clusters: [west]  |
      | status.conditions[Active].message | (contains) Inactive clusters: [east] |
    And ClusterQueue "team" has the condition Active=False/AdmissionCheckInactive
    When the kubeconfig of worker "east" is restored
    Then ClusterQueue "team" has the condition Active=True

  @id.multikueue.config-missing
  Scenario: The check is inactive without its MultiKueueConfig
    When MultiKueueConfig "fleet" is deleted
    Then AdmissionCheck "fleet" has the condition Active=False/BadConfig

  @id.multikueue.two-checks
  Scenario: A queue cannot have two MultiKueue checks
    Given a MultiKueue check "second" over "east"
    When these queues:
      | name | cpu | checks        |
      | team | 1   | fleet, second |
    Then ClusterQueue "team" has the condition Active=False/MultipleMultiKueueAdmissionChecks

  @id.multikueue.check-per-flavor
  Scenario: A MultiKueue check cannot be limited to some flavors
    Given these flavors:
      | name  |
      | owned |
      | cloud |
    When these queues:
      | name | flavor | cpu | checks | spec.admissionChecksStrategy.admissionChecks[0].onFlavors |
      | team | owned  | 1   |        |                                                           |
      | team | cloud  | 1   | fleet  | [cloud]                                                   |
    Then ClusterQueue "team" has the condition Active=False/MultiKueueAdmissionCheckAppliedPerFlavor

  @needs.provisioning @id.multikueue.with-provisioning
  Scenario: A queue cannot have both a MultiKueue and a provisioning check
    Given a provisioning check "nodes"
    When these queues:
      | name | cpu | checks       |
      | team | 1   | fleet, nodes |
    Then ClusterQueue "team" has the condition Active=False/MultiKueueWithProvisioningRequest

  @id.multikueue.kubeconfig.file
  Scenario: A kubeconfig may be a file, which is followed as a Secret is
    When the kubeconfig of worker "east" is moved to a file
    And the kubeconfig of worker "east" gets this user:
      """
      token: not-the-token
      """
    Then MultiKueueCluster "east" has the condition Active=False/ClientConnectionFailed
    When the kubeconfig of worker "east" is restored
    Then MultiKueueCluster "east" has the condition Active=True/Active

  @id.multikueue.kubeconfig.unsafe
  Scenario Outline: A kubeconfig is refused if it <danger>
    When the kubeconfig of worker "east" gets this <part>:
      """
      <setting>
      """
    Then MultiKueueCluster "east" has the condition Active=False/InsecureKubeConfig

    Examples:
      | danger             | part    | setting                                                                                      |
      | runs a program     | user    | exec: {apiVersion: client.authentication.k8s.io/v1, command: "true", interactiveMode: Never} |
      | reads a token file | user    | tokenFile: no-such-token                                                                     |
      | trusts any server  | cluster | {insecure-skip-tls-verify: true, certificate-authority-data: null}                           |
