apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: nodes
  namespace: openshift-gitops
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/clusters.git
    path: nodes
    plugin: {name: poolform}
  destination:
    server: https://kubernetes.default.svc
  syncPolicy:
    # No automatic pruning: the output holds single keys of nodes and built-in
    # pools, and pruning would delete those objects whole.
    syncOptions: [ServerSideApply=true, Prune=confirm, Delete=confirm]
