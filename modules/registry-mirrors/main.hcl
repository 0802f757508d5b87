variable "mirrors" {
  description = "The mirrors of each source repository, in the order to try them."
  type        = map(list(string))

  validation {
    condition     = alltrue([for mirrors in values(var.mirrors) : length(mirrors) > 0])
    error_message = "Each source needs a mirror."
  }
}

variable "by_tag" {
  description = "Also uses the mirrors for pulls by tag."
  type        = bool
  default     = false
}

variable "never_contact_source" {
  description = "Does not fall back to the source."
  type        = bool
  default     = false
}

registry_mirror "this" {
  for_each = toset(var.by_tag ? ["digest", "tag"] : ["digest"])

  type = each.key

  dynamic "source" {
    for_each = var.mirrors
    labels   = [source.key]
    content {
      mirrors              = source.value
      never_contact_source = var.never_contact_source ? true : null
    }
  }
}
