// Package fleet takes one command through many clusters. [Rollout] is a loop over ordinary runs of the executor, and
// keeps no state: each cluster's own journal says how far it has come.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/planfile"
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
	// rolls lists the pools that the run would roll out, and waits those whose update would still be waiting afterwards.
	pools, rolls, waits sets.Set[string]
}

// Show records the preview that the user is asked about. The run will be held to its outcome.
func (c *Cluster) Show(preview executor.Preview) {
	p := preview.Plan
	c.shown, c.pools, c.rolls, c.waits = planfile.Of(p), sets.New[string](), sets.New[string](), sets.New(preview.Held...)
	for _, node := range p.Nodes {
		if c.pools.Insert(node.Pool); node.Moves() && node.Deferred {
			c.waits.Insert(node.Pool)
		} else if node.Moves() {
			c.rolls.Insert(node.Pool)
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
	for i, first := range clusters {
		for _, pool := range sets.List(first.waits) {
			for _, later := range clusters[i:] {
				// Clusters may name their pools differently.
				elsewhere := len(first.rolls) == 0 && len(later.rolls) > 0 && !later.pools.Has(pool)
				if later.stage() > first.stage() && (later.rolls.Has(pool) || elsewhere) {
					return fmt.Errorf("%s would keep its update waiting in the paused pool %s, while %s of a later stage rolls out, so nothing was written. "+
						"Release or unpause the pool first, or leave %[1]s out with --cluster", first.Name, pool, later.Name)
				}
			}
		}
	}
	return nil
}
