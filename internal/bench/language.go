//go:build unix

package main

import (
	"context"
	"fmt"
)

const thousandConfigs = `poolform {
  name = "bench"
}

machine_config "setting" {
  for_each = toset([for n in range(1000) : "n${n}"])
  pools    = ["worker"]
  dynamic "file" {
    for_each = [each.key]
    labels   = ["/etc/settings/${file.value}.conf"]
    content {
      content = "value = ${file.value}\n"
    }
  }
}
`

const thousandResources = `resource "terraform_data" "setting" {
  for_each = toset([for n in range(1000) : "n${n}"])
  input = {
    path    = "/etc/settings/${each.key}.conf"
    content = "value = ${each.key}\n"
  }
}
`

func (b *bench) language(ctx context.Context) ([]row, error) {
	tofu, err := tool("tofu")
	if err != nil {
		return nil, err
	}
	cluster := shape{nodes: 7}
	in, err := b.dump("language", cluster, 0)
	if err != nil {
		return nil, err
	}
	dir, _, err := b.write("language/configuration", map[string][]byte{"main.hcl": []byte(thousandConfigs), "main.tf": []byte(thousandResources)})
	if err != nil {
		return nil, err
	}
	// terraform_data is built in, so tofu needs no init and no network.
	costs, err := b.compare(ctx,
		b.plan(cluster.workers(), "-C", dir, "plan", "--snapshot", in.snapshot),
		command{args: []string{tofu, "-chdir=" + dir, "plan", "-no-color", "-input=false"}, says: "1000 to add"})
	if err != nil {
		return nil, err
	}
	ours, theirs := costs[0], costs[1]
	return []row{{
		work:     "1,000 blocks from `for_each`",
		measured: fmt.Sprintf("**%.3f** of `tofu plan`: %s against %s", ratio(ours.Wall, theirs.Wall), ours, theirs),
		target:   "at most 0.1", holds: 10*ours.Wall <= theirs.Wall,
	}}, nil
}
