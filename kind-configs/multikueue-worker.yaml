# A MultiKueue worker. `kind get kubeconfig --internal` prints the kubeconfig for its manager.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking:
  podSubnet: 10.241.0.0/16
  serviceSubnet: 10.101.0.0/16
nodes:
  - role: control-plane
