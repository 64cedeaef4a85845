apiVersion: v1
kind: ConfigMap
metadata:
  name: kueue-settings
  namespace: default
data:
  controller_manager_config.yaml: |
    apiVersion: config.kueue.x-k8s.io/v1beta2
    kind: Configuration
    manageJobsWithoutQueueName: true
    managedJobsNamespaceSelector:
      matchExpressions:
        - {key: example.com/team, operator: Exists}
    integrations:
      frameworks: [batch/job]
