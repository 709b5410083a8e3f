apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: motecast
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: motecast}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
