# kubefront run --config kubefront.yaml
# Only `backends` and `pki` are needed. docs/configuration.md has every key.

# One address or a list. Beside an apiserver, which has 6443, choose another port.
listen: 0.0.0.0:6443

# terminate balances each request and moves watches; passthrough leaves TLS untouched.
mode: terminate

backends:
  - 10.0.0.11:6443
  - 10.0.0.12:6443
  - cp3.internal:6443

# The folder that `kubefront certs issue` wrote. A relative path starts at this file.
pki: /etc/kubefront/pki

# The cluster's controlPlaneEndpoint. `check` and `doctor` test that the certificate names it.
endpoint: api.example.com:6443

# Plain HTTP: health, metrics and the status page.
admin: 127.0.0.1:9443

health:
  interval: 1s
  timeout: 3s

limits:
  connections: 50000
  header_bytes: 256KiB

log:
  level: info
  format: text
