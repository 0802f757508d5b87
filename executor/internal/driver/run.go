package driver

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
)

// Options are the command's flags.
type Options struct {
	Gates journal.Gates
	// UsePolicy is set if the admission policy is to hold nodes back.
	UsePolicy                                 bool
	Parallel                                  bool
	NodeTimeout, OperatorTimeout, QuietPeriod time.Duration
}

// Run is one command's share of the journal's work, with its timers. Nothing in it has to survive a crash.
type Run struct {
	Options
	// pools are those that it may roll out and unpause, with the control plane last.
	pools []string
	// takeOver has the pools whose pause, though someone else's, the input asks to lift.
	takeOver    map[string]bool
	windingDown bool
	// hadPolicy is set if the admission policy stood when the winding down began.
	hadPolicy bool

	waited map[timer]time.Duration
	// misses counts, by pool, the waves in a row of which the operator took no node.
	misses   map[string]int
	commands map[string]gateCommand
}

type timer struct {
	pool string
	what Event
}

// gateCommand is one run of the user's command.
type gateCommand struct {
	nodes []string
	ended bool
	err   error
}

// NewRun returns a run that moves no pool. Calling WindDown on it cleans up what an earlier run has left.
func NewRun(options Options) *Run {
	return &Run{
		Options: options, takeOver: map[string]bool{},
		waited: map[timer]time.Duration{}, misses: map[string]int{}, commands: map[string]gateCommand{},
	}
}

func (r *Run) drive(pool string) {
	if r.drives(pool) {
		return
	}
	r.pools = append(r.pools, pool)
	slices.SortFunc(r.pools, ComparePools)
}

// ComparePools orders pools as a rollout takes them: by name, with the control plane last.
func ComparePools(a, b string) int {
	last := []string{kube.ArbiterPool, kube.MasterPool}
	return cmp.Or(cmp.Compare(slices.Index(last, a), slices.Index(last, b)), cmp.Compare(a, b))
}

func (r *Run) leave(pool string) {
	r.pools = slices.DeleteFunc(r.pools, func(name string) bool { return name == pool })
}

func (r *Run) drives(pool string) bool { return slices.Contains(r.pools, pool) }

// Pools lists the pools that the run may move, in the order that it takes them.
func (r *Run) Pools() []string { return slices.Clone(r.pools) }

// TakesOver reports whether the run is to make someone else's pause on a pool its own.
func (r *Run) TakesOver(pool string) bool { return r.takeOver[pool] && !r.windingDown }

// WindDown makes the next steps pause what is open and remove the admission policy. They move no node.
func (r *Run) WindDown(policy PolicyState) {
	r.windingDown, r.hadPolicy = true, policy.Exists()
	clear(r.waited)
}

// WindingDown reports whether WindDown has been called.
func (r *Run) WindingDown() bool { return r.windingDown }

// Waited notes the time that a Wait took. Time in which the cluster could not be watched should be left out.
func (r *Run) Waited(wait Wait, elapsed time.Duration) {
	for _, awaited := range wait.For {
		r.waited[timer{awaited.Pool, awaited.Event}] += elapsed
	}
}

// GateStarted notes that the command of a RunGate is running.
func (r *Run) GateStarted(step RunGate) { r.commands[step.Pool] = gateCommand{nodes: step.Nodes} }

// GateEnded notes how a pool's gate command ended.
func (r *Run) GateEnded(pool string, err error) {
	if command, running := r.commands[pool]; running {
		r.commands[pool] = gateCommand{nodes: command.nodes, ended: true, err: err}
	}
}

// Record makes a step's change in the journal.
func (r *Run) Record(j *journal.Journal, step Record) {
	if wave := j.Pools[step.Pool].Wave; len(wave) > 0 && len(step.Entry.Wave) == 0 {
		if r.misses[step.Pool]++; slices.ContainsFunc(wave, func(name string) bool { return step.Nodes[name].Gate.Unchecked() }) {
			r.misses[step.Pool] = 0
		}
	}
	j.Pools[step.Pool] = step.Entry
	maps.Copy(j.Nodes, step.Nodes)
	for _, name := range step.Gone {
		delete(j.Nodes, name)
	}
	if step.restart {
		maps.DeleteFunc(r.waited, func(t timer, _ time.Duration) bool { return t.pool == step.Pool })
		if r.commands[step.Pool].ended {
			delete(r.commands, step.Pool)
		}
	}
}
