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
      image: localhost/kubefront:latest  # built from packaging/Containerfile
      imagePullPolicy: IfNotPresent
      args: [run, --config, /etc/kubefront/kubefront.yaml]
      resources:
        requests: {cpu: 25m, memory: 32Mi}
      livenessProbe:
        httpGet: {host: 127.0.0.1, port: 9443, path: /healthz}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {host: 127.0.0.1, port: 9443, path: /readyz}
        timeoutSeconds: 5
      securityContext:
        runAsUser: 0  # the owner of the kubelet's credentials
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: config, mountPath: /etc/kubefront, readOnly: true}
        - {name: kubeconfig, mountPath: /etc/kubernetes/kubelet.conf, readOnly: true}
        - {name: kubelet-pki, mountPath: /var/lib/kubelet/pki, readOnly: true}
        - {name: cache, mountPath: /var/lib/kubefront}
  volumes:
    - name: config
      hostPath: {path: /etc/kubefront, type: Directory}
    - name: kubeconfig
      hostPath: {path: /etc/kubernetes/kubelet.conf, type: File}
    - name: kubelet-pki
      hostPath: {path: /var/lib/kubelet/pki, type: Directory}
    - name: cache
      hostPath: {path: /var/lib/kubefront, type: DirectoryOrCreate}
