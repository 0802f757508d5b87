# Runs the Job in one decision group after another, and starts no further group after a failure.
apiVersion: work.open-cluster-management.io/v1alpha1
kind: ManifestWorkReplicaSet
metadata:
  name: poolform
spec:
  placementRefs:
    - name: poolform
      rolloutStrategy:
        type: ProgressivePerGroup
        progressivePerGroup:
          maxFailures: 0
          minSuccessTime: 10m # the soak after each group
  manifestWorkTemplate:
    workload:
      manifests: # kustomize fills in the data and the spec.
        - apiVersion: v1
          kind: ConfigMap
          metadata: {name: poolform-config, namespace: poolform-system}
          data: {}
        - apiVersion: batch/v1
          kind: Job
          metadata: {name: poolform-config, namespace: poolform-system}
          spec: {}
    manifestConfigs:
      - resourceIdentifier: {group: batch, resource: jobs, namespace: poolform-system, name: poolform-config}
        updateStrategy: {type: CreateOnly} # A Job cannot be edited.
        # The hub counts a cluster as done when Progressing is false, and as failed when both conditions are true.
        # An expression that raises an error counts as false, so each checks that its fields exist.
        # The built-in rule Complete would not do: the rollout ignores it, and it is also true of a failed Job.
        conditionRules:
          - condition: Progressing
            type: CEL
            celExpressions:
              - >-
                !(has(object.status) && has(object.status.conditions) &&
                object.status.conditions.exists(c, c.type == 'Complete' && c.status == 'True'))
          - condition: Degraded
            type: CEL
            celExpressions:
              - >-
                has(object.status) && has(object.status.conditions) &&
                object.status.conditions.exists(c, c.type == 'Failed' && c.status == 'True')
