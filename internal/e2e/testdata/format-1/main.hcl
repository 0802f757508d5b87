# The snapshot beside this file was taken after applying it. Neither may be regenerated:
# they stand for what users have stored in format 1.
poolform {
  name = "stored"
}

variable "token" {
  default   = "not-for-the-snapshot"
  sensitive = true
}

pool "worker" {
  max_unavailable = 2
}

pool "edge" {
  nodes = ["worker-3"]
}

machine_config "agent" {
  pools           = ["worker"]
  prevent_destroy = true

  file "/etc/agent.conf" {
    content = "token=${var.token}\n"
  }
}

disruption_policy {
  file "/etc/agent.conf" {
    restart = ["agent.service"]
  }
}

kubelet "dense" {
  pools    = ["edge"]
  max_pods = 300
}
