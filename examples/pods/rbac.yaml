# Lets the user `kubefront` list instances for the `kubernetes` Service, and change nothing else.
#   kubectl apply -f rbac.yaml
# On a control-plane node, this makes that user's kubeconfig, which lasts a year:
#   sudo kubeadm kubeconfig user --client-name kubefront >pods.conf
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubefront-pods
  namespace: default
rules:
  # The instances' addresses.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [kubefront]
    verbs: [get, create, patch]
  # Their heartbeats.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kubefront]
    verbs: [create, patch]
  # Whether ours is the Service's last address.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [kubernetes]
    verbs: [get]
  # The IP address that our certificate must name.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kubernetes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubefront-pods
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kubefront-pods
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: kubefront
