# One queue manager. For another, copy this file and change every `qm1` and `QM1`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: qm1-mqsc
data:
  10-queues.mqsc: |
    DEFINE QLOCAL(ORDERS) MAXDEPTH(1000000) REPLACE
---
apiVersion: v1
kind: Service
metadata:
  name: qm1
  labels: &labels
    app.kubernetes.io/name: ferrymq
    app.kubernetes.io/instance: qm1
spec:
  clusterIP: None
  selector: *labels
  ports:
    - { name: tcp, port: 1414, protocol: TCP }
    - { name: quic, port: 1414, protocol: UDP }
    - { name: https, port: 9414, protocol: TCP }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: qm1
spec:
  serviceName: qm1
  # A second replica would be another queue manager of the same name, not a standby.
  replicas: 1
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: ferrymq
      app.kubernetes.io/instance: qm1
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # A service named `ferry` would otherwise set variables that begin with FERRY_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise each mount would open the private keys to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: ferrymq
          image: ferrymq:0.1.0
          env:
            - { name: FERRY_QM, value: QM1 }
            - { name: FERRY_HOME, value: /var/lib/ferrymq/data }
            - { name: FERRY_LOG_FORMAT, value: json }
          ports:
            - { name: tcp, containerPort: 1414, protocol: TCP }
            - { name: quic, containerPort: 1414, protocol: UDP }
            - { name: https, containerPort: 9414, protocol: TCP }
          startupProbe:
            httpGet: { path: /readyz, port: https, scheme: HTTPS }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: https, scheme: HTTPS }
            timeoutSeconds: 6
          livenessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            timeoutSeconds: 6
            failureThreshold: 6
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/ferrymq }
            - { name: mqsc, mountPath: /etc/ferrymq/mqsc, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: mqsc, configMap: { name: qm1-mqsc } }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
