# Runs the Job in every cluster whose Secret has the label poolform.io/stage, one stage after another.
#
# The Job is an ordinary resource and not a hook, because a step waits for its applications to be Healthy.
# A Job is Progressing while it runs, Healthy once it is complete, and Degraded if it has failed.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: poolform
  namespace: openshift-gitops
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - clusters:
        selector:
          matchExpressions:
            - {key: poolform.io/stage, operator: Exists}
  strategy:
    type: RollingSync
    rollingSync:
      steps:
        - matchExpressions:
            - {key: poolform.io/stage, operator: In, values: ["1"]}
        - matchExpressions:
            - {key: poolform.io/stage, operator: In, values: ["2"]}
          maxUpdate: 50
        - matchExpressions:
            - {key: poolform.io/stage, operator: NotIn, values: ["1", "2"]}
          maxUpdate: 50
  syncPolicy:
    preserveResourcesOnDeletion: true # The namespace holds poolform's journal and history.
  template:
    metadata:
      name: "poolform-{{.nameNormalized}}"
      labels:
        poolform.io/stage: '{{index .metadata.labels "poolform.io/stage"}}'
    spec:
      project: default
      source:
        repoURL: https://git.example.com/platform/nodes.git
        targetRevision: main
        path: examples/fleet/engines/argocd/app
        kustomize:
          patches:
            - target: {kind: ConfigMap, name: poolform-cluster}
              patch: |
                - {op: replace, path: /data/name, value: "{{.nameNormalized}}"}
      destination:
        server: "{{.server}}"
        namespace: poolform-system
      syncPolicy:
        # RollingSync turns automated syncs off, but it takes prune from here.
        # If the last Job were not pruned, the application would stay OutOfSync and its step would never end.
        automated: {prune: true}
        syncOptions: [ServerSideApply=true] # A large input does not fit into the annotation of a client-side apply.
