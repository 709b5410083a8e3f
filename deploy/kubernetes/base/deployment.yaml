apiVersion: apps/v1
kind: Deployment
metadata:
  name: motecast
spec:
  # The autoscaler owns `replicas`; a number here would be set again by every apply.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      # Or the Service would set MOTECAST_PORT to tcp://ADDRESS:8000.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: motecast}
      containers:
        - name: motecast
          image: motecast:0.1.0
          ports:
            - {name: http, containerPort: 8000}
          env:
            - name: MOTECAST_API_KEY
              valueFrom:
                secretKeyRef: {name: motecast, key: MOTECAST_API_KEY}
            - name: MOTECAST_READ_KEY
              valueFrom:
                secretKeyRef: {name: motecast, key: MOTECAST_READ_KEY}
            - name: MOTECAST_REDIS_URL
              valueFrom:
                secretKeyRef: {name: motecast, key: MOTECAST_REDIS_URL}
            # Requests still arrive until every node has heard that the pod is leaving.
            - {name: MOTECAST_DRAIN_SECONDS, value: "5"}
          # One worker, which keeps one core busy. A CPU limit would only add pauses to its answers.
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          # Only readiness depends on Redis: restarting the service would not bring that back.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
