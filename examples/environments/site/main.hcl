# What every environment's nodes have in common.

variable "environment" {
  description = "The name that people see when they log in to a node."
  type        = string
}

variable "workers" {
  description = "The settings that differ between environments."
  type = object({
    max_pods        = optional(number, 300)
    max_unavailable = optional(string, "1")
  })
  default = {}
}

pool "worker" {
  max_unavailable = var.workers.max_unavailable
}

module "density" {
  source   = "builtin/high-density"
  max_pods = var.workers.max_pods
}

module "limits" {
  source   = "builtin/sysctl"
  settings = { "vm.max_map_count" = 262144 }
}

machine_config "banner" {
  pools = ["master", "worker"]

  file "/etc/motd.d/environment" {
    content = templatefile("banner.tpl", { environment = var.environment })
    mode    = "0644"
  }
}

# Nothing needs to happen when the banner changes.
disruption_policy {
  file "/etc/motd.d" {}
}
