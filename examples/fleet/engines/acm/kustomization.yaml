# Copies the Job and its input into the ManifestWorkReplicaSet. Apply the result to the hub.
namespace: poolform-system
resources:
  - ../job
  - placement.yaml
  - replicaset.yaml
configurations: [names.yaml]

replacements:
  - source: {kind: ConfigMap, fieldPath: data}
    targets:
      - select: {kind: ManifestWorkReplicaSet}
        fieldPaths: ["spec.manifestWorkTemplate.workload.manifests.[kind=ConfigMap].data"]
  - source: {kind: Job, fieldPath: spec}
    targets:
      - select: {kind: ManifestWorkReplicaSet}
        fieldPaths: ["spec.manifestWorkTemplate.workload.manifests.[kind=Job].spec"]

# The originals are left out of the result, because the Job must not run on the hub.
patches:
  - target: {kind: Job|ConfigMap}
    patch: |
      kind: any
      metadata:
        name: any
        annotations: {config.kubernetes.io/local-config: "true"}
