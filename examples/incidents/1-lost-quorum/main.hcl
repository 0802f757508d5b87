poolform {
  name = "lost-quorum"
}

# Two of three control-plane nodes could go down together.
pool "master" {
  max_unavailable = 2
}

# Each would come back only if a rate-limited service answers.
machine_config "node-ip" {
  pools = ["master"]
  file "/usr/local/bin/wait-for-ip" {
    mode    = "0755"
    content = <<-EOT
      #!/bin/sh
      until curl -sf http://169.254.169.254/latest/meta-data/local-ipv4; do sleep 1; done
    EOT
  }
}
