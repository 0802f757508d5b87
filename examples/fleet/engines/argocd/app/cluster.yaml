apiVersion: v1
kind: ConfigMap
metadata:
  name: poolform-cluster
  namespace: poolform-system
data:
  name: unnamed # The ApplicationSet replaces this.
