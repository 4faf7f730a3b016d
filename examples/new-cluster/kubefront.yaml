# For the VM in front of a new cluster. See docs/new-cluster.md.
listen: 0.0.0.0:6443
endpoint: 192.0.2.10:6443
pki: /etc/kubefront/pki
state_dir: /var/lib/kubefront  # for `kubefront block`, and to keep drains over a restart
# List every control-plane node now. Each gets traffic once it is ready.
backends:
  - 192.0.2.11:6443
  - 192.0.2.12:6443
  - 192.0.2.13:6443
