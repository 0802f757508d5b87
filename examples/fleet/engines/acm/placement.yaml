apiVersion: v1
kind: Namespace
metadata:
  name: poolform-system
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata:
  name: global
spec:
  clusterSet: global
---
# Selects the clusters with the label poolform.io/stage. The groups are stage 1, stage 2 and the rest, in parts of 50.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: poolform
spec:
  predicates:
    - requiredClusterSelector:
        labelSelector:
          matchExpressions:
            - {key: poolform.io/stage, operator: Exists}
  # A cluster can go silent while its nodes reboot. If it left the placement then,
  # the hub would delete its Job and go on to the next group.
  tolerations:
    - {key: cluster.open-cluster-management.io/unreachable, operator: Exists}
    - {key: cluster.open-cluster-management.io/unavailable, operator: Exists}
  decisionStrategy:
    groupStrategy:
      clustersPerDecisionGroup: 50
      decisionGroups:
        - groupName: stage-1
          groupClusterSelector:
            labelSelector:
              matchLabels: {poolform.io/stage: "1"}
        - groupName: stage-2
          groupClusterSelector:
            labelSelector:
              matchLabels: {poolform.io/stage: "2"}
