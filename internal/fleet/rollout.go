package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
)

const (
	// checkEvery is the pause between two looks at the clusters that soak, and checksAtOnce the number looked at together.
	checkEvery   = 10 * time.Second
	checksAtOnce = 8
)

// Rollout goes through a fleet stage by stage.
type Rollout struct {
	// AtOnce is how many clusters of a stage run side by side.
	AtOnce int
	// Soak is how long the nodes of the earlier stages must stay healthy before a stage starts.
	Soak time.Duration
	// Until, if set, is the time after which no stage can start its nodes, so that no soak is begun that ends later.
	Until time.Time
	// OnEvent is told of stages and soaks, and OnEnd of each run that ends. Calls may overlap.
	OnEvent func(executor.Event)
	OnEnd   func(*Cluster)
}

// Run runs the clusters that have work, which are in the order of their stages. After the first failure it starts no
// other, and waits for those that are running.
func (r Rollout) Run(ctx context.Context, clusters []*Cluster) error {
	// Nothing records that a soak was passed, so a rerun repeats one before the first stage that has work.
	var unsoaked []*Cluster
	for _, stage := range stagesOf(clusters) {
		if due := lists.Filter(stage, (*Cluster).HasWork); len(due) > 0 {
			if err := r.soak(ctx, unsoaked); err != nil {
				return err
			}
			if unsoaked = nil; stage[0].Stage != nil {
				r.notice("Stage %d: %s", stage[0].stage(), names(due))
			}
			if err := r.runStage(ctx, due); err != nil {
				return err
			}
		}
		unsoaked = append(unsoaked, stage...)
	}
	return nil
}

func stagesOf(clusters []*Cluster) (stages [][]*Cluster) {
	for i, cluster := range clusters {
		if i == 0 || cluster.stage() != clusters[i-1].stage() {
			stages = append(stages, nil)
		}
		stages[len(stages)-1] = append(stages[len(stages)-1], cluster)
	}
	return stages
}

func names(clusters []*Cluster) string {
	return words.List(lists.Map(clusters, func(c *Cluster) string { return c.Name }))
}

func (r Rollout) notice(format string, values ...any) {
	r.OnEvent(executor.Event{Time: time.Now(), Kind: executor.EventNotice, Message: fmt.Sprintf(format, values...)})
}

func (r Rollout) runStage(ctx context.Context, clusters []*Cluster) error {
	var running sync.WaitGroup
	var failed atomic.Bool
	slots := make(chan struct{}, r.AtOnce)
	for _, cluster := range clusters {
		if slots <- struct{}{}; failed.Load() || ctx.Err() != nil {
			break
		}
		cluster.Started = true
		running.Go(func() {
			defer func() { <-slots }()
			cluster.Result, cluster.Err = cluster.Run(ctx, cluster.confirm)
			if cluster.Err != nil {
				failed.Store(true)
			}
			r.OnEnd(cluster)
			cluster.Result.Plan = nil
		})
	}
	running.Wait()
	if failed.Load() {
		return errors.New("the rollout stopped at " + names(lists.Filter(clusters, func(c *Cluster) bool { return c.Err != nil })))
	}
	if slices.ContainsFunc(clusters, func(c *Cluster) bool { return !c.Started }) {
		return ctx.Err()
	}
	return nil
}

// soak watches the nodes of clusters, and fails at the first that is not healthy.
func (r Rollout) soak(ctx context.Context, clusters []*Cluster) error {
	if r.Soak == 0 || len(clusters) == 0 {
		return nil
	}
	end := time.Now().Add(r.Soak)
	if !r.Until.IsZero() && end.After(r.Until) {
		return fmt.Errorf("the soak of %s would end after --until, so the next stage was not started", names(clusters))
	}
	r.notice("Soaking %s for %s", names(clusters), r.Soak)
	for {
		last := !time.Now().Before(end)
		if err := checkNodes(ctx, clusters); err != nil || last {
			return err
		}
		select {
		case <-time.After(min(checkEvery, time.Until(end))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func checkNodes(ctx context.Context, clusters []*Cluster) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(checksAtOnce)
	for _, cluster := range clusters {
		group.Go(func() error {
			if err := cluster.CheckNodes(ctx, cluster.preview.Watched); err != nil {
				return fmt.Errorf("%s did not pass the soak: %w", cluster.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}
