# Outgate as a native sidecar (Kubernetes 1.29 or later). The workload starts only once the fence holds.
# Build the image from deploy/Containerfile, and first: kubectl create secret generic model-key --from-literal key=...
apiVersion: v1
kind: ConfigMap
metadata:
  name: outgate-policy
data:
  policy.yaml: |
    version: 1
    credentials:
      model: {provider: anthropic, from: {file: /etc/outgate/secrets/key}, refresh: 1m}
    allow:
      - service: anthropic
      - packages: pypi
---
apiVersion: v1
kind: Pod
metadata:
  name: agent
spec:
  automountServiceAccountToken: false
  restartPolicy: Never
  initContainers:
    - name: outgate
      image: registry.example.com/outgate:0.1.0
      restartPolicy: Always
      args: [attach, --pod, --policy, /etc/outgate/policy/policy.yaml, --audit, "-", --metrics, "0.0.0.0:9464",
             --env-file, /outgate/env, --ca-out, /outgate/bundle.pem, --quiet]
      securityContext:
        runAsUser: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL], add: [NET_ADMIN]}
      ports:
        - {name: metrics, containerPort: 9464}
      startupProbe:
        httpGet: {path: /healthz, port: metrics}
        periodSeconds: 1
        failureThreshold: 30
      resources:
        requests: {cpu: 50m, memory: 32Mi}
      volumeMounts:
        - {name: policy, mountPath: /etc/outgate/policy, readOnly: true}
        - {name: key, mountPath: /etc/outgate/secrets, readOnly: true}
        - {name: shared, mountPath: /outgate}
  containers:
    - name: agent
      image: registry.example.com/agent:1
      command: [sh, -c, 'while read -r line; do export "$line"; done </outgate/env; exec ./agent']
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        allowPrivilegeEscalation: false
        seccompProfile: {type: RuntimeDefault}
        capabilities: {drop: [ALL]}   # With NET_ADMIN or NET_RAW it could pass the fence.
      volumeMounts:
        - {name: shared, mountPath: /outgate, readOnly: true}
  volumes:
    - {name: policy, configMap: {name: outgate-policy}}
    - {name: key, secret: {secretName: model-key}}
    - {name: shared, emptyDir: {medium: Memory, sizeLimit: 8Mi}}
