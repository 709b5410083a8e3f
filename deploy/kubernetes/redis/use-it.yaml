apiVersion: apps/v1
kind: Deployment
metadata:
  name: motecast
spec:
  template:
    spec:
      containers:
        - name: motecast
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: motecast, key: REDIS_PASSWORD}
            - name: MOTECAST_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@motecast-redis:6379
              valueFrom: null
