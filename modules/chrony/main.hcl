variable "pools" {
  description = "The pools that get the time servers."
  type        = list(string)
  default     = ["master", "worker"]
}

variable "servers" {
  description = "Time servers, by name or address."
  type        = list(string)
  default     = []

  validation {
    condition     = length(var.servers) + length(var.server_pools) > 0
    error_message = "Give at least one entry in servers or server_pools."
  }
  validation {
    condition     = alltrue([for server in var.servers : can(regex("^[A-Za-z0-9._:%-]+$", server))])
    error_message = "A server is one host name or address. Its options go in server_options."
  }
}

variable "server_pools" {
  description = "Names that resolve to several time servers, like 2.rhel.pool.ntp.org."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for name in var.server_pools : can(regex("^[A-Za-z0-9._-]+$", name))])
    error_message = "A pool of servers is one host name."
  }
}

variable "server_options" {
  description = "Options for every server."
  type        = list(string)
  default     = ["iburst"]

  validation {
    condition     = alltrue([for option in var.server_options : can(regex("^[A-Za-z0-9 ._-]+$", option))])
    error_message = "An option is words and numbers on one line, like \"maxpoll 6\"."
  }
}

variable "extra_lines" {
  description = "Further directives of chrony.conf, one in each element."
  type        = list(string)
  default     = []
}

variable "disruption_policy" {
  description = "Restarts chronyd in place of a reboot. Set it to false on OpenShift 4.16, which has no such policies."
  type        = bool
  default     = true
}

locals {
  lines = concat(
    [for server in var.servers : join(" ", concat(["server", server], var.server_options))],
    [for name in var.server_pools : join(" ", concat(["pool", name], var.server_options))],
    ["driftfile /var/lib/chrony/drift", "makestep 1.0 3", "rtcsync", "logdir /var/log/chrony"],
    var.extra_lines,
  )
}

machine_config "this" {
  pools = var.pools

  file "/etc/chrony.conf" {
    content = "${join("\n", local.lines)}\n"
    mode    = "0644"
  }
}

disruption_policy {
  for_each = toset(var.disruption_policy ? ["chrony"] : [])

  file "/etc/chrony.conf" {
    restart = ["chronyd.service"]
  }
}
