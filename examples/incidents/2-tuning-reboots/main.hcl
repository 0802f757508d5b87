poolform {
  name = "tuning-reboots"
}

tuning_profile "hugepages" {
  pools            = ["worker"]
  include          = ["openshift-node"]
  kernel_arguments = ["hugepagesz=1G", "hugepages=8"]
}

# Once another pool inherits from worker, the Node Tuning Operator
# no longer writes the workers' kernel arguments.
pool "infra" {
  nodes = ["worker-3"]
}
