apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: submit-jobs
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [kueue.x-k8s.io]
    resources: [localqueues, workloads]
    verbs: [get, list, watch]
