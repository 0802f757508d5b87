poolform {
  name = "dense"
}

variable "pods" {
  type = number
}

kubelet "dense" {
  pools    = ["worker"]
  max_pods = var.pods
}
