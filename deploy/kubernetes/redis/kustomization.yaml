# One durable Redis that only the service can reach, with REDIS_PASSWORD from the secret `motecast`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - redis.yaml
  - network-policy.yaml
patches:
  - path: use-it.yaml
