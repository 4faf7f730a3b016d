# For a VM that serves pods too. Only `advertise` differs between the instances.
listen: 0.0.0.0:6443
endpoint: api.example.com:6443
backends: [10.0.0.11:6443, 10.0.0.12:6443, 10.0.0.13:6443]
pki: /etc/kubefront/pki
state_dir: /var/lib/kubefront
metrics: 0.0.0.0:9444

pods:
  kubeconfig: /etc/kubefront/pods.conf
  advertise: 10.0.0.5:6443  # where every node reaches this instance, or a balancer before it

# Optional: finds control-plane nodes that join later.
discovery:
  kubeconfig: /etc/kubefront/pods.conf
  cache: /var/lib/kubefront/backends.json
