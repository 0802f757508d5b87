variable "nodes" {
  description = "The pool's nodes. With null, Node Feature Discovery finds them."
  type        = list(string)
  default     = null
}

variable "name" {
  description = "The pool's name."
  type        = string
  default     = "gpu"
}

variable "max_unavailable" {
  description = "How many of its nodes may update at once: a number or a percentage."
  type        = string
  default     = "1"
}

variable "vendors" {
  description = "The PCI vendors of the GPUs to look for. The default is NVIDIA."
  type        = list(string)
  default     = ["10de"]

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

variable "block_nouveau" {
  description = "Keeps the nouveau driver off the GPUs, so that NVIDIA's can have them."
  type        = bool
  default     = true
}

variable "passthrough_devices" {
  description = "GPUs to give to virtual machines, as vendor:device. They are bound to vfio-pci."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for id in var.passthrough_devices : can(regex("^[0-9a-f]{4}:[0-9a-f]{4}$", id))])
    error_message = "A device is written like 10de:1eb8."
  }
}

locals {
  label = "feature.node.kubernetes.io/${var.name}"
  iommu = concat(var.cpu_vendor == "intel" ? ["intel_iommu=on"] : [], ["iommu=pt"])

  passthrough = length(var.passthrough_devices) > 0
  files = {
    "/etc/modprobe.d/vfio.conf"         = "options vfio-pci ids=${join(",", var.passthrough_devices)}\n"
    "/etc/modules-load.d/vfio-pci.conf" = "vfio-pci\n"
  }
}

feature_rule "this" {
  for_each = toset(var.nodes == null ? ["card"] : [])

  labels = { (local.label) = "true" }

  match "pci.device" {
    class  = ["0300", "0302", "0380", "1200"] # VGA, 3D, other display, accelerator
    vendor = var.vendors
  }
}

pool "this" {
  name            = var.name
  nodes           = var.nodes
  node_selector   = var.nodes == null ? { (local.label) = "true", "node-role.kubernetes.io/worker" = "" } : null
  max_unavailable = var.max_unavailable
}

machine_config "this" {
  pools = [pool.this.name]
  kernel_arguments = concat(
    var.block_nouveau ? ["rd.driver.blacklist=nouveau", "modprobe.blacklist=nouveau"] : [],
    local.passthrough ? local.iommu : [],
  )

  dynamic "file" {
    for_each = { for path, text in local.files : path => text if local.passthrough }
    labels   = [file.key]
    content {
      content = file.value
      mode    = "0644"
    }
  }
}

output "pool" {
  description = "The pool's name."
  value       = pool.this.name
}
