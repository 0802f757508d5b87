# The cluster of upstream_test.go. Its template files are invented, and much smaller than the operator's.
apiVersion: machineconfiguration.openshift.io/v1
kind: ControllerConfig
metadata: {name: machine-config-controller}
spec: {baseOSContainerImage: "registry.example.com/os:1"}
---
apiVersion: config.openshift.io/v1
kind: FeatureGate
metadata: {name: cluster}
status:
  featureGates:
    - {version: 4.20.0, enabled: [{name: GateThatIsOn}], disabled: [{name: GateThatIsOff}]}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: worker
  labels: {pool: worker, machineconfiguration.openshift.io/mco-built-in: ""}
spec:
  machineConfigSelector: {matchLabels: {machineconfiguration.openshift.io/role: worker}}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: edge
  labels: {pool: edge}
spec:
  machineConfigSelector:
    matchExpressions: [{key: machineconfiguration.openshift.io/role, operator: In, values: [worker, edge]}]
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: 00-worker, labels: {machineconfiguration.openshift.io/role: worker}}
spec:
  config:
    ignition: {version: 3.4.0}
    storage:
      files:
        - path: /etc/kubernetes/kubelet.conf
          contents: {source: "data:,kind:%20KubeletConfiguration%0AapiVersion:%20kubelet.config.k8s.io/v1beta1%0AmaxPods:%20110%0AprotectKernelDefaults:%20true%0ArotateCertificates:%20true%0A"}
        - path: /etc/containers/storage.conf
          contents: {source: "data:,%23%20a%20comment%0A%5Bstorage%5D%0Adriver%20=%20%27overlay%27%0Agraphroot%20=%20%27/var/images%27%0A"}
        - path: /etc/containers/registries.conf
          contents: {source: "data:,unqualified-search-registries%20=%20%5B%27search.example.com%27%5D%0A"}
        - path: /etc/containers/policy.json
          contents: {source: "data:,%7B%22default%22:%5B%7B%22type%22:%22insecureAcceptAnything%22%7D%5D,%22transports%22:%7B%22dir%22:%7B%22%22:%5B%7B%22type%22:%22reject%22%7D%5D%7D%7D%7D"}
---
apiVersion: config.openshift.io/v1
kind: ClusterVersion
metadata: {name: version}
status:
  desired: {version: 4.20.0, image: "release.example.com/release@sha256:0000000000000000000000000000000000000000000000000000000000000000"}
