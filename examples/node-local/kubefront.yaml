# For a kubefront on every node, which serves that node's kubelet and kube-proxy. TLS passes
# through untouched, so kubefront needs no key of its own.
mode: passthrough
listen: 127.0.0.1:7443
endpoint: 127.0.0.1:7443
workers: 1
metrics: 127.0.0.1:9444  # pod.yaml probes /healthz and /readyz here

# This folder holds only the cluster's ca.crt, which verifies the apiservers during health checks.
pki: /etc/kubefront/pki

# The apiservers to start with. One that answers is enough, because kubefront then follows the
# cluster's own list of apiservers.
backends: [10.0.0.11:6443, 10.0.0.12:6443, 10.0.0.13:6443]
discovery:
  # kubefront-kubeconfig.timer puts the kubelet's here, once the node has joined.
  kubeconfig: /run/kubefront-kubeconfig/kubelet.conf
  cache: /var/lib/kubefront/backends.json
