# A Prometheus job that scrapes each apiserver directly, through the Service in
# ../discovery/apiservers.yaml. It replaces the usual job, which looks for default/kubernetes.
# Prometheus's account must be able to list and watch endpoints, services and pods in
# kube-system, and to get /metrics.
scrape_configs:
  - job_name: apiserver
    scheme: https
    authorization:
      credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token
    tls_config:
      ca_file: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
      server_name: kubernetes
    kubernetes_sd_configs:
      # The role `endpointslice` fails with an older Prometheus, such as 2.34.
      - role: endpoints
        namespaces:
          names: [kube-system]
    relabel_configs:
      - source_labels: [__meta_kubernetes_service_name, __meta_kubernetes_endpoint_port_name]
        regex: kubefront-apiservers;https
        action: keep
