# A MultiKueue manager. Its pods reach a worker at https://NAME-control-plane:6443.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking:
  podSubnet: 10.240.0.0/16
  serviceSubnet: 10.100.0.0/16
nodes:
  - role: control-plane
