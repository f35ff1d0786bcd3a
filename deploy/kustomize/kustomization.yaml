# A Kustomize component that puts one Job behind Outgate. docs/runtimes.md says what it needs beside it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - path: sidecar.yaml
    target: {kind: Job}

# With NET_RAW, which a container has by default, any of the Job's could pass the fence.
replacements:
  - source:
      kind: Job
      fieldPath: spec.template.spec.initContainers.[name=outgate].securityContext.capabilities.drop
    targets:
      - select: {kind: Job}
        options: {create: true}
        fieldPaths:
          - spec.template.spec.initContainers.*.securityContext.capabilities.drop
          - spec.template.spec.containers.*.securityContext.capabilities.drop
