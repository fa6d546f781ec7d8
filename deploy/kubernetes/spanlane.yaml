# Stateless spanlane processes on a ClickHouse that you run. Create the Secret first: see docs/reference/deploy.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spanlane
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: spanlane}
  template:
    metadata:
      labels: {app.kubernetes.io/name: spanlane}
    spec:
      # Kubernetes would set SPANLANE_PORT to the Service's URL, and spanlane reads that as --port.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: spanlane}
      containers:
        - name: spanlane
          # No image is published: name the one that you built and pushed.
          image: registry.example/spanlane:0.2.0
          env:
            - name: SPANLANE_ADMIN_KEY
              valueFrom:
                secretKeyRef: {name: spanlane, key: admin-key}
            - name: SPANLANE_CLICKHOUSE
              valueFrom:
                secretKeyRef: {name: spanlane, key: clickhouse}
            - name: SPANLANE_CLICKHOUSE_READER
              valueFrom:
                secretKeyRef: {name: spanlane, key: clickhouse-reader, optional: true}
          ports:
            - {name: http, containerPort: 4318}
            - {name: grpc, containerPort: 4317}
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
            timeoutSeconds: 5
          lifecycle:
            # Keep answering until the Service has stopped sending here.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: spanlane
spec:
  selector: {app.kubernetes.io/name: spanlane}
  ports:
    - {name: http, port: 4318, targetPort: http, appProtocol: http}
    - {name: grpc, port: 4317, targetPort: grpc, appProtocol: kubernetes.io/h2c}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spanlane
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: spanlane}
