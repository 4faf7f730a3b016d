# For a new VM in front of a cluster with one control-plane node. See docs/existing-cluster.md.
listen: 0.0.0.0:6443
endpoint: 192.0.2.10:6443
pki: /etc/kubefront/pki
state_dir: /var/lib/kubefront  # for `kubefront block`, and to keep drains over a restart
# Add further control-plane nodes here, then run `systemctl reload kubefront`.
backends:
  - 192.0.2.11:6443
