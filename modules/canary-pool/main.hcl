variable "nodes" {
  description = "The nodes that get changes first."
  type        = list(string)

  validation {
    condition     = length(var.nodes) > 0
    error_message = "A canary pool needs a node."
  }
}

variable "name" {
  description = "The pool's name."
  type        = string
  default     = "canary"
}

variable "max_unavailable" {
  description = "How many of its nodes may update at once: a number or a percentage."
  type        = string
  default     = "1"
}

variable "pause_workers" {
  description = "Keeps the other workers as they are while the canaries take a change."
  type        = bool
  default     = false
}

pool "this" {
  name            = var.name
  nodes           = var.nodes
  max_unavailable = var.max_unavailable
}

pool "worker" {
  for_each = toset(var.pause_workers ? ["worker"] : [])

  name   = each.key
  paused = true
}

output "pool" {
  description = "The pool's name."
  value       = pool.this.name
}
