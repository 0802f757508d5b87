poolform {
  name = "static-pod"
}

# Meant as a template, but the kubelet runs whatever is in this folder.
machine_config "recycler" {
  pools = ["master"]
  file "/etc/kubernetes/manifests/recycler-pod.yaml" {
    content = <<-EOT
      apiVersion: v1
      kind: Pod
      metadata:
        name: recycler-pod
        namespace: openshift-infra
      spec:
        restartPolicy: Never
        containers:
          - name: recycler
            image: registry.example.com/tools:1
    EOT
  }
}
