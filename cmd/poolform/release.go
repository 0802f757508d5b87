package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/fleet"
)

func releaseCommand() *cli.Command {
	return &cli.Command{
		Name:  "release",
		Usage: "Roll out what apply --hold has stacked, with one reboot a node",
		Description: `What has not started by --until stays held.

$ poolform release
$ poolform release --pool worker --until 05:30 --auto-approve
$ poolform release --fleet fleet.hcl --stage-soak 30m`,
		Flags:  slices.Concat(rolloutFlags(), fleetRolloutFlags(), []cli.Flag{allowFlag(), listFlag("pool", "release only the pool `NAME`")}),
		Before: arguments(0, 0),
		Action: func(c *cli.Context) error {
			request := executor.ReleaseRequest{Pools: c.StringSlice("pool"), Allow: c.StringSlice("allow")}
			if c.IsSet("fleet") {
				return releaseFleet(c, request)
			}
			r, err := newRollout(c, false)
			if err != nil {
				return err
			}
			request.Confirm = r.confirm
			return r.end(r.executor.Release(c.Context, request))
		},
	}
}

func releaseFleet(c *cli.Context, request executor.ReleaseRequest) error {
	r, err := newFleetRollout(c)
	if err != nil {
		return err
	}
	var releases []*releasing
	return r.run(func(source) (operation, error) {
		releases = append(releases, &releasing{request: request})
		return releases[len(releases)-1], nil
	}, func() error {
		for _, name := range request.Pools {
			if !slices.ContainsFunc(releases, func(r *releasing) bool { return r.known[name] }) {
				return fmt.Errorf("no cluster has a pool %q, so nothing was released", name)
			}
		}
		return fleet.CheckOrder(r.clusters())
	})
}

type releasing struct {
	request executor.ReleaseRequest
	known   map[string]bool // the cluster's pools
}

// preview narrows the release to the pools that it shows.
func (r *releasing) preview(ctx context.Context, e *executor.Executor) (executor.Preview, error) {
	preview, err := e.PreviewRelease(ctx, r.request)
	if r.request.Pools, r.known = preview.Pools, map[string]bool{}; preview.Plan != nil {
		for _, pool := range preview.Plan.Pools {
			r.known[pool.Name] = true
		}
	}
	return preview, err
}

func (r *releasing) run(ctx context.Context, e *executor.Executor, confirm executor.Confirm) (executor.Result, error) {
	r.request.Confirm = confirm
	return e.Release(ctx, r.request)
}
