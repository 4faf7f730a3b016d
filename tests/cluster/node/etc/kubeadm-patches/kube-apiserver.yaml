# Otherwise the kubelet kills a starved program again and again.
spec:
  containers:
    - name: kube-apiserver
      startupProbe: {failureThreshold: 200}
      livenessProbe: {failureThreshold: 200}
