//go:build unix

package main

import (
	"context"
	"fmt"
	"strings"
)

// longHeredoc is a configuration with one file of so many lines. HCL's scanner cuts each line at its $ and its %, and
// every tenth line has an interpolation.
func longHeredoc(lines int) []byte {
	var text strings.Builder
	text.WriteString(`poolform {
  name = "bench"
}

locals {
  site = "east"
}

machine_config "long" {
  pools = ["worker"]
  file "/etc/long.conf" {
    content = <<-EOT
`)
	for n := range lines {
		site := "any"
		if n%10 == 0 {
			site = "${local.site}"
		}
		fmt.Fprintf(&text, "      limit_%d = 80%% of $TOTAL at %s\n", n, site)
	}
	text.WriteString("    EOT\n  }\n}\n")
	return []byte(text.String())
}

func (b *bench) heredoc(ctx context.Context) ([]row, error) {
	cluster := shape{nodes: 7}
	in, err := b.dump("heredoc", cluster, 0)
	if err != nil {
		return nil, err
	}
	var plans []command
	for _, lines := range []int{50_000, 12_500} {
		dir, _, err := b.write(fmt.Sprint("heredoc/", lines), map[string][]byte{"main.hcl": longHeredoc(lines)})
		if err != nil {
			return nil, err
		}
		plans = append(plans, b.plan(cluster.workers(), "-C", dir, "plan", "--snapshot", in.snapshot))
	}
	costs, err := b.compare(ctx, plans...)
	if err != nil {
		return nil, err
	}
	long, short := costs[0], costs[1]
	return []row{{
		work:     "A heredoc of 50,000 lines against 12,500",
		measured: fmt.Sprintf("**%.1f** times the time: %s against %s", ratio(long.Wall, short.Wall), long, short),
		target:   "at most 5", holds: long.Wall <= 5*short.Wall,
	}}, nil
}
