package executor

import (
	"context"
	"fmt"
	"time"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/executor/internal/gate"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/words"
)

// job is the part of a run that differs between the commands.
type job struct {
	*driver.Run
	// write takes the step driver.Write, and verify the step driver.Verify.
	write, verify func(context.Context) error
}

// drive takes the driver's steps until it has none left, or one fails.
func (r *run) drive(ctx context.Context, job job) error {
	gates := newGateRunner(ctx, r.watch, gate.Command{Line: r.options.GateCommand, Cluster: r.options.Cluster, Kubeconfig: r.executor.live.Kubeconfig()})
	defer gates.stop()
	r.watch.beginWaiting()
	for {
		if len(r.pauser.opened) > 0 && !job.WindingDown() {
			if err := r.policy.recheck(ctx, recheckAfter); err != nil {
				return err
			}
		}
		gates.collect(job.Run)
		state, changed := r.watch.view()
		step := driver.Next(r.journal, r.observer.observe(state), job.Run)
		if _, urgent := step.(driver.Pause); !urgent && !job.WindingDown() {
			r.progress.follow(r.journal, state)
		}
		var err error
		switch step := step.(type) {
		case driver.Finish:
			return nil
		case driver.Stop:
			return step.Cause
		case driver.Wait:
			err = r.idle(ctx, job, step, state, changed)
		case driver.RunGate:
			job.GateStarted(step)
			gates.start(gate.Wave{Pool: step.Pool, Number: r.progress.wave(step.Pool), Nodes: step.Nodes, Rendered: mco.ParseTarget(r.journal.Nodes[step.Nodes[0]].Sent).Config})
		default:
			err = r.perform(ctx, job, step)
			r.watch.beginWaiting()
		}
		if err != nil {
			return err
		}
	}
}

func (r *run) idle(ctx context.Context, job job, wait driver.Wait, state *kube.State, changed <-chan struct{}) error {
	var awaited driver.Awaited
	for _, one := range wait.For {
		if awaited.What == "" {
			awaited = one
		}
	}
	r.watch.reportWaiting(awaited.Pool, awaited.What)
	batch := batchTime(state)
	if r.pauser.isExposed {
		batch = min(batch, 20*time.Millisecond)
	}
	elapsed, err := r.watch.sleep(ctx, awaited.What, changed, batch)
	job.Waited(wait, elapsed)
	return err
}

// perform takes one step that writes, and journals what the driver needs to know of it.
func (r *run) perform(ctx context.Context, job job, step driver.Step) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	j := r.journal
	switch step := step.(type) {
	case driver.Pause:
		return r.pauser.pause(ctx, step.Pools, job.TakesOver)
	case driver.Open:
		if err := r.policy.recheck(ctx, recheckAfter); err != nil || r.policy.state == driver.PolicyLost {
			return err
		}
		return r.pauser.open(ctx, step.Pool, r.policy.state == driver.PolicyInForce)
	case driver.Label:
		return r.policy.label(ctx, step)
	case driver.InstallPolicy:
		j.Policy = true
		if err := r.save(ctx); err != nil {
			return err
		}
		return r.policy.install(ctx, step.Pools)
	case driver.Record:
		return r.record(ctx, job, step)
	}
	if err := r.advance(ctx, job, step); err != nil {
		return err
	}
	return r.save(ctx)
}

// advance takes a step after which the journal is to be saved.
func (r *run) advance(ctx context.Context, job job, step driver.Step) error {
	j := r.journal
	switch step := step.(type) {
	case driver.Write:
		err := job.write(ctx)
		if err == nil {
			driver.Written(j)
		}
		return err
	case driver.Verify:
		return job.verify(ctx)
	case driver.ConfirmRender:
		revision, err := r.verifier.confirmRender(ctx, step.Pool)
		if err == nil {
			driver.RenderConfirmed(j, step.Pool, revision)
		}
		return err
	case driver.RemovePolicy:
		err := r.policy.remove(ctx)
		j.Policy = j.Policy && err != nil
		return err
	case driver.CleanUp:
		left, err := r.cleanUp(ctx, job.Pools())
		if err == nil {
			driver.CleanedUp(j, left)
		}
		return err
	case driver.Unpause:
		lifted, err := r.pauser.unpause(ctx, step.Pool)
		if lifted {
			driver.Unpaused(j, step.Pool)
		}
		return err
	}
	return fmt.Errorf("the driver asked for the unknown step %T", step)
}

func (r *run) record(ctx context.Context, job job, step driver.Record) error {
	job.Record(r.journal, step)
	for _, note := range step.Notes {
		switch nodes := words.List(note.Nodes); note.Kind {
		case driver.Ungated:
			r.ungated = union(r.ungated, note.Nodes)
			r.report.warn(step.Pool, "%s moved ungated: the operator took it while pool %s was open or unpaused, before the gates had let it go. "+
				"No further node starts until it has passed them", nodes, step.Pool)
		case driver.Joined:
			r.progress.join(r.journal, r.watch.state(), step.Pool, note.Nodes)
			r.report.warn(step.Pool, "%s has joined pool %s with an older config, and needs the update too", nodes, step.Pool)
		case driver.LeftPool:
			r.report.warn(step.Pool, "%s has left pool %s during its rollout. This run no longer follows it, and no plan has shown what the move costs", nodes, step.Pool)
		case driver.LeftCluster:
			r.report.warn(step.Pool, "%s has left the cluster during the rollout of pool %s", nodes, step.Pool)
		}
	}
	err := r.save(ctx)
	if step.Failure == nil {
		return err
	}
	// Even if that save is lost, the nodes stay Pending, and the gates are asked for again.
	r.progress.fail(r.journal)
	return step.Failure
}
