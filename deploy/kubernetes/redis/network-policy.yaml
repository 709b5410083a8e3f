apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: motecast-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: motecast-redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: motecast}
      ports:
        - {port: redis}
