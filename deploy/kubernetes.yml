# Three nodes with TLS, in whichever namespace this is applied to. docs/kubernetes.md has the steps,
# and says what has been tried. It needs the Secret shardd-certs, and an image that the cluster can pull.

# The nodes' own names. They must resolve before a node is ready, since it gets ready by talking to the others.
apiVersion: v1
kind: Service
metadata:
  name: shardd-peers
  labels: {app.kubernetes.io/name: shardd}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: shardd}
  ports:
    - {name: grpc, port: 7401, targetPort: grpc}
    - {name: https, port: 7400, targetPort: https}
---
# The name for clients, which leads to a node that is ready.
apiVersion: v1
kind: Service
metadata:
  name: shardd
  labels: {app.kubernetes.io/name: shardd}
spec:
  selector: {app.kubernetes.io/name: shardd}
  ports:
    - {name: grpc, port: 7401, targetPort: grpc}
    - {name: https, port: 7400, targetPort: https}
---
# One at a time, however many nodes there are, since any two may hold the majority of a shard.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shardd
  labels: {app.kubernetes.io/name: shardd}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: shardd}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shardd
  labels: {app.kubernetes.io/name: shardd}
spec:
  replicas: 3
  serviceName: shardd-peers
  # No node gets ready alone, so they must start together. Updates still go one at a time.
  podManagementPolicy: Parallel
  updateStrategy: {type: RollingUpdate}
  minReadySeconds: 5
  selector:
    matchLabels: {app.kubernetes.io/name: shardd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: shardd}
    spec:
      automountServiceAccountToken: false
      # The variables for a Service would begin with SHARDD_, as those for flags do.
      enableServiceLinks: false
      # SIGTERM hands leadership over, for up to two election timeouts.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      # Two nodes on one host would fail together.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: shardd}
      # DoNotSchedule would insist, but then no pod starts on hosts that have no zone.
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: shardd}
      containers:
        - name: shardd
          image: shardd
          args:
            - serve
            - --name=$(POD_NAME)
            - --zone=$(POD_ZONE)
            - --data=/data/node
            - --certs=/certs
            - --listen=:7401
            - --advertise=$(POD_NAME).$(PEERS):7401
            # The first three nodes, which stay the list however many are added.
            - --join=shardd-0.$(PEERS):7401,shardd-1.$(PEERS):7401,shardd-2.$(PEERS):7401
            - --http=:7400
            # With --insecure in place of --certs, these keep the Service's names from being refused.
            - --http-hosts=shardd,shardd.$(POD_NAMESPACE),shardd.$(POD_NAMESPACE).svc,shardd.$(POD_NAMESPACE).svc.cluster.local
            - --log-format=json
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            # Kubernetes copies this label from the host since 1.35. Without it, the node has no zone.
            - name: POD_ZONE
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
            - name: PEERS
              value: shardd-peers.$(POD_NAMESPACE).svc.cluster.local
            # These two are for `kubectl exec POD -- shardctl`.
            - name: SHARDCTL_ENDPOINTS
              value: $(POD_NAME).$(PEERS):7401
            - name: SHARDCTL_CERTS
              value: /certs
          ports:
            - {name: grpc, containerPort: 7401}
            - {name: https, containerPort: 7400}
          # Opening a large directory may take minutes.
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 3
          # The Service takes a moment to stop sending new connections.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          # The node sizes its caches by the limit on memory. A limit on CPU would delay heartbeats.
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: certs, mountPath: /certs, readOnly: true}
      volumes:
        - name: certs
          secret:
            secretName: shardd-certs
            defaultMode: 288 # 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
