# Otherwise the kubelet kills a starved program again and again, and its probes starve it further.
spec:
  containers:
    - name: etcd
      env: [{name: GOGC, value: "300"}]
      startupProbe: {failureThreshold: 200}
      livenessProbe: {failureThreshold: 200, periodSeconds: 60}
      readinessProbe: {periodSeconds: 15}
