poolform {
  name = "staging"
}

module "site" {
  source      = "../site"
  environment = "staging"
  workers     = { max_pods = 400, max_unavailable = "50%" }
}
