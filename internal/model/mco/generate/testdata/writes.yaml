# What upstream_test.go writes to the cluster. After any edit here or in cluster.yaml,
# the answers must be taken from the real operator again.
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata: {name: dense}
spec:
  machineConfigPoolSelector: {matchLabels: {pool: worker}}
  logLevel: 4
  kubeletConfig:
    maxPods: 420
    syncFrequency: 90s
    evictionHard: {memory.available: 300Mi}
    systemReserved: {memory: 3Gi, pid: "900"}
    rotateCertificates: false # the merge takes false for unset
    protectKernelDefaults: false # the one exception to that
    maxPod: 1 # no release has this key
---
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata: {name: edge}
spec:
  machineConfigPoolSelector: {matchLabels: {pool: edge}}
  autoSizingReserved: true
  tlsSecurityProfile:
    type: Custom
    custom:
      minTLSVersion: VersionTLS12
      ciphers: [ECDHE-RSA-AES256-GCM-SHA384, DHE-RSA-AES128-GCM-SHA256, ECDHE-ECDSA-CHACHA20-POLY1305]
---
apiVersion: machineconfiguration.openshift.io/v1
kind: ContainerRuntimeConfig
metadata: {name: runtime}
spec:
  machineConfigPoolSelector: {matchLabels: {pool: worker}}
  containerRuntimeConfig: {logLevel: debug, pidsLimit: 3000, logSizeMax: 20Mi, overlaySize: 12288Mi, defaultRuntime: crun}
---
apiVersion: config.openshift.io/v1
kind: ImageDigestMirrorSet
metadata: {name: digests}
spec:
  imageDigestMirrors:
    - {source: shop.example.com/apps, mirrors: [near.example.com/apps, far.example.com/apps], mirrorSourcePolicy: NeverContactSource}
---
apiVersion: config.openshift.io/v1
kind: ImageTagMirrorSet
metadata: {name: tags}
spec:
  imageTagMirrors:
    - {source: "*.tools.example.com", mirrors: ["near.example.com:5000/tools"]}
---
apiVersion: config.openshift.io/v1
kind: Image
metadata: {name: cluster}
spec:
  registrySources:
    insecureRegistries: [far.example.com]
    blockedRegistries: [blocked.example.com]
    containerRuntimeSearchRegistries: [near.example.com]
