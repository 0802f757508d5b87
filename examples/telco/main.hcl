poolform {
  name = "telco"
}

variable "nodes" {
  description = "The workers that run network functions."
  type        = list(string)
  default     = ["worker-2", "worker-3"]
}

variable "cpus" {
  description = "All CPUs of such a node."
  type        = string
  default     = "0-15"
}

variable "reserved_cpus" {
  description = "The CPUs left to the system."
  type        = string
  default     = "0-3"
}

pool "worker-cnf" {
  nodes           = var.nodes
  max_unavailable = 1
}

module "cnf" {
  source          = "builtin/low-latency"
  pool            = pool.worker-cnf.name
  reserved_cpus   = var.reserved_cpus
  isolated_cpus   = cpuset_difference(var.cpus, var.reserved_cpus)
  hugepages       = 16
  realtime_kernel = true
}

# A node runs one TuneD profile, so this one builds on the generated one.
tuning_profile "cnf-patch" {
  pools   = [pool.worker-cnf.name]
  include = [module.cnf.tuned_profile]

  section "scheduler" {
    entries = { "group.ice-ptp" = "0:f:10:*:ice-ptp.*" }
  }
}

module "sctp" {
  source            = "builtin/kernel-modules"
  pools             = [pool.worker-cnf.name]
  name              = "sctp"
  load              = ["sctp"]
  disruption_policy = false
}

machine_config "host" {
  pools            = [pool.worker-cnf.name]
  kernel_arguments = ["crashkernel=512M"]

  # RHCOS blacklists SCTP in this file.
  file "/etc/modprobe.d/sctp-blacklist.conf" {
    content = ""
    mode    = "0644"
  }

  unit "kdump.service" {
    enabled = true
  }
}

guard {
  max_reboots     = length(var.nodes)
  protected_pools = ["master"]
}
