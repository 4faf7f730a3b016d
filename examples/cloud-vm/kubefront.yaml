# For a VM in front of the control plane. Each VM can have the same file.
listen: 0.0.0.0:6443
endpoint: api.example.com:6443
backends: [10.0.0.11:6443, 10.0.0.12:6443, 10.0.0.13:6443]
pki: /etc/kubefront/pki
state_dir: /var/lib/kubefront  # for `kubefront block`, and to keep drains over a restart

# The cloud balancer checks /readyz here, and Prometheus scrapes /metrics.
metrics: 0.0.0.0:9444

timeouts:
  # After SIGTERM, kubefront fails /readyz but keeps accepting connections for this long. Keep it
  # above the time that the cloud balancer needs to notice: its check interval times its failure
  # threshold.
  shutdown_delay: 15s

# If the cloud balancer sends PROXY protocol, list its addresses, and no others: whoever is listed
# can choose the client address in the audit log.
#proxy_protocol_from: [10.0.255.0/28]
