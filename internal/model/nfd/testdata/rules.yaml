# The input of upstream_test.go. After any edit, the answer there must be taken from the real rule engine again.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata: {namespace: openshift-nfd, name: worker-0, labels: {nfd.node.kubernetes.io/node-name: worker-0}}
spec:
  features:
    flags:
      cpu.cpuid: {elements: {AVX: {}, AVX2: {}}}
    attributes:
      kernel.version: {elements: {major: "5", full: 5.14.0-570}}
    instances:
      pci.device:
        elements:
          - attributes: {class: "0300", vendor: 102b}
          - attributes: {class: "0200", vendor: 15b3}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {namespace: openshift-nfd, name: site}
spec:
  rules:
    - name: one-device
      labels: {one-device: "true"}
      matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: [15b3]}, class: {op: In, value: ["0200"]}}}]
    - name: two-devices
      labels: {two-devices: "true"}
      matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: [15b3]}, class: {op: In, value: ["0300"]}}}]
    - name: absent-key
      labels: {absent-key: "true"}
      matchFeatures: [{feature: kernel.version, matchExpressions: {minor: {op: NotIn, value: ["4"]}}}]
    - name: open-interval
      labels: {open-interval: "true"}
      matchFeatures: [{feature: kernel.version, matchExpressions: {major: {op: GtLt, value: ["5", "7"]}}}]
    - name: part-of-value
      labels: {part-of-value: "true"}
      matchFeatures: [{feature: kernel.version, matchExpressions: {full: {op: InRegexp, value: ["14"]}}}]
    - name: any-of-two
      labels: {any-of-two: "true"}
      matchAny: [{matchFeatures: [{feature: cpu.cpuid, matchExpressions: {SGX: {op: Exists}}}]}, {matchFeatures: [{feature: cpu.cpuid, matchExpressions: {AVX: {op: Exists}}}]}]
    - name: template
      labelsTemplate: "{{range .pci.device}}nic-{{.vendor}}={{.class}}\n{{end}}"
      matchFeatures: [{feature: pci.device, matchExpressions: {class: {op: In, value: ["0200"]}}}]
    - name: by-name
      labelsTemplate: "{{range .cpu.cpuid}}has-{{.Name}}=true\n{{end}}"
      matchFeatures: [{feature: cpu.cpuid, matchName: {op: InRegexp, value: ["2$"]}}]
