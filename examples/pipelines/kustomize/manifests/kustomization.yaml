apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - audit.yaml
labels:
  - pairs:
      machineconfiguration.openshift.io/role: worker
