cluster "canary" {
  kubeconfig = "../../bin/canary.kubeconfig"
  stage      = 1
  variables  = { pods = 300 }
}

cluster "production" {
  kubeconfig = "../../bin/production.kubeconfig"
  stage      = 2
  variables  = { pods = 500 }
}
