# The service alone. The secret `motecast` gives it MOTECAST_API_KEY, MOTECAST_READ_KEY and MOTECAST_REDIS_URL.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - autoscaler.yaml
  - disruption-budget.yaml
labels:
  - pairs: {app.kubernetes.io/name: motecast}
    includeSelectors: true
