# For `kubeadm init` on the first control-plane node. See docs/new-cluster.md.
# With kubeadm 1.30, write v1beta3 for v1beta4.
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: 192.0.2.11
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
# The address that leads to kubefront. A DNS name is easier to move later.
controlPlaneEndpoint: 192.0.2.10:6443
networking:
  podSubnet: 10.244.0.0/16
