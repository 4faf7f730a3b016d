# What an emulated cluster adds to examples/new-cluster/kubeadm.yaml.
InitConfiguration:
  patches: {directory: /etc/kubeadm-patches}
ClusterConfiguration:
  imageRepository: localhost/k8s
  encryptionAlgorithm: ECDSA-P256
  dns: {disabled: true}
  etcd:
    local:
      imageTag: 3.5.16-0
      extraArgs:
        - {name: heartbeat-interval, value: "1000"}
        - {name: election-timeout, value: "20000"}
  apiServer:
    extraArgs:
      - {name: etcd-healthcheck-timeout, value: 30s}
      - {name: etcd-readycheck-timeout, value: 30s}
      - {name: audit-policy-file, value: /etc/audit/policy.yaml}
      - {name: audit-log-path, value: /etc/audit/log}
    extraVolumes: [{name: audit, hostPath: /etc/audit, mountPath: /etc/audit}]
  scheduler:
    extraArgs:
      - &lease {name: leader-elect-lease-duration, value: 90s}
      - &renew {name: leader-elect-renew-deadline, value: 80s}
      - &retry {name: leader-elect-retry-period, value: 15s}
  controllerManager:
    extraArgs: [*lease, *renew, *retry, {name: node-monitor-grace-period, value: 5m}]
KubeletConfiguration:
  apiVersion: kubelet.config.k8s.io/v1beta1
  runtimeRequestTimeout: 10m
KubeProxyConfiguration:
  apiVersion: kubeproxy.config.k8s.io/v1alpha1
  mode: nftables
