package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/fleet"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

func fleetRolloutFlags() []cli.Flag {
	return append(fleetFlags("work on at most `N` clusters of a stage at the same time", strconv.Itoa(rolloutsAtOnce)),
		&cli.DurationFlag{Name: "stage-soak", Category: fleetCategory, Usage: "a stage's nodes must stay healthy for `DURATION` before the next stage starts", DefaultText: "none"})
}

// operation is an apply or a release in one cluster. What preview finds may narrow what run does.
type operation interface {
	preview(context.Context, *executor.Executor) (executor.Preview, error)
	run(context.Context, *executor.Executor, executor.Confirm) (executor.Result, error)
}

// member is a cluster of a fleet, with what it takes to write to it.
type member struct {
	*fleet.Cluster
	operation operation
	executor  *executor.Executor
	server    string
}

// fleetRollout is one command's way through a fleet, with the person or program that watches it.
type fleetRollout struct {
	c        *cli.Context
	chosen   selection
	options  executor.Options
	progress report.Progress
	stream   *report.Stream // set for -o json
	members  []member
}

func newFleetRollout(c *cli.Context) (*fleetRollout, error) {
	r := &fleetRollout{c: c, progress: report.Log(os.Stderr)}
	var err error
	if r.options, err = executorOptions(c); err != nil {
		return nil, err
	}
	if r.chosen, err = selectClusters(c); err != nil {
		return nil, err
	}
	for _, from := range r.chosen.sources {
		if from.snapshot != "" {
			return nil, plan.Diagnostics{{Summary: "Cluster " + from.name + " is a snapshot", Source: from.member.Source, Detail: fmt.Sprintf(
				"%s writes to live clusters. Give it a kubeconfig or a context, or choose the others with --cluster.", c.Command.Name)}}
		}
	}
	if c.String("output") == "json" {
		r.stream = new(report.NewStream(os.Stdout))
		r.progress = r.stream
	}
	r.progress = report.Queued(r.progress)
	r.options.OnEvent = r.progress.Event
	return r, r.chosen.fleet.CheckStages()
}

// run plans every cluster, asks, and goes through the stages. check may refuse what the previews have found.
func (r *fleetRollout) run(prepare func(source) (operation, error), check func() error) error {
	r.connect(prepare)
	if len(r.failed()) > 0 {
		return r.end(errNotPlanned)
	}
	if err := r.preview(); err != nil {
		return r.end(err)
	}
	if err := check(); err != nil {
		return r.end(err)
	}
	due := lists.Filter(r.clusters(), (*fleet.Cluster).HasWork)
	if len(due) > 0 && !r.c.Bool("auto-approve") && !r.c.IsSet("approval") {
		names := lists.Map(due, func(c *fleet.Cluster) string { return c.Name })
		if yes, err := askToGoAhead(r.c, words.Count(len(due), "cluster")+" ("+words.List(names)+")"); !yes {
			return r.end(err)
		}
	}
	rollout := fleet.Rollout{AtOnce: clustersAtOnce(r.c, rolloutsAtOnce), Soak: r.c.Duration("stage-soak"), OnEvent: r.progress.Event, OnEnd: r.ended}
	if !r.c.Bool("hold") {
		rollout.Until = r.options.Until
	}
	return r.end(rollout.Run(r.c.Context, r.clusters()))
}

var errNotPlanned = errors.New("not every cluster could be planned, so nothing was written")

func (r *fleetRollout) clusters() []*fleet.Cluster {
	return lists.Map(r.members, func(m member) *fleet.Cluster { return m.Cluster })
}

func (r *fleetRollout) failed() []*fleet.Cluster {
	return lists.Filter(r.clusters(), func(c *fleet.Cluster) bool { return c.Err != nil })
}

// connect reads each cluster's input and credentials. It sends nothing.
func (r *fleetRollout) connect(prepare func(source) (operation, error)) {
	var executors []*executor.Executor
	for _, from := range r.chosen.sources {
		m := member{Cluster: &fleet.Cluster{Name: from.name, Stage: from.stage()}}
		if m.operation, m.Err = prepare(from); m.Err == nil {
			m.Err = m.connect(from, r.options)
		}
		if r.members = append(r.members, m); m.Err == nil {
			executors = append(executors, m.executor)
		}
	}
	guardSignals(executors...)
}

func (m *member) connect(from source, options executor.Options) error {
	live, err := cluster.Connect(from.options)
	if err != nil {
		return err
	}
	options.Cluster, m.server = m.Name, live.Client().Server()
	if m.executor, err = executor.New(live, options); err != nil {
		return err
	}
	m.CheckNodes = m.executor.CheckNodes
	m.Run = func(ctx context.Context, confirm executor.Confirm) (executor.Result, error) {
		result, err := m.operation.run(ctx, m.executor, confirm)
		return result, withFindings(err, result.Plan)
	}
	return nil
}

// withFindings names the errors that stop a plan.
func withFindings(err error, p *plan.Plan) error {
	if !errors.Is(err, executor.ErrFindings) || p == nil {
		return err
	}
	for _, finding := range p.Findings {
		if finding.Severity == plan.Error {
			err = fmt.Errorf("%w\n  %s: %s", err, finding.Code, finding.Summary)
		}
	}
	return err
}

// preview plans every cluster, and shows the plans.
func (r *fleetRollout) preview() error {
	type previewed struct {
		executor.Preview
		err error
	}
	var table report.Fleet
	var duplicates fleet.Duplicates
	err := fleet.InOrder(r.c.Context, r.members, readsAtOnce,
		func(ctx context.Context, m member) previewed {
			preview, err := m.operation.preview(ctx, m.executor)
			return previewed{preview, err}
		},
		func(m member, p previewed) error {
			if m.Err = withFindings(p.err, p.Plan); p.err != nil && (p.Plan == nil || !errors.Is(p.err, executor.ErrFindings)) {
				table.Add(report.Member{Name: m.Name, Stage: m.Stage, Err: p.err})
				return nil
			}
			m.Show(p.Preview)
			duplicates.Add(m.Name, p.Plan.Cluster.ID, m.server)
			if r.stream != nil {
				return r.stream.Of(m.Name).Plan(p.Plan)
			}
			table.Add(report.Member{Name: m.Name, Stage: m.Stage, Plan: p.Plan})
			return nil
		})
	if r.progress.Flush(); err == nil && r.stream == nil {
		err = table.Text(os.Stdout, resultStyle(r.c))
	}
	if err = cmp.Or(err, duplicates.Err()); err != nil {
		return err
	}
	switch failed := r.failed(); {
	case slices.ContainsFunc(failed, func(c *fleet.Cluster) bool { return !stoppedByFindings(c) }):
		return errNotPlanned
	case len(failed) > 0:
		return executor.ErrFindings
	}
	return nil
}

func stoppedByFindings(c *fleet.Cluster) bool { return errors.Is(c.Err, executor.ErrFindings) }

// ended reports a cluster whose run has ended.
func (r *fleetRollout) ended(c *fleet.Cluster) {
	if r.stream == nil {
		r.progress.Event(executor.Event{Time: time.Now(), Kind: executor.EventNotice, Cluster: c.Name, Message: words.Capitalize(report.ClusterResult(c))})
		return
	}
	r.progress.Flush()
	_ = r.stream.Of(c.Name).Result(c.Result, c.Err) // a reader that has gone away must not stop the rollout
}

// end reports how the command went and gives the exit code.
func (r *fleetRollout) end(err error) error {
	r.progress.Flush()
	clusters := r.clusters()
	started := slices.ContainsFunc(clusters, func(c *fleet.Cluster) bool { return c.Started })
	declined := err == nil && !started && slices.ContainsFunc(clusters, (*fleet.Cluster).HasWork)
	var failed failures
	for _, c := range clusters {
		failed.add(c.Name, c.Err)
	}
	var unprinted error
	switch failed.print(); {
	case r.stream != nil:
		unprinted = r.stream.Fleet(clusters, err)
	case started:
		unprinted = report.FleetResult(os.Stdout, clusters, resultStyle(r.c))
	case declined:
		unprinted = report.Result(os.Stdout, executor.Result{Outcome: executor.Declined}, resultStyle(r.c))
	case err == nil:
		unprinted = report.Result(os.Stdout, executor.Result{Outcome: executor.NothingToDo}, resultStyle(r.c))
	}
	if unprinted != nil {
		say("The result could not be printed: %v", unprinted)
	}
	switch {
	case declined:
		return exitFailed
	case err == nil:
		return nil
	case slices.ContainsFunc(clusters, (*fleet.Cluster).Written):
		printError(err)
		say("Once the cause is put right, the same command carries on from here.")
		return exitPartWay
	case errors.Is(err, executor.ErrFindings) || started && slices.ContainsFunc(clusters, stoppedByFindings):
		printError(err)
		return exitStopped
	}
	return err
}
