# Start kubefront with this file: kubefront run --config kubefront.yaml
# Only `backends` and `pki` are required. docs/configuration.md has every key.

# Where clients connect: one address or a list. On a host that also runs an apiserver, which has
# port 6443, choose another port.
listen: 0.0.0.0:6443

# terminate ends TLS, balances each request, and keeps watches open when an apiserver fails.
# passthrough leaves TLS untouched, and balances connections.
mode: terminate

# The apiservers.
backends:
  - 10.0.0.11:6443
  - 10.0.0.12:6443
  - cp3.internal:6443

# The folder that `kubefront certs issue` wrote. A relative path starts at this file's folder.
pki: /etc/kubefront/pki

# The cluster's controlPlaneEndpoint. `check` and `doctor` test that the certificate names it.
endpoint: api.example.com:6443

# Serves health, metrics and the status page over plain HTTP. It changes nothing, and the page shows
# names only with the link that `kubefront status --link` prints.
admin: 127.0.0.1:9443

# Where blocks, throttles and drains are saved. `kubefront block` and its kin need it.
state_dir: /var/lib/kubefront

# In order; the first match wins. See docs/harmful-clients.md.
rules:
  - {name: admins, match: {group: "kubeadm:cluster-admins"}, exempt: true}
  - name: monitoring
    match: {user: "system:serviceaccount:monitoring:*", verb: list}
    throttle: {rate: 10, per: user}
    count_only: true  # remove this line once the counts look right

health:
  interval: 1s
  timeout: 3s

limits:
  connections: 50000
  header_bytes: 256KiB

log:
  level: info
  format: text
