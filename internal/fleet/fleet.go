// Package fleet takes one command through many clusters. [Rollout] is a loop over ordinary runs of the executor, and
// keeps no state: each cluster's own journal says how far it has come.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Cluster is one cluster's part in a rollout.
type Cluster struct {
	Name string
	// Stage is nil in a fleet without stages.
	Stage *int
	// Run applies or releases, and CheckNodes is [executor.Executor.CheckNodes].
	Run        func(context.Context, executor.Confirm) (executor.Result, error)
	CheckNodes func(ctx context.Context, names []string) error

	// Started is set once Run has been called. Result, which has no Plan, and Err are what it returned.
	Started bool
	Result  executor.Result
	Err     error

	preview executor.Preview // without its Plan
	shown   planfile.Outcome
	moves   bool
	// waits lists the pools whose update would still be waiting after the run.
	waits []string
}

// Show records the preview that the user is asked about. The run will be held to its outcome.
func (c *Cluster) Show(preview executor.Preview) {
	p := preview.Plan
	c.shown, c.moves, c.waits = planfile.Of(p), p.MovesNodes(), preview.Held
	if !c.moves {
		for _, node := range p.Nodes {
			if node.Moves() && !slices.Contains(c.waits, node.Pool) {
				c.waits = append(c.waits, node.Pool)
			}
		}
	}
	c.preview, c.preview.Plan = preview, nil
	if !preview.Work {
		c.Result.Outcome = executor.NothingToDo
	}
}

// HasWork reports whether the preview found anything to do.
func (c *Cluster) HasWork() bool { return c.preview.Work }

// Written reports whether the run may have written to the cluster.
func (c *Cluster) Written() bool {
	_, partWay := errors.AsType[*executor.StoppedError](c.Err)
	return partWay || c.Result.Outcome == executor.Done || c.Result.Outcome == executor.Held
}

// confirm approves what the user has approved, and nothing else. Hours may have passed since, so nodes may have come and gone.
func (c *Cluster) confirm(p *plan.Plan) (bool, error) {
	compare, now := planfile.Differences, planfile.Of(p)
	if c.preview.Unfinished {
		compare = planfile.Excess
	}
	if differences := compare(c.shown.WithNodesOf(now), now); len(differences) > 0 {
		const most = 20
		if len(differences) > most {
			differences = append(differences[:most], fmt.Sprintf("and %d more", len(differences)-most))
		}
		return false, errors.New("the cluster has changed since its plan was shown, so nothing was written to it:\n  " + strings.Join(differences, "\n  "))
	}
	return true, nil
}

func (c *Cluster) stage() int {
	if c.Stage == nil {
		return 0
	}
	return *c.Stage
}

// CheckOrder refuses a rollout in which a later stage would get a change that an earlier one keeps waiting in a paused
// pool. The earlier stage would count as passed without having tried it. The clusters are in the order of their stages.
func CheckOrder(clusters []*Cluster) error {
	at := slices.IndexFunc(clusters, func(c *Cluster) bool { return len(c.waits) > 0 })
	if at < 0 {
		return nil
	}
	first := clusters[at]
	for _, later := range clusters[at:] {
		if later.stage() > first.stage() && later.moves {
			return fmt.Errorf("%s would keep its update waiting in the paused pool %s, while %s of a later stage rolls out, so nothing was written. "+
				"Release or unpause the pool first, add --hold, or leave %[1]s out with --cluster", first.Name, words.List(first.waits), later.Name)
		}
	}
	return nil
}
