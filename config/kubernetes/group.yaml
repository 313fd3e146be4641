# A group of three gateways that keep nothing of value on their disks. See docs/operations/scaling.md.
#
# This has NOT been run on Kubernetes. Only the gateway's config in it is tested, with `topicbridge check`.
# Build the image from the Dockerfile, and put the broker's password in the secret `topicbridge`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: topicbridge
data:
  topicbridge.yaml: |
    group: orders
    data: /var/lib/topicbridge/data
    admin: {listen: "0.0.0.0:8480"}    # For the probes.
    log: {format: json}
    max_store: 1GiB
    links:
      plant:  {url: "mqtts://mqtt.example.com", username: bridge, password: "${MQTT_PASSWORD}"}
      events: {url: "kafka://kafka.example.com:9092"}
    dead_letters: {to: events, address: orders-dead-letters}
    mappings:
      - {name: orders, from: plant, to: events, topic: "orders/#", to_address: orders, buffer: none}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: topicbridge
spec:
  replicas: 3
  selector:
    matchLabels: {app: topicbridge}
  template:
    metadata:
      labels: {app: topicbridge}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: topicbridge}
      containers:
        - name: topicbridge
          image: topicbridge:0.1.0
          env:
            - name: MQTT_PASSWORD
              valueFrom:
                secretKeyRef: {name: topicbridge, key: mqtt-password}
          ports:
            - {name: admin, containerPort: 8480}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/topicbridge, readOnly: true}
            - {name: data, mountPath: /var/lib/topicbridge}
      volumes:
        - name: config
          configMap: {name: topicbridge}
        # With `buffer: disk`, use a StatefulSet with a volume for each member instead.
        - name: data
          emptyDir: {sizeLimit: 2Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: topicbridge
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: topicbridge}
