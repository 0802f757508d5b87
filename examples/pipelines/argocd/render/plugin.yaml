# A config management plugin, for a sidecar of the repo server whose image has poolform.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: poolform
spec:
  discover:
    fileName: "./*.hcl"
  generate:
    # With a snapshot kept beside the HCL, files keep the encoding that they have in the cluster.
    command: [poolform, render, --snapshot, snapshot]
