# Valid objects of the kinds whose real schemas come with the recorded cases.
apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata: {name: sample, namespace: default}
spec:
  managementState: Managed
  profile: [{name: edge, data: "[main]"}]
  recommend:
    - profile: edge
      priority: 10
      machineConfigLabels: {role: edge}
      match: [{label: a, value: b, type: node, match: [{label: c}]}]
      operand: {debug: true, verbosity: 1, tunedConfig: {reapply_sysctl: true}}
---
apiVersion: performance.openshift.io/v2
kind: PerformanceProfile
metadata: {name: sample}
spec:
  nodeSelector: {edge: "yes"}
  additionalKernelArgs: [nosmt]
  cpu: {reserved: 0-1, isolated: 2-7, balanceIsolated: true}
  hugepages: {defaultHugepagesSize: 1G, pages: [{size: 1G, count: 4, node: 0}]}
  net: {userLevelNetworking: true, devices: [{interfaceName: eth0}]}
  numa: {topologyPolicy: restricted}
  realTimeKernel: {enabled: true}
  workloadHints: {realTime: true, mixedCpus: false}
---
apiVersion: nfd.openshift.io/v1
kind: NodeFeatureDiscovery
metadata: {name: sample, namespace: default}
spec:
  extraLabelNs: [example.com]
  prunerOnDelete: true
  operand: {image: example.com/nfd, servicePort: 12000, workerEnvs: [{name: A, value: b}]}
  workerConfig: {configData: "core: {}"}
---
apiVersion: nfd.openshift.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: sample, namespace: default}
spec:
  rules:
    - name: nic
      labels: {nic: "true"}
      taints: [{key: nic, effect: NoSchedule}]
      matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: [15b3]}}}]
      matchAny: [{matchFeatures: [{feature: cpu.cpuid, matchName: {op: Exists}}]}]
