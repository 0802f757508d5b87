package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

// maxConfirmations ends an apply to a cluster that changes faster than it can be planned.
const maxConfirmations = 10

// approve plans and asks the user. If the run is to go on, a.plan is then a fresh plan, made under the lock, with
// the outcome that the user confirmed. Otherwise approve returns how the run ends. If no other run is active it asks
// before it takes the lock, so that a declined run writes nothing at all.
func (a *applying) approve(ctx context.Context) (Outcome, error) {
	if err := a.reread(ctx); err != nil {
		return "", err
	}
	leftovers, err := a.leftovers(ctx)
	if err != nil {
		return "", err
	}
	if leftovers.any {
		if err := a.checkCluster(); err != nil {
			return "", err
		}
		if err := a.lockAndRead(ctx, leftovers); err != nil {
			return "", err
		}
	}
	var confirmed *plan.Plan
	for range maxConfirmations {
		if err := a.replan(ctx, confirmed); err != nil {
			return "", err
		}
		asked := sameOutcome(confirmed, a.plan)
		shown, ended, err := a.checkPlan(ctx)
		if !asked || err != nil {
			a.shown = shown
		}
		if asked || ended != "" || err != nil {
			return ended, err
		}
		if confirmed != nil {
			a.report.notice("", "The cluster has changed since the plan was shown")
		}
		a.warnOfImmediate(shown)
		if ended, err := ask(a.request.Confirm, shown); ended != "" || err != nil {
			return ended, err
		}
		// However long the answer took, the plan that is applied is made after it.
		if confirmed = a.plan; a.lock == nil {
			err = a.lockAndRead(ctx, leftovers)
		} else {
			err = a.reread(ctx)
		}
		if err != nil {
			return "", err
		}
	}
	return "", errors.New("the plan's outcome changes each time that it is made, so nothing was written: apply when the cluster is quieter")
}

func (a *applying) reread(ctx context.Context) error {
	return a.read(ctx, a.request.Desired, changeset.Named(a.request.Desired)...)
}

func (a *applying) lockAndRead(ctx context.Context, leftovers leftovers) error {
	if err := a.takeAndRecover(ctx, a.request.Desired, leftovers, true); err != nil {
		return err
	}
	if err := a.reread(ctx); err != nil {
		return err
	}
	a.request.Desired = leftToForget(a.request.Desired, a.journal, a.watch.base)
	return nil
}

// checkCluster refuses a saved plan that is for another cluster. It runs before any pool is paused.
func (a *applying) checkCluster() error {
	if a.request.Approved == nil {
		return nil
	}
	here, err := planner.Plan(&plan.Desired{}, a.watch.base, planner.Options{})
	if err != nil {
		return err
	}
	if other := planfile.OtherCluster(planfile.Cluster(a.request.Approved.Cluster), planfile.Cluster(here.Cluster)); other != "" {
		return &StaleError{Differences: []string{other}}
	}
	return nil
}

// replan plans against the last read. It first waits for a pause of the SR-IOV operator's, which would look like a user's.
func (a *applying) replan(ctx context.Context, confirmed *plan.Plan) error {
	for {
		if err := a.makePlan(ctx, confirmed); err != nil || a.plan.Stopped() {
			return err
		}
		writes, _, err := writesOf(a.plan, a.planned)
		if err != nil {
			return err
		}
		if waited, err := a.awaitSRIOV(ctx, lists.Keys(a.reach(writes))); !waited || err != nil {
			return err
		}
		if err := a.reread(ctx); err != nil {
			return err
		}
	}
}

func (a *applying) makePlan(ctx context.Context, confirmed *plan.Plan) (err error) {
	a.planned = a.watch.base
	if confirmed != nil {
		// The pods were checked a moment ago, and they are by far the largest thing to read.
		a.plan, err = planWithoutClusterVersion(a.request.Desired, a.planned, planner.Options{NodeTime: a.options.NodeTime})
		if err != nil || sameOutcome(confirmed, a.plan) {
			return err
		}
	}
	a.plan, err = planWithoutClusterVersion(a.request.Desired, a.planned, a.plannerOptions(ctx))
	return err
}

// sameOutcome reports whether a fresh plan has the outcome that was confirmed.
func sameOutcome(confirmed, fresh *plan.Plan) bool {
	return confirmed != nil && !fresh.Stopped() && len(planfile.Differences(planfile.Of(confirmed), planfile.Of(fresh))) == 0
}

// checkPlan returns the plan to show. If the apply goes ahead, the outcome and the error are both empty.
func (a *applying) checkPlan(ctx context.Context) (*plan.Plan, Outcome, error) {
	shown, request := a.plan, a.request
	if request.Hold {
		shown = onHold(a.plan)
	}
	if request.Approved != nil && !plan.HasFinding(shown.Findings, plan.CodeStartsUpgrade) {
		if differences := a.staleness(); len(differences) > 0 {
			return shown, "", &StaleError{Differences: differences}
		}
	}
	if shown.Stopped() {
		return shown, "", ErrFindings
	}
	if !a.hasWork() {
		a.noteLeftPaused()
		return shown, NothingToDo, nil
	}
	if err := a.objections(); err != nil {
		return shown, "", err
	}
	proposal := proposal{plan: shown, operation: journal.Applying, allow: request.Desired.Guard.Allow, pauses: sets.List(movedPools(a.plan)), holds: request.Hold}
	if !request.Hold {
		proposal.resumes = a.resumed()
	}
	var err error
	a.review, err = a.reviewProposal(ctx, proposal)
	return a.review.plan, "", err
}

func ask(confirm Confirm, p *plan.Plan) (Outcome, error) {
	if confirm == nil {
		return "", nil
	}
	if yes, err := confirm(p); err != nil || yes {
		return "", err
	}
	return Declined, nil
}

func (a *applying) staleness() []string {
	approved := planfile.Of(a.request.Approved)
	fingerprint := approved.Fingerprint()
	compare := planfile.Differences
	if slices.ContainsFunc(a.journal.Applies, func(apply journal.Apply) bool { return apply.Saved == fingerprint }) {
		compare = planfile.Excess
	}
	return append(compare(approved, planfile.Of(a.plan)), planfile.OtherWrites(a.request.Approved, a.plan)...)
}

// finishes reports whether the apply has something of an earlier run's to finish.
func (a *applying) finishes() bool {
	j := a.journal
	onlyHolds := !slices.ContainsFunc(j.PoolNames(), func(name string) bool { return j.Pools[name].State != journal.Held })
	return len(a.resumed()) > 0 || len(j.Unverified()) > 0 || onlyHolds && j.Stage != journal.AtRest || len(j.Pools) == 0 && !j.Empty()
}

func (a *applying) hasWork() bool {
	return len(a.plan.Changes) > 0 || a.plan.MovesNodes() || a.finishes() || len(a.acceptedHolds()) > 0
}

// objections says why a plan without errors still must not be applied now.
func (a *applying) objections() error {
	// A paused pool holds an upgrade up, so a rerun must still be able to end.
	if upgrade := kube.UpgradeOf(a.planned); upgrade != nil && !a.finishes() {
		return fmt.Errorf("the cluster is upgrading to %s, so nothing was written: apply when `oc adm upgrade` says that it is done", upgrade.To)
	}
	if a.options.windowClosed() && !a.request.Hold && a.plan.MovesNodes() && !a.finishes() {
		return fmt.Errorf("%w at %s, so nothing was written: give a later --until, or use --hold", driver.ErrWindowClosed, a.options.Until.Format(time.RFC3339))
	}
	return checkAbandoned(a.journal, a.input(), a.plan, a.planned)
}

func (a *applying) warnOfImmediate(p *plan.Plan) {
	things := sets.New[string]()
	var nodes []string
	for _, node := range p.Nodes {
		if len(node.Immediate) > 0 && (a.request.Hold || a.journal.Pools[node.Pool].Hold) {
			things.Insert(node.Immediate...)
			nodes = append(nodes, node.Name)
		}
	}
	if len(nodes) > 0 {
		a.report.warn("", "--hold does not delay %s. That takes effect on %s as soon as it is written", words.List(sets.List(things)), words.List(nodes))
	}
}
