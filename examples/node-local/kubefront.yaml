# On every node, for its kubelet and kube-proxy. TLS passes through, so no key is needed here.
mode: passthrough
listen: 127.0.0.1:7443
endpoint: 127.0.0.1:7443
workers: 1

# Holds only the cluster's ca.crt, which verifies the health checks.
pki: /etc/kubefront/pki

# Where to start; one that answers is enough. From then on, the cluster's own list is followed.
backends: [10.0.0.11:6443, 10.0.0.12:6443, 10.0.0.13:6443]
discovery:
  kubeconfig: /etc/kubernetes/kubelet.conf  # appears when the node joins
  cache: /var/lib/kubefront/backends.json
