poolform {
  name = "fleet"
}

variable "pods" {
  type        = number
  description = "How many pods each worker holds."
}

kubelet "dense" {
  pools    = ["worker"]
  max_pods = var.pods
}
