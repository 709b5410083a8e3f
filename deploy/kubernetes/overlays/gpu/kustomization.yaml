apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
components: [../../redis]  # leave it out to use MOTECAST_REDIS_URL from the secret
images:
  - {name: motecast, newName: registry.example.com/motecast, newTag: 0.1.0-cuda}
patches:
  - path: gpu.yaml
