# kustomize adds a ConfigMap's hash to every reference to it. This makes the Job's own name such a reference.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {kind: Job, path: metadata/name}
