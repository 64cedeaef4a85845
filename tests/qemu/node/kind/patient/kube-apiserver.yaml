spec:
  containers:
    - name: kube-apiserver
      livenessProbe: {periodSeconds: 120}
      readinessProbe: {periodSeconds: 15, failureThreshold: 20}
