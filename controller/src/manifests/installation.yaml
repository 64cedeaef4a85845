apiVersion: v1
kind: Namespace
metadata:
  name: kueue-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kueue-controller-manager
  namespace: kueue-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-manager-role
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [limitranges, nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  # These lie between an AppWrapper and its pods.
  - apiGroups: [apps]
    resources: [deployments, replicasets]
    verbs: [get]
  - $JOB_RULES
  # Needed to set blockOwnerDeletion where owner references are access-controlled.
  - $JOB_FINALIZER_RULES
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads/finalizers]
    verbs: [update]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [kueue.x-k8s.io]
    resources: [admissionchecks, clusterqueues, resourceflavors, topologies]
    verbs: [list, watch, patch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [cohorts, localqueues, workloadpriorityclasses]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [multikueueclusters, multikueueconfigs, provisioningrequestconfigs]
    verbs: [get, list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources:
      - admissionchecks/status
      - clusterqueues/status
      - cohorts/status
      - localqueues/status
      - multikueueclusters/status
      - workloads/status
    verbs: [patch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [get, list, watch, create, patch, delete]
  # To publish the authority of its own certificate.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [kueue-mutating-webhook-configuration, kueue-validating-webhook-configuration]
    verbs: [get, patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - clusterqueues.kueue.x-k8s.io
      - cohorts.kueue.x-k8s.io
      - localqueues.kueue.x-k8s.io
      - multikueueclusters.kueue.x-k8s.io
      - workloads.kueue.x-k8s.io
    verbs: [get, patch]
  # To check who asks for metrics or pending Workloads.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
# Bind this to whatever scrapes the metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kueue-manager-rolebinding
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kueue-manager-role
subjects:
  - kind: ServiceAccount
    name: kueue-controller-manager
    namespace: kueue-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kueue-manager-secrets-role
  namespace: kueue-system
rules:
  # The kubeconfigs of MultiKueue workers.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kueue-webhook-server-cert]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kueue-manager-secrets-rolebinding
  namespace: kueue-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kueue-manager-secrets-role
subjects:
  - kind: ServiceAccount
    name: kueue-controller-manager
    namespace: kueue-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kueue-leader-election-role
  namespace: kueue-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [c1f6bfd2.kueue.x-k8s.io]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kueue-leader-election-rolebinding
  namespace: kueue-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kueue-leader-election-role
subjects:
  - kind: ServiceAccount
    name: kueue-controller-manager
    namespace: kueue-system
---
# The manager fills this.
apiVersion: v1
kind: Secret
metadata:
  name: kueue-webhook-server-cert
  namespace: kueue-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kueue-manager-config
  namespace: kueue-system
data:
  controller_manager_config.yaml: |
    apiVersion: config.kueue.x-k8s.io/v1beta2
    kind: Configuration
    namespace: kueue-system
    health:
      healthProbeBindAddress: ":8081"
    metrics:
      bindAddress: ":8443"
    webhook:
      port: 9443
    leaderElection:
      leaderElect: true
    internalCertManagement:
      enable: true
    clientConnection:
      qps: 300
      burst: 500
    integrations:
      frameworks: [$FRAMEWORKS]
---
apiVersion: v1
kind: Service
metadata:
  name: kueue-webhook-service
  namespace: kueue-system
spec:
  selector:
    app.kubernetes.io/name: kueue
    control-plane: controller-manager
  ports:
    - port: 443
      targetPort: 9443
---
apiVersion: v1
kind: Service
metadata:
  name: kueue-controller-manager-metrics-service
  namespace: kueue-system
  labels:
    control-plane: controller-manager
spec:
  selector:
    app.kubernetes.io/name: kueue
    control-plane: controller-manager
  ports:
    - name: https
      port: 8443
---
apiVersion: v1
kind: Service
metadata:
  name: kueue-visibility-server
  namespace: kueue-system
spec:
  selector:
    app.kubernetes.io/name: kueue
    control-plane: controller-manager
  ports:
    - name: https
      port: 443
      targetPort: 8082
---
# To recognize the API server when it passes on a request for the visibility API.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kueue-visibility-server-auth-reader
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
  - kind: ServiceAccount
    name: kueue-controller-manager
    namespace: kueue-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kueue-controller-manager
  namespace: kueue-system
spec:
  replicas: 1
  selector:
    matchLabels: $SELECTOR
  template:
    metadata:
      labels: $POD_LABELS
    spec:
      serviceAccountName: kueue-controller-manager
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: kueue-conformance:$VERSION
          command: [kueue-conformance, controller]
          args: [--config=/etc/kueue/config/controller_manager_config.yaml]
          ports:
            - name: webhook-server
              containerPort: 9443
            - name: metrics
              containerPort: 8443
            - name: visibility
              containerPort: 8082
          livenessProbe:
            httpGet: {path: /healthz, port: 8081}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: 8081}
            periodSeconds: 2
            timeoutSeconds: 10
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: manager-config, mountPath: /etc/kueue/config, readOnly: true}
      volumes:
        - name: manager-config
          configMap:
            name: kueue-manager-config
