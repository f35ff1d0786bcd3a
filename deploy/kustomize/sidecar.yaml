apiVersion: batch/v1
kind: Job
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # Kustomize puts it before the Job's own init containers, and those wait for its probe.
      initContainers:
        - name: outgate
          image: outgate
          restartPolicy: Always
          args: [attach, --pod, --policy, /etc/outgate/policy/policy.yaml, --follow-policy, --audit, "-", --quiet,
                 --metrics, "0.0.0.0:9464", --env-file, /outgate/env, --ca-out, /outgate/bundle.pem]
          securityContext:
            runAsUser: 0
            runAsNonRoot: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_ADMIN]}
          startupProbe:
            httpGet: {path: /healthz, port: 9464}
            periodSeconds: 1
            failureThreshold: 30
          resources:
            requests: {cpu: 50m, memory: 32Mi}
          volumeMounts:
            - {name: outgate-policy, mountPath: /etc/outgate/policy, readOnly: true}
            - {name: outgate-secrets, mountPath: /etc/outgate/secrets, readOnly: true}
            - {name: outgate, mountPath: /outgate}
      volumes:
        - {name: outgate-policy, configMap: {name: outgate-policy}}
        - {name: outgate-secrets, secret: {secretName: outgate-secrets, optional: true}}
        - {name: outgate, emptyDir: {medium: Memory, sizeLimit: 8Mi}}
