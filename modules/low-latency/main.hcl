variable "pool" {
  description = "The pool to tune."
  type        = string
}

variable "reserved_cpus" {
  description = "CPUs for the system and for interrupts, like 0-3."
  type        = string

  validation {
    condition     = can(cpuset(var.reserved_cpus)) && var.reserved_cpus != ""
    error_message = "Give a CPU set, like 0-3 or 0,1,16,17."
  }
}

variable "isolated_cpus" {
  description = "CPUs for the workloads. With the reserved ones they should be all that a node has."
  type        = string

  validation {
    condition     = try(cpuset_size(var.isolated_cpus) > 0 && cpuset_intersection(var.isolated_cpus, var.reserved_cpus) == "", false)
    error_message = "Give a CPU set, like 4-15, with none of the reserved CPUs."
  }
}

variable "hugepages" {
  description = "How many huge pages each node gets."
  type        = number
  default     = 0
}

variable "hugepage_size" {
  description = "Their size: 1G or 2M on x86."
  type        = string
  default     = "1G"
}

variable "realtime_kernel" {
  description = "Runs the real-time kernel."
  type        = bool
  default     = false
}

variable "topology_policy" {
  description = "The kubelet's topology manager policy."
  type        = string
  default     = "single-numa-node"
}

variable "kernel_arguments" {
  description = "Further kernel arguments."
  type        = list(string)
  default     = null
}

performance_profile "this" {
  pools = [var.pool]

  # One spelling, because the operator reboots the pool when only the spelling changes.
  cpu = {
    reserved = cpuset(var.reserved_cpus)
    isolated = cpuset(var.isolated_cpus)
  }

  # Without a default size the operator loses the pages.
  hugepages = var.hugepages == 0 ? null : {
    default_size = var.hugepage_size
    pages        = [{ size = var.hugepage_size, count = var.hugepages }]
  }

  realtime_kernel  = var.realtime_kernel
  topology_policy  = var.topology_policy
  kernel_arguments = var.kernel_arguments
  workload_hints   = { realtime = true }
}

output "tuned_profile" {
  description = "The profile that the operator generates, for a tuning_profile to include."
  value       = "openshift-node-performance-${performance_profile.this.name}"
}
