# kind applies this file. The network is already there: see /usr/local/bin/boot.
apiVersion: v1
kind: ConfigMap
metadata:
  name: no-network-plugin
  namespace: kube-system
