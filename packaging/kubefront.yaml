# `kubefront join` fills this in. After a change of your own, run `kubefront reload`.
# Every key is described in the project's docs/configuration.md.

# The apiservers, such as [cp1:6443, cp2:6443, cp3:6443]. kubefront does not start without any.
backends: []

# On a machine that also runs an apiserver, choose another port, such as 8443.
listen: 0.0.0.0:6443

# terminate balances each request and moves watches; passthrough leaves TLS untouched.
mode: terminate

# The folder that `kubefront certs issue` wrote. It must belong to the user kubefront.
pki: /etc/kubefront/pki

# Blocks, throttles and drains are saved here. `kubefront block` and its kin need it.
state_dir: /var/lib/kubefront

# The status page. It shows names only with the link that `kubefront status --link` prints.
admin: 127.0.0.1:9443

# Only /healthz, /readyz and /metrics, for Prometheus or a balancer on the network.
#metrics: 0.0.0.0:9444

# The cluster's controlPlaneEndpoint, so that `check` and `doctor` can test the certificate's names.
#endpoint: api.example.com:6443

#log:
#  format: json
#  access: /var/log/kubefront/access.log
