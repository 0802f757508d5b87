# The input of upstream_test.go. After any edit, the answers there must be taken from the real operator again.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: worker}
spec:
  nodeSelector: {matchLabels: {node-role.kubernetes.io/worker: ""}}
  machineConfigSelector: {matchLabels: {machineconfiguration.openshift.io/role: worker}}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: edge}
spec:
  nodeSelector: {matchLabels: {node-role.kubernetes.io/edge: ""}}
  machineConfigSelector:
    matchExpressions: [{key: machineconfiguration.openshift.io/role, operator: In, values: [worker, edge]}]
---
apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata: {name: site, namespace: openshift-cluster-node-tuning-operator}
spec:
  recommend:
    - {profile: all-workers, priority: 22, machineConfigLabels: {machineconfiguration.openshift.io/role: worker}}
    - {profile: edge-pool, priority: 21, machineConfigLabels: {machineconfiguration.openshift.io/role: edge}}
    - profile: fast-disk-in-rack-1
      priority: 5
      match: [{label: disk, value: fast, match: [{label: rack, value: "1"}]}]
    - {profile: gpu-or-fpga, priority: 12, match: [{label: gpu}, {label: fpga}]}
    - {profile: fallback, priority: 25}
---
{apiVersion: v1, kind: Node, metadata: {name: plain, labels: {node-role.kubernetes.io/worker: ""}}}
---
{apiVersion: v1, kind: Node, metadata: {name: edge, labels: {node-role.kubernetes.io/worker: "", node-role.kubernetes.io/edge: ""}}}
---
{apiVersion: v1, kind: Node, metadata: {name: rack-1, labels: {node-role.kubernetes.io/worker: "", node-role.kubernetes.io/edge: "", disk: fast, rack: "1"}}}
---
{apiVersion: v1, kind: Node, metadata: {name: rack-2, labels: {node-role.kubernetes.io/worker: "", disk: fast, rack: "2"}}}
---
{apiVersion: v1, kind: Node, metadata: {name: fpga, labels: {node-role.kubernetes.io/worker: "", fpga: "no"}}}
---
{apiVersion: v1, kind: Node, metadata: {name: no-pool, labels: {rack: "1"}}}
