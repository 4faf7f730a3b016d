# The same as prometheus.yaml, for the Prometheus Operator. With kube-prometheus, keep its own
# kube-apiserver ServiceMonitor and its metric filters, and change only the two selectors to these.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: kube-apiserver
  namespace: monitoring
spec:
  jobLabel: component  # gives job="apiserver", which the usual rules and dashboards expect
  namespaceSelector:
    matchNames: [kube-system]
  selector:
    matchLabels:
      component: apiserver
  endpoints:
    - port: https
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        caFile: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
        serverName: kubernetes
