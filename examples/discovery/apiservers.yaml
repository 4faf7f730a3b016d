# Lists kubeadm's apiserver pods, whether or not they list themselves for the `kubernetes` Service.
# kubefront's discovery follows it by this name, and Prometheus can scrape each apiserver by it.
#   kubectl apply -f apiservers.yaml
apiVersion: v1
kind: Service
metadata:
  name: kubefront-apiservers
  namespace: kube-system
  labels:
    component: apiserver
spec:
  clusterIP: None
  # kubefront checks readiness itself, and Prometheus should see an apiserver that is down.
  publishNotReadyAddresses: true
  selector:
    component: kube-apiserver
    tier: control-plane
  ports:
    - name: https
      port: 6443  # the apiservers' own port
