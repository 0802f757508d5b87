package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

// Rollback undoes the applies that are held or were interrupted, or a part of them, as far as nothing has
// changed their objects since. Nodes that have already moved go back, through the gates.
func (e *Executor) Rollback(ctx context.Context, request RollbackRequest) (Result, error) {
	return e.do(ctx, func(ctx context.Context, r *run) (Outcome, error) {
		ended, err := r.resume(ctx, false)
		if err == nil {
			err = r.checkPartNames(request)
		}
		if ended != "" || err != nil {
			return ended, err
		}
		if len(r.journal.Applies) == 0 && len(r.journal.Pools) > 0 {
			return "", errors.New("poolform has paused " + words.List(r.journal.PoolNames()) +
				", but has no journal of what to undo: `poolform release` shows what is pending there, and rolls it out")
		}
		b := &rollingBack{run: r, allow: union(inheritedAllowances(r.journal.Allow), request.Allow)}
		if err := b.prepare(ctx, request); err != nil {
			return "", err
		}
		review, err := b.reviewProposal(ctx, b.proposal())
		if r.shown = review.plan; err != nil {
			return "", err
		}
		b.pointToPool()
		if ended, err := ask(request.Confirm, review.plan); ended != "" || err != nil {
			return ended, err
		}
		return b.rollBack(ctx, review)
	})
}

// rollingBack is a run of Rollback.
type rollingBack struct {
	*run
	allow []string
	// part is nil if everything is undone. applies are those that are, with only the writes that are.
	part    *journal.Part
	applies []journal.Apply
	undo    journal.Undo
	// kept has a sentence for each object that is left as it is.
	kept []string
	plan *plan.Plan
	// pools are those to pause, and wanted says what they should render.
	pools  []string
	wanted restoreTarget
}

// prepare works out the writes, and what they cost.
func (b *rollingBack) prepare(ctx context.Context, request RollbackRequest) (err error) {
	j := b.journal
	if b.part, err = choosePart(j, request, b.watch.base); err != nil {
		return err
	}
	b.applies = b.part.Of(j.Applies)
	before, returns := journal.PoolsBefore(b.applies), returnsOf(j, b.part)
	if _, err := b.awaitSRIOV(ctx, lists.Keys(before)); err != nil {
		return err
	}
	named := lists.Map(lists.Keys(returns), func(pool string) plan.Ref { return kube.MachineConfigs.Ref("", returns[pool]) })
	if err := b.read(ctx, nil, named...); err != nil {
		return err
	}
	planned := b.watch.base
	released := slices.ContainsFunc(lists.Keys(before), func(name string) bool { _, paused := j.Pools[name]; return !paused })
	// What stays held may need an entry of the disruption policy, just as a node that goes back does.
	if b.undo, b.kept, err = b.undoWrites(ctx, b.applies, b.part != nil || released || len(b.moved(kube.Nodes.List(planned))) > 0); err != nil {
		return err
	}
	if b.plan, err = b.planRollback(ctx, before, planner.Restore{Returns: returns, Sensitive: j.Sensitive, Allow: b.allow}); err != nil {
		return err
	}
	b.pools = union(sets.List(scopeOf(b.plan, b.undo.Writes, planned)), b.freed())
	if b.part != nil {
		if err := b.confine(); err != nil {
			return err
		}
	}
	b.wanted = expectedReturn(b.plan, planned, returns, before)
	b.wanted.markAll = j.Unfinished()
	b.plan = withFindings(b.plan, nil, b.notRestored(b.kept, b.wanted.unlikely)...)
	return nil
}

// freed lists the journal's pools that the rollback is to unpause.
func (b *rollingBack) freed() []string {
	if b.part == nil {
		return b.journal.PoolNames()
	}
	return b.part.Freed
}

func (b *rollingBack) proposal() proposal {
	return proposal{plan: withoutHeldBack(b.plan, b.watch.base), operation: journal.RollingBack, allow: b.allow, resumes: b.freed(), pauses: sets.List(movedPools(b.plan))}
}

// pointToPool tells a user who may only want to drop a hold that the rollback also moves pools that were released.
func (b *rollingBack) pointToPool() {
	released := sets.New[string]()
	for _, node := range b.plan.Nodes {
		if _, paused := b.journal.Pools[node.Pool]; !paused && node.Moves() && !node.Deferred {
			released.Insert(node.Pool)
		}
	}
	if held := b.journal.PoolNames(); b.part == nil && released.Len() > 0 && len(held) > 0 {
		b.report.notice("", "This also takes back what was released in pool %s. To undo only what is still held, run `poolform rollback --pool %s`",
			words.List(sets.List(released)), strings.Join(held, " --pool "))
	}
}

func (b *rollingBack) rollBack(ctx context.Context, review review) (Outcome, error) {
	if err := b.writer.dryRun(ctx, b.undo.Writes, b.pools); err != nil {
		return "", err
	}
	j, planned := b.journal, b.watch.base
	b.report.enter(StageJournal, "Noting the rollback in the journal")
	b.log.writes(b.undo.Writes)
	b.keepOthersWork()
	driver.DropLostNodes(j, review.lost)
	job := job{Run: driver.BeginRollback(j, b.observer.observe(planned), b.options.forDriver(review.usePolicy), b.undo, b.pools)}
	job.write = func(ctx context.Context) error {
		b.verifier.earlier = b.watch.state()
		b.report.enter(StageUndo, "Restoring %s", words.Count(len(b.undo.Writes), "object"))
		_, err := b.writer.write(ctx, b.undo.Writes)
		return err
	}
	job.verify = func(ctx context.Context) error { return b.verify(ctx, job.Run) }
	err := b.execute(ctx, job, b.pools)
	if err == nil {
		err = b.finish(ctx)
	}
	if left := lists.Filter(b.pools, func(name string) bool { return j.Pools[name].State == journal.Undoing }); err == nil && len(left) > 0 {
		err = notReturnedError{fmt.Errorf("pool %s still renders what has been changed since the apply%s", words.List(left), detailLines(b.kept))}
	}
	if err != nil {
		return "", b.stop(ctx, job, err)
	}
	b.noteLeftPaused()
	return Done, nil
}

// moved lists those of the nodes that were sent to another config since the journal began.
func (r *run) moved(nodes []*corev1.Node) []string {
	images := mco.ImagesOf(r.watch.base)
	return kube.Names(slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool {
		had := r.journal.Nodes[node.Name].Config
		return had == "" || images.Desired(node).String() == had
	}))
}

// planRollback says what going back costs.
func (b *rollingBack) planRollback(ctx context.Context, before map[string]journal.PoolBefore, restore planner.Restore) (*plan.Plan, error) {
	undo := b.undo
	state := withPauses(b.watch.base, func(pool *mcfgv1.MachineConfigPool) PauseKind {
		switch was := before[pool.Name]; {
		case pauseOf(pool).ours() && b.part != nil && !slices.Contains(b.part.Freed, pool.Name):
			return PausedByHold
		case pool.Spec.Paused && was.Pause == driver.PausedByOther:
			return PausedByOther
		case pauseOf(pool).ours() || pool.Spec.Paused && was.PausedByInput:
			return PausedByApply
		}
		return pauseOf(pool)
	})
	for _, w := range undo.Writes {
		change, err := changeOf(w, state.Get(w.Object()))
		if err != nil {
			return nil, err
		}
		// A disruption policy is widened now and narrowed later.
		if at := slices.IndexFunc(undo.Later, func(later journal.Write) bool { return later.Ref == w.Ref && !later.DeletesPool() }); at >= 0 {
			w.After, change.Write.Interim = undo.Later[at].After, change.Write.After
			final, err := changeOf(w, state.Get(w.Object()))
			if err != nil {
				return nil, err
			}
			change.Write.After = final.Write.After
		}
		restore.Changes = append(restore.Changes, change)
	}
	return planner.PlanRestore(restore, state, b.plannerOptions(ctx))
}

// expectedReturn says what each pool should render once a rollback's plan is carried out.
func expectedReturn(p *plan.Plan, planned *kube.State, returns map[string]string, before map[string]journal.PoolBefore) restoreTarget {
	wanted := restoreTarget{expected: map[string]*mcfgv1.MachineConfig{}, predicted: map[string]plan.Pool{}, from: planned}
	for _, pool := range p.Pools {
		switch old := kube.MachineConfigs.Get(planned, returns[pool.Name]); {
		case before[pool.Name].Pause == driver.PausedByOther:
			wanted.predicted[pool.Name] = plan.Pool{} // it stays paused, whatever it renders
		case old == nil:
			wanted.predicted[pool.Name] = pool
		default:
			if wanted.expected[pool.Name] = old; pool.Digest != "" && pool.Digest != mco.Digest(old) {
				wanted.unlikely = append(wanted.unlikely, pool.Name)
			}
		}
	}
	return wanted
}

func (r *run) notRestored(kept, pools []string) []plan.Finding {
	var findings []plan.Finding
	for _, object := range kept {
		findings = append(findings, plan.Finding{
			Code: plan.CodeNotRestored, Severity: plan.Warning, Summary: "Not restored: " + r.report.currentMask().Text(object),
			Fix: "If it should go back too, change it by hand or in its configuration.",
		})
	}
	if len(pools) > 0 {
		findings = append(findings, plan.Finding{
			Code: plan.CodeNotRestored, Severity: plan.Warning, Pools: pools,
			Summary: fmt.Sprintf("Pool %s will not return to its old config, so it stays paused if a node has an update due", words.List(pools)),
			Detail:  "Something that it renders from has been changed since the apply, and a rollback rolls out nothing new.",
			Fix:     "Undo that change and roll back again, or review and accept it with `poolform release --allow hold-changed`.",
		})
	}
	return findings
}

// verify approves the pools whose old config has returned. The others stay paused, in the state Undoing.
func (b *rollingBack) verify(ctx context.Context, run *driver.Run) error {
	b.report.enter(StageVerify, "Waiting for the old configs to return")
	wanted := b.wanted
	wanted.pools = b.existingPools(b.watch.state(), b.pools)
	state, err := b.verifier.awaitReturn(ctx, wanted)
	if err != nil {
		return err
	}
	members := mco.NodesByPool(state)
	pools := slices.DeleteFunc(slices.Clone(b.pools), func(name string) bool {
		return slices.Contains(wanted.pools, name) && !wanted.accepts(state, name, members[name])
	})
	if differences := nodeDifferences(planfile.Of(b.plan).Nodes, stepsOf(state), b.existingPools(state, pools), false); len(differences) > 0 {
		return unexpectedResultError{differences}
	}
	approvals := b.verifier.approvals(state, pools)
	for _, name := range lists.Filter(pools, b.part.Holds) {
		keepUnreviewed(b.journal.Pools[name], approvals[name])
	}
	b.verified(state, run, approvals, b.plan)
	return nil
}
