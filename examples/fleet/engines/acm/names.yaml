# The places in the ManifestWorkReplicaSet where poolform-config gets its hash.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {kind: ManifestWorkReplicaSet, path: spec/manifestWorkTemplate/workload/manifests/metadata/name}
      - {kind: ManifestWorkReplicaSet, path: spec/manifestWorkTemplate/workload/manifests/spec/template/spec/volumes/configMap/name}
      - {kind: ManifestWorkReplicaSet, path: spec/manifestWorkTemplate/manifestConfigs/resourceIdentifier/name}
