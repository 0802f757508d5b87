# An application of plain manifests that does not sync while it would reboot a node.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - max-pods.yaml
  - check.yaml
configMapGenerator:
  - name: poolform-check
    namespace: poolform-system
    files:
      - max-pods.yaml # list every manifest here too
    options:
      disableNameSuffixHash: true
      annotations:
        argocd.argoproj.io/hook: PreSync
        argocd.argoproj.io/sync-wave: "-1"
