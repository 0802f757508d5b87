# The Job that both engines deliver, and its input. Both are named poolform-config-HASH, so a new input is a new Job.
namespace: poolform-system
resources: [../../../pipelines/job]
configurations: [names.yaml]

images:
  - name: registry.example.com/poolform
    newTag: 0.1.0

configMapGenerator:
  - name: poolform-config
    files:
      - main.hcl
      - clusters/canary.pfvars
      - clusters/east.pfvars
      - kustomization.yaml # A Job cannot be edited, so a new image or flag must change the hash too.

patches:
  - target: {kind: Job}
    patch: |
      - op: replace
        path: /metadata/name
        value: poolform-config
      - op: add
        path: /spec/template/spec/containers/0/env
        value:
          - name: POOLFORM_CLUSTER
            valueFrom:
              configMapKeyRef: {name: poolform-cluster, key: name}
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --var-file=/input/$(POOLFORM_CLUSTER).pfvars
      - op: add # The pod of the Job that this one replaces may still be stopping.
        path: /spec/template/spec/containers/0/args/-
        value: --lock-timeout=5m
