package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/fleet"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/internal/words"
)

func applyFleet(c *cli.Context) error {
	if c.NArg() > 0 {
		return usageErrorf(c, "a saved plan is for one cluster, so it cannot take --fleet. Use plan --approval and apply --approval.")
	}
	r, err := newFleetRollout(c)
	if err != nil {
		return err
	}
	load, err := openInput(c, r.chosen.fleet, openHCL)
	if err != nil {
		return err
	}
	approved, err := readFleetApproval(c, r.chosen)
	if err != nil {
		return err
	}
	return r.run(func(from source) (operation, error) {
		desired, err := load(from.member)
		return &applying{executor.Request{Desired: desired, Approved: approved[from.name].Plan, Hold: c.Bool("hold")}}, err
	}, func() error {
		if c.Bool("hold") {
			return nil
		}
		return fleet.CheckOrder(r.clusters())
	})
}

type applying struct{ request executor.Request }

func (a *applying) preview(ctx context.Context, e *executor.Executor) (executor.Preview, error) {
	preview, err := e.PreviewApply(ctx, a.request)
	if preview.Fulfilled {
		a.request.Approved = nil
	}
	return preview, err
}

func (a *applying) run(ctx context.Context, e *executor.Executor, confirm executor.Confirm) (executor.Result, error) {
	a.request.Confirm = confirm
	return e.Apply(ctx, a.request)
}

// readFleetApproval reads --approval, if that is given. The clusters and their stages are part of what was approved:
// a fleet that has lost its canary is another rollout.
func readFleetApproval(c *cli.Context, chosen selection) (map[string]planfile.ApprovedCluster, error) {
	if !c.IsSet("approval") {
		return map[string]planfile.ApprovedCluster{}, nil
	}
	approved, err := planfile.ReadFleetApproval(c.String("approval"))
	if err != nil {
		return nil, err
	}
	var differences []string
	unused := maps.Clone(approved)
	for _, from := range chosen.sources {
		was, covered := approved[from.name]
		if delete(unused, from.name); !covered {
			differences = append(differences, "it does not cover "+from.name)
		} else if now := from.stage(); (was.Stage == nil) != (now == nil) || now != nil && *now != *was.Stage {
			differences = append(differences, from.name+" had another stage")
		}
	}
	if len(unused) > 0 && !c.IsSet("cluster") {
		differences = append(differences, "the fleet no longer has "+words.List(slices.Sorted(maps.Keys(unused))))
	}
	if len(differences) > 0 {
		return nil, fmt.Errorf("the approval %s is for another fleet: %s. Nothing was written. Plan again, and have the new approval reviewed", c.String("approval"), words.List(differences))
	}
	return approved, nil
}
