variable "pools" {
  description = "The pools whose nodes run more pods."
  type        = list(string)
  default     = ["worker"]
}

variable "max_pods" {
  description = "The most pods on one node."
  type        = number
  default     = 500

  validation {
    condition     = var.max_pods >= 1 && var.max_pods <= 2500
    error_message = "OpenShift is tested with up to 2500 pods on a node."
  }
}

variable "pods_per_core" {
  description = "A second limit, by CPU. The lower of the two holds."
  type        = number
  default     = null
}

variable "system_reserved" {
  description = "What to keep from pods, like { cpu = 1, memory = \"4Gi\" }. With null it is sized from each node's capacity."
  type        = map(string)
  default     = null
}

kubelet "this" {
  pools                = var.pools
  max_pods             = var.max_pods
  pods_per_core        = var.pods_per_core
  system_reserved      = var.system_reserved
  auto_sizing_reserved = var.system_reserved == null ? true : null
}
