apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata:
  name: dense
spec:
  machineConfigPoolSelector:
    matchLabels:
      pools.operator.machineconfiguration.openshift.io/worker: ""
  kubeletConfig:
    maxPods: 750
    kubeAPIBursts: 30 # misspelt, and dropped without a word
---
# KubeletConfigs do not add up. Both report Success, and the nodes keep 250 pods.
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata:
  name: pids
spec:
  machineConfigPoolSelector:
    matchLabels:
      pools.operator.machineconfiguration.openshift.io/worker: ""
  kubeletConfig:
    podPidsLimit: 8192
