variable "nodes" {
  description = "The pool's nodes."
  type        = list(string)
}

variable "name" {
  description = "The pool's name."
  type        = string
  default     = "infra"
}

variable "max_unavailable" {
  description = "How many of its nodes may update at once: a number or a percentage."
  type        = string
  default     = "1"
}

variable "taint" {
  description = "Keeps new pods off the nodes unless they tolerate the taint."
  type        = bool
  default     = false
}

pool "this" {
  name            = var.name
  nodes           = var.nodes
  max_unavailable = var.max_unavailable
}

manifest "taint" {
  for_each = toset(var.taint ? var.nodes : [])

  object = {
    apiVersion = "v1"
    kind       = "Node"
    metadata   = { name = each.key }
    spec       = { taints = [{ key = "node-role.kubernetes.io/${var.name}", value = "reserved", effect = "NoSchedule" }] }
  }
}

output "pool" {
  description = "The pool's name."
  value       = pool.this.name
}
