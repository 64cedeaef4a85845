spec:
  containers:
    - name: etcd
      livenessProbe: {periodSeconds: 120}
