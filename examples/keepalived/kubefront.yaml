# Use the same file on every control-plane node. The apiserver has port 6443 there, so kubefront
# listens on 8443.
listen: 0.0.0.0:8443
endpoint: 10.0.0.10:8443  # the virtual address in keepalived.conf
backends: [10.0.0.11:6443, 10.0.0.12:6443, 10.0.0.13:6443]
pki: /etc/kubefront/pki
state_dir: /var/lib/kubefront  # for `kubefront block`, and to keep drains over a restart
metrics: 127.0.0.1:9444  # keepalived checks /readyz here

timeouts:
  # On SIGTERM, keep serving until keepalived has seen /readyz fail and has moved the address.
  shutdown_delay: 5s
