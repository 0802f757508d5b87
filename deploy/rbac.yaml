# The least that poolform needs. docs/rbac.md says what each rule is for.
#   poolform-plan   plan, status, explain, diff, history, snapshot and import. It writes nothing and reads no Secret.
#   poolform-apply  apply, destroy, forget, release and rollback, together with poolform-plan.
# Whoever may write a MachineConfig is root on every node: guard poolform-apply as you do cluster-admin.
apiVersion: v1
kind: Namespace
metadata:
  name: poolform-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: poolform-plan
  namespace: poolform-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: poolform-apply
  namespace: poolform-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolform-plan
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [image-registry-override-drain]
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: [list]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigs]
    verbs: [get, list]
  - apiGroups: [machineconfiguration.openshift.io]
    resources:
      - containerruntimeconfigs
      - controllerconfigs
      - kubeletconfigs
      - machineconfigpools
      - machineosbuilds
      - machineosconfigs
      - osimagestreams
      - pinnedimagesets
    verbs: [list]
  - apiGroups: [operator.openshift.io]
    resources: [machineconfigurations, imagecontentsourcepolicies, networks]
    verbs: [list]
  - apiGroups: [config.openshift.io]
    resources:
      - apiservers
      - clusterimagepolicies
      - clusterversions
      - criocredentialproviderconfigs
      - featuregates
      - imagedigestmirrorsets
      - imagepolicies
      - images
      - imagetagmirrorsets
      - infrastructures
      - networks
      - nodes
      - proxies
      - schedulers
    verbs: [list]
  - apiGroups: [tuned.openshift.io]
    resources: [tuneds, profiles]
    verbs: [list]
  - apiGroups: [performance.openshift.io]
    resources: [performanceprofiles]
    verbs: [list]
  - apiGroups: [nfd.openshift.io, nfd.k8s-sigs.io]
    resources: [nodefeaturediscoveries, nodefeaturerules, nodefeatures]
    verbs: [list]
  - apiGroups: [sriovnetwork.openshift.io]
    resources: [sriovnetworknodepolicies, sriovnetworknodestates, sriovnetworkpoolconfigs, sriovoperatorconfigs]
    verbs: [list]
  - apiGroups: [kataconfiguration.openshift.io]
    resources: [kataconfigs]
    verbs: [list]
  - apiGroups: [nodetopology.openshift.io]
    resources: [numaresourcesoperators]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [poolform-gate]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: poolform-plan
  namespace: poolform-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [poolform-lock]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [poolform-journal, poolform-history]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolform-events # bound in two namespaces only
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolform-apply
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [watch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools]
    verbs: [get, watch, create, patch, delete]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigs, kubeletconfigs, containerruntimeconfigs, machineosconfigs, pinnedimagesets]
    verbs: [get, watch, create, update, patch, delete]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [controllerconfigs, machineosbuilds]
    verbs: [watch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [osimagestreams]
    verbs: [get, watch, patch]
  - apiGroups: [operator.openshift.io]
    resources: [machineconfigurations]
    verbs: [get, watch, patch]
  - apiGroups: [operator.openshift.io]
    resources: [imagecontentsourcepolicies]
    verbs: [get, watch, create, update, patch, delete]
  - apiGroups: [config.openshift.io]
    resources: [images]
    verbs: [get, watch, patch]
  - apiGroups: [config.openshift.io]
    resources: [imagedigestmirrorsets, imagetagmirrorsets, clusterimagepolicies, imagepolicies]
    verbs: [get, watch, create, update, patch, delete]
  - apiGroups: [tuned.openshift.io]
    resources: [tuneds]
    verbs: [get, watch, create, update, patch, delete]
  - apiGroups: [tuned.openshift.io]
    resources: [profiles]
    verbs: [watch]
  - apiGroups: [performance.openshift.io]
    resources: [performanceprofiles]
    verbs: [get, watch, create, update, patch, delete]
  - apiGroups: [nfd.openshift.io, nfd.k8s-sigs.io]
    resources: [nodefeaturediscoveries, nodefeaturerules]
    verbs: [get, watch, create, update, patch, delete]
  - apiGroups: [nfd.openshift.io, nfd.k8s-sigs.io]
    resources: [nodefeatures]
    verbs: [watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [poolform-gate]
    verbs: [create, patch, delete]
  - apiGroups: [compliance.openshift.io]
    resources: [compliancesuites]
    verbs: [list]
  - apiGroups: [policy.open-cluster-management.io]
    resources: [configurationpolicies]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: poolform-apply
  namespace: poolform-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, update, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: poolform-plan
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolform-plan}
subjects:
  - {kind: ServiceAccount, name: poolform-plan, namespace: poolform-system}
  - {kind: ServiceAccount, name: poolform-apply, namespace: poolform-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: poolform-apply
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolform-apply}
subjects:
  - {kind: ServiceAccount, name: poolform-apply, namespace: poolform-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: poolform-plan
  namespace: poolform-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: poolform-plan}
subjects:
  - {kind: ServiceAccount, name: poolform-plan, namespace: poolform-system}
  - {kind: ServiceAccount, name: poolform-apply, namespace: poolform-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: poolform-apply
  namespace: poolform-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: poolform-apply}
subjects:
  - {kind: ServiceAccount, name: poolform-apply, namespace: poolform-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: poolform-events
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolform-events}
subjects:
  - {kind: ServiceAccount, name: poolform-plan, namespace: poolform-system}
  - {kind: ServiceAccount, name: poolform-apply, namespace: poolform-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: poolform-events
  namespace: openshift-machine-config-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolform-events}
subjects:
  - {kind: ServiceAccount, name: poolform-plan, namespace: poolform-system}
  - {kind: ServiceAccount, name: poolform-apply, namespace: poolform-system}
