# The input of upstream_test.go. After any edit, the answer there must be taken from the real operator again.
apiVersion: performance.openshift.io/v2
kind: PerformanceProfile
metadata:
  name: radio
  annotations:
    kubeletconfig.experimental: '{"maxPods": 90, "systemReserved": {"memory": "2Gi"}}'
spec:
  nodeSelector: {node-role.kubernetes.io/worker: ""}
  cpu: {reserved: "1,0,8-9", isolated: "2-7,10-15"}
  numa: {topologyPolicy: single-numa-node}
