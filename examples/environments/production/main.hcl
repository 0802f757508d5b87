poolform {
  name = "production"
}

module "site" {
  source      = "../site"
  environment = "production"
}

guard {
  max_reboots     = 4
  protected_pools = ["master"]
}
