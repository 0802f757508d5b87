# What Argo CD syncs to each cluster. All of it is deleted with the application, so the roles and the namespace are not here.
resources:
  - ../../job
  - cluster.yaml
