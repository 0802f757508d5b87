variable "nodes" {
  description = "The pool's nodes. With null, Node Feature Discovery finds them."
  type        = list(string)
  default     = null
}

variable "name" {
  description = "The pool's name."
  type        = string
  default     = "sriov"
}

variable "max_unavailable" {
  description = "How many of its nodes may update at once: a number or a percentage."
  type        = string
  default     = "1"
}

variable "vendors" {
  description = "The PCI vendors of the network cards to look for. The default is Intel and NVIDIA Mellanox."
  type        = list(string)
  default     = ["8086", "15b3"]

  validation {
    condition     = alltrue([for id in var.vendors : can(regex("^[0-9a-f]{4}$", id))])
    error_message = "A PCI id is four lower-case hex digits."
  }
}

variable "cpu_vendor" {
  description = "intel or amd. Only Intel needs its IOMMU switched on."
  type        = string
  default     = "intel"

  validation {
    condition     = contains(["intel", "amd"], var.cpu_vendor)
    error_message = "The vendor is intel or amd."
  }
}

variable "vfio" {
  description = "Loads vfio-pci, for DPDK and virtual machines."
  type        = bool
  default     = false
}

locals {
  label = "feature.node.kubernetes.io/${var.name}"
  iommu = concat(var.cpu_vendor == "intel" ? ["intel_iommu=on"] : [], ["iommu=pt"])
}

feature_rule "this" {
  for_each = toset(var.nodes == null ? ["nic"] : [])

  labels = { (local.label) = "true" }

  match "pci.device" {
    class          = ["0200", "0207"] # Ethernet and InfiniBand
    vendor         = var.vendors
    sriov_totalvfs = { op = "Gt", value = 0 }
  }
}

pool "this" {
  name            = var.name
  nodes           = var.nodes
  node_selector   = var.nodes == null ? { (local.label) = "true", "node-role.kubernetes.io/worker" = "" } : null
  max_unavailable = var.max_unavailable
}

machine_config "this" {
  pools            = [pool.this.name]
  kernel_arguments = local.iommu

  dynamic "file" {
    for_each = var.vfio ? ["/etc/modules-load.d/vfio-pci.conf"] : []
    labels   = [file.value]
    content {
      content = "vfio-pci\n"
      mode    = "0644"
    }
  }
}

output "pool" {
  description = "The pool's name."
  value       = pool.this.name
}
