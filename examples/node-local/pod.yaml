# Install as /etc/kubernetes/manifests/kubefront.yaml, on a node that has already joined.
apiVersion: v1
kind: Pod
metadata:
  name: kubefront
  namespace: kube-system
  labels:
    app.kubernetes.io/name: kubefront
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  priority: 2000001000  # the kubelet does not look the class up for a static pod
  terminationGracePeriodSeconds: 35
  containers:
    - name: kubefront
      image: localhost/kubefront:0.3.0  # imported from the release's .oci.tar
      imagePullPolicy: Never
      args: [run, --config, /etc/kubefront/kubefront.yaml]
      resources:
        requests: {cpu: 25m, memory: 32Mi}
      livenessProbe:
        httpGet: {host: 127.0.0.1, port: 9444, path: /healthz}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {host: 127.0.0.1, port: 9444, path: /readyz}
        timeoutSeconds: 5
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532  # the node's group kubefront, which may read the kubeconfig
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: config, mountPath: /etc/kubefront, readOnly: true}
        - {name: kubeconfig, mountPath: /run/kubefront-kubeconfig, readOnly: true}
        - {name: cache, mountPath: /var/lib/kubefront}
  volumes:
    - name: config
      hostPath: {path: /etc/kubefront, type: Directory}
    - name: kubeconfig
      hostPath: {path: /run/kubefront-kubeconfig, type: DirectoryOrCreate}
    - name: cache
      hostPath: {path: /var/lib/kubefront, type: Directory}
