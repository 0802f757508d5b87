apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 80-worker-audit
spec:
  kernelArguments:
    - audit_backlog_limit=8192
