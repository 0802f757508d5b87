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
        values:
          tag: v1 # The Git tag to roll out. It becomes part of names, so it is in lower case and at most 36 characters long.
  strategy:
    type: RollingSync
    rollingSync:
      steps:
        - matchExpressions:
            - {key: poolform.io/stage, operator: In, values: ["1"]}
          maxUpdate: 50
        - matchExpressions:
            - {key: poolform.io/stage, operator: In, values: ["2"]}
          maxUpdate: 50
        - matchExpressions:
            - {key: poolform.io/stage, operator: NotIn, values: ["1", "2"]}
          maxUpdate: 50
  template:
    metadata:
      # Each tag has applications of its own. One that followed a branch would stay Healthy until Argo CD
      # next refreshed it, so a later stage that saw a commit first would start before the earlier ones.
      name: "poolform-{{.nameNormalized}}-{{.values.tag}}"
      labels:
        poolform.io/stage: '{{index .metadata.labels "poolform.io/stage"}}'
    spec:
      project: default
      source:
        repoURL: https://git.example.com/platform/nodes.git
        targetRevision: "{{.values.tag}}"
        path: examples/fleet/engines/argocd/app
        kustomize:
          nameSuffix: "-{{.values.tag}}" # The last tag's application is deleted, and must share no object with this one.
          patches:
            - target: {kind: ConfigMap, name: poolform-cluster}
              patch: |
                - {op: replace, path: /data/name, value: "{{.nameNormalized}}"}
      destination:
        server: "{{.server}}"
        namespace: poolform-system
      syncPolicy:
        syncOptions: [ServerSideApply=true] # A large input does not fit into the annotation of a client-side apply.
