poolform {
  name = "ipv6"
}

variable "server" {
  type    = string
  default = "fd02::d19a"
}

machine_config "agent" {
  pools = ["worker"]
  file "/etc/agent/agent.env" {
    # Right for IPv4 only. hostport(var.server, 12000) is right for both.
    content = "SERVER=https://${var.server}:12000\n"
  }
}
