timeouts:
  controlPlaneComponentHealthCheck: 20m
  discovery: 20m
  etcdAPICall: 20m
  kubeletHealthCheck: 20m
  kubernetesAPICall: 20m
  tlsBootstrap: 20m
  upgradeManifests: 20m
