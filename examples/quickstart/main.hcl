poolform {
  name = "demo"
}

# The nodes have ntp1 now.
machine_config "chrony" {
  pools = ["master", "worker"]

  file "/etc/chrony.conf" {
    content = "server ntp2.example.com iburst\n"
    mode    = "0644"
  }
}

# Without this, the edit above would reboot all seven nodes.
disruption_policy {
  file "/etc/chrony.conf" {
    restart = ["chronyd.service"]
  }
}

pool "worker-rt" {
  nodes = ["worker-2", "worker-3"]
}

tuning_profile "realtime" {
  pools     = [pool.worker-rt.name]
  include   = ["openshift-node", "realtime"]
  variables = { isolated_cores = "4-15" }
}
