# For a new VM in front of a cluster with one control-plane node. See docs/existing-cluster.md.
listen: 0.0.0.0:6443
endpoint: 192.0.2.10:6443
pki: /etc/kubefront/pki
# Add further control-plane nodes here, then run `systemctl reload kubefront`.
backends:
  - 192.0.2.11:6443
