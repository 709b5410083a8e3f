apiVersion: v1
kind: Service
metadata:
  name: motecast-redis
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: motecast-redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: motecast-redis
spec:
  serviceName: motecast-redis
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: motecast-redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: motecast-redis}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:8
          args:
            - redis-server
            - --appendonly
            - "yes"
            - --appendfsync
            - always
            - --save
            - ""
            # Half the limit, since a rewrite of the append-only file can copy every page.
            - --maxmemory
            - 2gb
            - --maxmemory-policy
            - noeviction
            - --requirepass
            - $(REDISCLI_AUTH)
          ports:
            - {name: redis, containerPort: 6379}
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: motecast, key: REDIS_PASSWORD}
          resources:
            requests: {cpu: 500m, memory: 4Gi}
            limits: {memory: 4Gi}
          # Redis listens while it loads its data, but answers PONG only afterwards.
          livenessProbe:
            tcpSocket: {port: redis}
            failureThreshold: 6
          readinessProbe:
            exec:
              command: [sh, -c, redis-cli ping | grep -q PONG]
            periodSeconds: 2
            timeoutSeconds: 3
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
