package planner

import (
	"encoding/json"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/check"
	"github.com/poolform/poolform/internal/diff"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/internal/model/upgrade"
	"github.com/poolform/poolform/plan"
)

// Options adjust a plan. The zero value gives the defaults.
type Options struct {
	// NodeTime is how long a node takes to drain and reboot, for the estimate. The default is what the
	// cluster's record of runs has measured, or else 10 minutes.
	NodeTime time.Duration
	// UpgradeTo, if set, is a version of OpenShift. The plan is then a preview of the upgrade to it, and cannot be applied.
	UpgradeTo string
	// Workloads, if set, returns the state with all pods and disruption budgets added, as
	// [cluster.Live.ReadWorkloads] does. It is called only if a node drains or a Tuned goes by pods' labels.
	Workloads func(*kube.State) (*kube.State, error)
}

// run holds one plan in the making.
type run struct {
	desired *plan.Desired
	// restoring is set if the writes are given, and do not come from desired.
	restoring *Restore
	// upgrade is set in the preview of an upgrade.
	upgrade []upgrade.Step
	mask    diff.Mask
	// before is the cluster as read, and after what it becomes.
	before, after *kube.State
	// present models before. rollout models the cluster while nodes update: all
	// is written, but policies that must outlive their files are still there.
	present, rollout *mco.Model

	imagesBefore, imagesAfter mco.Images

	resolved  changeset.Result
	changes   map[plan.Ref]*plan.Change
	predicted model.Prediction

	// unknownSRIOV lists, by node, the SR-IOV objects that may reach it and cannot be predicted.
	unknownSRIOV map[string][]plan.Reason

	markers map[string]bool
	// inferred stands in for rendered configs that a dump lacks, by name.
	inferred       map[string]*mcfgv1.MachineConfig
	currentRenders map[string]*currentRender // of the pools before the plan
	forecasts      map[string]*poolForecast  // of the pools after it
	nodePlans      []*nodePlan               // of the nodes, by name
	findings       []plan.Finding
}

// Plan predicts what would come of making the cluster match desired. With an
// empty desired it tells how the cluster stands. The error is a [plan.Diagnostics],
// or that of Workloads. A plan that must not be applied is no error, but has findings that say so.
func Plan(desired *plan.Desired, state *kube.State, options Options) (*plan.Plan, error) {
	r, err := options.predict(state, func(state *kube.State) (*run, error) {
		r, err := predictSinceBase(desired, state)
		if err == nil && options.UpgradeTo != "" {
			err = r.addUpgrade(options.UpgradeTo)
		}
		return r, err
	})
	if err != nil {
		return nil, err
	}
	p := r.outcome(options)
	r.noteSource()
	r.noteRefusals()
	r.noteWarnings()
	r.noteOutside()
	r.noteImagesWithoutPool()
	r.noteBlocked()
	r.noteSecondReboots()
	r.enforceGuard()
	r.note(check.Run(r.checkInput(p))...)
	if r.upgrade != nil {
		r.describeUpgrade(p)
		r.noteUpgrade()
	} else {
		r.noteAvoidableReboots()
	}
	p.Findings = r.finish()
	return p, nil
}

// outcome returns the plan without its findings.
func (r *run) outcome(options Options) *plan.Plan {
	p := &plan.Plan{
		Name:      r.desired.Name,
		Cluster:   r.identity(),
		Changes:   r.resolved.Changes,
		Outputs:   r.desired.Outputs,
		Targeting: r.resolved.Targeting,
		Pools:     r.pools(),
	}
	for _, n := range r.nodePlans {
		p.Nodes = append(p.Nodes, n.Node)
	}
	r.setNodeTimes(p, options.NodeTime)
	p.Estimate = estimate(p)
	return p
}

func (r *run) checkInput(p *plan.Plan) check.Input {
	return check.Input{
		Desired: r.desired, Before: r.before, Prediction: r.predicted,
		Plan: p, Origin: r.origin, Model: r.present,
	}
}

// Render returns the objects that desired stands for. With a state they are as
// apply would write them there, live encodings included. They may hold secrets.
func Render(desired *plan.Desired, state *kube.State) ([]json.RawMessage, error) {
	return changeset.Objects(desired, state)
}

// predict makes a prediction, and reads the pods and disruption budgets if they matter. It predicts a second time
// only if a Tuned selects nodes by their pods' labels. Otherwise only the checks use the pods.
func (o Options) predict(state *kube.State, predict func(*kube.State) (*run, error)) (*run, error) {
	r, err := predict(state)
	if err != nil || o.Workloads == nil {
		return r, err
	}
	byPods := tuning.GoesByPods(r.before) || tuning.GoesByPods(r.after)
	if !byPods && !slices.ContainsFunc(r.nodePlans, func(n *nodePlan) bool { return n.Drain }) {
		return r, nil
	}
	if state, err = o.Workloads(state); err != nil {
		return nil, err
	}
	if byPods {
		return predict(state)
	}
	for _, known := range []*kube.State{r.before, r.after} {
		known.Refresh(state, kube.Drained...)
	}
	return r, nil
}

func (r *run) identity() plan.Cluster {
	identity := plan.Cluster{Release: r.present.Release.Version}
	if version := kube.ClusterVersions.Get(r.before, "version"); version != nil {
		identity.ID = string(version.Spec.ClusterID)
	}
	if infrastructure := kube.Infrastructures.Get(r.before, "cluster"); infrastructure != nil {
		identity.Name = infrastructure.Status.InfrastructureName
	}
	return identity
}
