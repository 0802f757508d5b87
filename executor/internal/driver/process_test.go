package driver_test

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/journal"
)

// This file plays the executor: it takes the driver's steps in the model cluster. Each
// step is taken in parts, so that a crash or another actor can come between any two writes.

type command struct {
	kind string // one of those below
	// gated is --gate-command, and the rest are the flags of those names.
	gated, dropGates, allowLost, parallel, usePolicy bool
	soak                                             time.Duration
}

const (
	apply     = "apply"
	hold      = "apply --hold"
	unrelated = "unrelated apply"
	forget    = "forget"
	release   = "release"
	rollback  = "rollback"
)

const input = "configuration/test"

// process is one run of poolform. Nothing in it outlives a crash.
type process struct {
	*world
	command
	journal *journal.Journal
	run     *driver.Run
	opened  map[string]bool
	guarded map[string]int
	policy  driver.PolicyState
	// parts are what is left of the step under way.
	parts []func()
	// gates has the nodes of the gate commands that are running, by pool.
	gates map[string][]string
	// recovering is set until it has made safe what it found, and failure once it has stopped.
	recovering, windowClosed bool
	failure                  error
	verifying                []string
}

// copyOf copies a journal as storing and loading it does.
func copyOf(j *journal.Journal) *journal.Journal {
	encoded, _ := json.Marshal(j)
	copied := journal.New()
	if err := json.Unmarshal(encoded, copied); err != nil {
		panic(err)
	}
	return copied
}

func (w *world) start(c command) {
	// A sync of the node controller takes moments, so none outlasts the start of a process.
	for _, pool := range w.cluster.pools {
		for len(pool.syncing) > 0 {
			if n := w.cluster.sync(pool); n != nil {
				w.sent(pool, n)
			}
		}
	}
	p := &process{
		world: w, command: c, journal: clone(w.stored), recovering: true,
		opened: map[string]bool{}, guarded: map[string]int{}, gates: map[string][]string{},
	}
	if w.chance(20) {
		p.journal = copyOf(w.stored)
	}
	if w.cluster.policy != nil {
		p.policy = driver.PolicyPresent
	}
	p.journal.Policy = w.cluster.policy != nil
	driver.Reconcile(p.journal, p.observe(), w.cluster.policy)
	p.run = driver.NewRun(p.options())
	p.run.WindDown(p.policy)
	w.process = p
}

func (p *process) options() driver.Options {
	return driver.Options{
		Gates: journal.Gates{Command: p.gated, Soak: p.soak}, UsePolicy: p.usePolicy, Parallel: p.parallel,
		NodeTimeout: 10 * time.Minute, OperatorTimeout: 5 * time.Minute, QuietPeriod: 20 * time.Second,
	}
}

func (p *process) observe() *driver.Cluster {
	facts := p.cluster.observe(p.opened, p.guarded)
	if p.policy == driver.PolicyInForce && p.cluster.policy == nil {
		p.policy = driver.PolicyLost
	}
	facts.Policy, facts.WindowClosed = p.policy, p.windowClosed
	return facts
}

func (p *process) save() { p.stored = clone(p.journal) }

// clone is a cheap copyOf. The driver replaces the entries of these maps, and never changes what they point to.
func clone(j *journal.Journal) *journal.Journal {
	copied := *j
	copied.Pools, copied.Nodes, copied.Applies = maps.Clone(j.Pools), maps.Clone(j.Nodes), slices.Clone(j.Applies)
	return &copied
}

func (p *process) then(parts ...func()) { p.parts = append(p.parts, parts...) }

func (p *process) stop(cause error) {
	p.logf("stop: %v", cause)
	p.failure, p.parts = cause, nil
	clear(p.gates)
	p.run.WindDown(p.policy)
}

// begin is what the executor does between recovering and driving: it refuses, or puts its work into the journal.
func (p *process) begin() {
	j, facts := p.journal, p.observe()
	operation, resumes := journal.Applying, j.PoolNames()
	switch p.kind {
	case release:
		operation = journal.Releasing
	case rollback:
		operation = journal.RollingBack
	default:
		resumes = driver.Resumable(j, func(reservedFor []string) bool {
			return p.kind != forget && (len(reservedFor) == 0 || p.kind != unrelated && slices.Contains(reservedFor, input))
		})
	}
	halfWritten := len(j.Unverified()) > 0 && j.Operation != journal.RollingBack
	refused := p.kind == rollback && len(j.Applies) == 0 || halfWritten && p.kind != apply && p.kind != hold && p.kind != rollback ||
		// The plan shows such a render, and the user declines it.
		p.kind != rollback && slices.ContainsFunc(p.cluster.pools, func(pool *pool) bool {
			return pool.foreign || pool.rendered != pool.wanted() || pool.content == half && p.kind != apply && p.kind != hold
		})
	for _, name := range resumes {
		lost := driver.Lost(j, facts, name)
		missing := driver.MissingGates(j.Pools[name], operation, p.options().Gates) != journal.Gates{}
		refused = refused || p.kind != hold && (missing && !p.dropGates || len(lost) > 0 && !p.allowLost && p.kind != rollback)
	}
	if refused {
		p.process = nil
		return
	}
	if p.kind != hold {
		for _, name := range resumes {
			driver.DropLostNodes(j, driver.Lost(j, facts, name))
		}
	}
	p.logf("begin %+v", p.command)
	p.began(p.command, j, resumes)
	switch p.kind {
	case release:
		p.run, p.verifying = driver.BeginRelease(j, facts, p.options(), resumes), resumes
	case rollback:
		p.verifying = slices.Compact(slices.Sorted(slices.Values(slices.Concat(resumes, p.toWrite()))))
		p.run = driver.BeginRollback(j, facts, p.options(), journal.Undo{}, p.verifying)
	default:
		work := driver.Apply{Pools: map[string]driver.PoolEffect{}, Resumed: resumes, Hold: p.kind == hold, Input: []string{"Node/other"}}
		if p.kind == apply || p.kind == hold {
			work.Input = []string{input}
		}
		for _, name := range p.toWrite() {
			work.Pools[name], work.Entry.Writes = driver.PoolEffect{Moves: true}, []journal.Write{{}}
		}
		if p.kind == unrelated && p.chance(2) { // its writes could reach a pool, and turn out not to
			work.Pools[pick(p.world, p.cluster.pools...).name] = driver.PoolEffect{}
		}
		p.run = driver.BeginApply(j, facts, p.options(), work)
		p.verifying = slices.Sorted(maps.Keys(j.Applies[len(j.Applies)-1].Before))
	}
	for _, name := range p.verifying {
		if pool := p.cluster.pool(name); pool.paused {
			p.guarded[name] = pool.generation
		}
	}
	p.recovering = false
	p.save() // a run that ends before this has done nothing
}

// target is the content that the command gives to its pools, if any.
func (p *process) target() string {
	return map[string]string{apply: changed, hold: changed, rollback: old}[p.kind]
}

func (p *process) toWrite() (names []string) {
	before := journal.PoolsBefore(p.journal.Applies)
	for _, pool := range p.cluster.pools {
		if _, journalled := before[pool.name]; p.target() != "" && pool.content != p.target() && (p.kind != rollback || journalled) {
			names = append(names, pool.name)
		}
	}
	return names
}

// advance takes the next part of a step.
func (p *process) advance() {
	if len(p.parts) == 0 {
		p.plan(p.next(p.journal, p.observe(), p.run))
		return
	}
	part := p.parts[0]
	p.parts = p.parts[1:]
	part()
}

func (p *process) plan(step driver.Step) {
	switch step := step.(type) {
	case driver.Wait, driver.Finish:
	case driver.Record:
		p.logf("record %s: %s, wave %v, nodes %v, notes %v", step.Pool, step.Entry.State, step.Entry.Wave, step.Nodes, step.Notes)
	default:
		p.logf("%T%+v", step, step)
	}
	j := p.journal
	switch step := step.(type) {
	case driver.Pause:
		for _, name := range step.Pools {
			p.then(func() { p.pause(p.cluster.pool(name)) })
		}
	case driver.Write:
		for _, name := range p.toWrite() {
			for _, content := range []string{half, p.target()} {
				p.then(func() { p.write(p.cluster.pool(name), content) })
			}
		}
		p.then(func() { driver.Written(j) }, p.save)
	case driver.Verify:
		p.verify()
	case driver.ConfirmRender:
		pool := p.cluster.pool(step.Pool)
		if pool.rendered = pool.wanted(); pool.rendered != j.Pools[step.Pool].Approved.Rendered {
			p.stop(errors.New("the pool has moved"))
			return
		}
		driver.RenderConfirmed(j, step.Pool, p.observe().Pools[step.Pool].Revision)
		p.then(p.save)
	case driver.InstallPolicy:
		j.Policy = true
		p.then(p.save, func() { p.cluster.policy, p.policy = step.Pools, driver.PolicyInForce })
	case driver.RemovePolicy:
		p.then(func() { p.cluster.policy, p.policy, j.Policy = nil, driver.PolicyAbsent, false }, p.save)
	case driver.Label:
		for _, n := range p.cluster.nodes {
			if slices.Contains(step.Nodes, n.name) {
				p.then(func() { n.label = step.Value })
			}
		}
	case driver.Open:
		p.then(func() { p.open(p.cluster.pool(step.Pool)) })
	case driver.Record:
		p.run.Record(j, step)
		p.noted(step)
		if p.then(p.save); step.Failure != nil {
			p.then(func() { p.stop(step.Failure) })
		}
	case driver.RunGate:
		p.run.GateStarted(step)
		p.gates[step.Pool] = step.Nodes
	case driver.CleanUp:
		driver.CleanedUp(j, nil)
		p.then(p.save)
	case driver.Unpause:
		p.then(func() { p.unpause(p.cluster.pool(step.Pool)) }, p.save)
	case driver.Wait:
		// The controllers take seconds, so no timer runs out while one of them is in the middle of a sync.
		if !slices.ContainsFunc(p.cluster.pools, func(pool *pool) bool { return len(pool.syncing) > 0 && p.run.WindingDown() }) {
			p.run.Waited(step, 2*time.Second)
		}
		p.then(func() {}, func() {}) // it sleeps
	case driver.Stop:
		p.stop(step.Cause)
	case driver.Finish:
		p.finish()
	}
}

func (p *process) pause(pool *pool) {
	entry := p.journal.Pools[pool.name]
	if !pool.paused || pool.mark != "" || p.opened[pool.name] {
		pool.setPause(true, entry.Pause(), entry.ReservedFor())
	}
	delete(p.opened, pool.name)
	p.guarded[pool.name] = pool.generation
}

func (p *process) write(pool *pool, content string) {
	for name := range p.guarded {
		if !p.cluster.pool(name).paused {
			p.stop(driver.ErrPauseVanished)
			return
		}
	}
	delete(p.handedBack, pool.name)
	pool.content = content
	pool.revision++
	for _, n := range p.cluster.members(pool) {
		if delete(p.moves, n); p.journal.Pools[pool.name].Approved == nil {
			p.forgetGates(n) // what moved before the first write was no part of this rollout
		}
	}
}

func (p *process) open(pool *pool) {
	if pool.paused && pool.mark != "" && pool.rendered == p.journal.Pools[pool.name].Approved.Rendered {
		pool.setPause(false, "", nil)
		p.opened[pool.name] = true
		delete(p.guarded, pool.name)
	}
}

func (p *process) unpause(pool *pool) {
	entry := p.journal.Pools[pool.name]
	if pool.paused && pool.mark != "" && entry.Approved != nil && pool.rendered != entry.Approved.Rendered {
		return
	}
	if pool.mark != "" {
		pool.setPause(entry.Goal == journal.StayPaused && pool.paused, "", nil)
	}
	delete(p.opened, pool.name)
	delete(p.guarded, pool.name)
	p.handedBack[pool.name] = true
	driver.Unpaused(p.journal, pool.name)
}

func (p *process) verify() {
	approvals := map[string]*journal.Approval{}
	for _, name := range p.verifying {
		pool := p.cluster.pool(name)
		if pool.rendered = pool.wanted(); pool.foreign {
			p.stop(errors.New("a surprise"))
			return
		}
		delete(p.handedBack, name)
		approvals[name] = &journal.Approval{Rendered: pool.rendered, Revision: p.observe().Pools[name].Revision}
	}
	driver.Verified(p.journal, p.observe(), p.run, approvals)
	p.then(p.save)
}

func (p *process) finish() {
	if p.run.WindingDown() {
		p.checkSafe(p.journal)
	}
	switch {
	case p.failure != nil:
		p.process = nil
	case p.recovering:
		p.begin()
	default:
		driver.Finished(p.journal)
		p.then(p.save, func() { p.process = nil })
	}
}
