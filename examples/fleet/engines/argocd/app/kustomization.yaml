# What Argo CD syncs to each cluster.
resources:
  - ../../../../../deploy
  - ../../job
  - cluster.yaml
