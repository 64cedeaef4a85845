# Describes a kind that the reference controller queues, in place of the built-in description.
formatVersion: 1
name: own-kind
extends: reference
jobKinds:
  - kind: kubeflow.org/v1/PyTorchJob
    framework: kubeflow.org/pytorchjob
    suspend: spec.runPolicy.suspend
    podSets:
      - {roles: spec.pytorchReplicaSpecs.*, template: template, count: [replicas]}
    sample:
      spec:
        pytorchReplicaSpecs:
          Master: {template: $LEADER}
          Worker: {replicas: $WORKERS, template: $WORKER}
    status:
      starting: {replicaStatuses: {Worker: {active: $PODS}}}
      running: {replicaStatuses: {Worker: {active: $PODS}}, conditions: [{type: Running, status: "True"}]}
      suspended: {}
      succeeded: {conditions: [{type: Succeeded, status: "True"}]}
      failed: {conditions: [{type: Failed, status: "True"}]}
