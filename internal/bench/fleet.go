//go:build unix

package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/sandbox"
)

const fleetConfiguration = `poolform {
  name = "bench"
}

variable "pods" {
  type = number
}

kubelet "dense" {
  pools    = ["worker"]
  max_pods = var.pods
}
`

// fleet plans for 20 snapshots and for 200. Each is another cluster, and has a value of its own.
func (b *bench) fleet(ctx context.Context) ([]row, error) {
	site := shape{nodes: 50, configs: 10}
	state, err := generate(site)
	if err != nil {
		return nil, err
	}
	var blocks []string
	for i := range 200 {
		sandbox.NewClusterID(state)
		if err := cluster.WriteSnapshot(state, filepath.Join(b.dir, "fleet", fmt.Sprint("site-", i))); err != nil {
			return nil, err
		}
		blocks = append(blocks, fmt.Sprintf("cluster \"site-%d\" {\n  snapshot  = \"../site-%[1]d\"\n  variables = { pods = %d }\n}\n", i, 300+i))
	}
	var commands []command
	for _, size := range []int{20, 200} {
		dir, _, err := b.write(fmt.Sprint("fleet/of-", size), map[string][]byte{"main.hcl": []byte(fleetConfiguration), "fleet.hcl": []byte(strings.Join(blocks[:size], ""))})
		if err != nil {
			return nil, err
		}
		commands = append(commands, command{
			args: []string{b.poolform, "-C", dir, "plan", "--fleet", filepath.Join(dir, "fleet.hcl")},
			says: fmt.Sprintf("Clusters: %d reboots in %d of %[2]d clusters.", size*site.workers(), size),
		})
	}
	costs, err := b.compare(ctx, commands...)
	if err != nil {
		return nil, err
	}
	return []row{tenfold("clusters of a fleet: 20 to 200 snapshots of 50 nodes", costs[0], costs[1], 11, 2)}, nil
}
