package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
)

// RebootsAnnotation counts, on each node, the times that it has gone down since the load.
const RebootsAnnotation = "sandbox.poolform.io/reboots"

// Reboots returns how often each node has gone down. Nodes that never have are left out.
func (s *Sandbox) Reboots(ctx context.Context) (map[string]int, error) {
	nodes, err := s.client.List(ctx, kubeclient.Selection{Kind: kube.Nodes.KindInfo})
	reboots := map[string]int{}
	for _, node := range nodes.Objects {
		if count, _ := strconv.Atoi(node.Meta.GetAnnotations()[RebootsAnnotation]); count > 0 {
			reboots[node.Meta.GetName()] = count
		}
	}
	return reboots, err
}

// act runs do on the stand-ins of the present load, between two events. It panics
// if there are none, which is a mistake in the calling test.
func (s *Sandbox) act(do func(*world)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.world == nil {
		panic("sandbox: no stand-ins are running: call Load first, without Behaviour.Still")
	}
	s.world.events.Lock()
	defer s.world.events.Unlock()
	do(s.world)
}

// SetFault switches a fault on or off. What it has broken heals when it goes off.
func (s *Sandbox) SetFault(fault Fault, on bool) {
	s.act(func(w *world) {
		w.mu.Lock()
		w.faults = slices.DeleteFunc(w.faults, func(other Fault) bool { return other == fault })
		if on {
			w.faults = append(w.faults, fault)
		}
		w.mu.Unlock()
		for _, h := range w.handlers {
			if h.faultChanged != nil {
				h.faultChanged()
			}
		}
	})
}

// Freeze keeps a stand-in from starting any sync until thaw is called. It makes
// a lag as long as a test needs, whatever the load on the machine.
func (s *Sandbox) Freeze(name StandIn) (thaw func()) {
	var q *queue
	s.act(func(w *world) { q = w.queues[name] })
	q.freeze(true)
	return func() { q.freeze(false) }
}

// RestartController does what a restart of the Machine Config Controller does:
// it looks at everything again, and gives each custom pool its own 97- and 98- configs.
func (s *Sandbox) RestartController() {
	s.act(func(w *world) {
		for _, h := range w.handlers {
			if h.restart != nil {
				h.restart()
			}
		}
	})
}

// State returns the cluster as the stand-ins last saw it, without Leases. It is
// shared: clone it before editing. After Settle it is current.
func (s *Sandbox) State() (state *kube.State) {
	s.act(func(w *world) { state = w.state() })
	return state
}

// Settle waits until the stand-ins have seen every write made so far and have
// nothing left to do, which proves that what has not happened will not. It does
// not wait for frozen stand-ins. One that is stuck gets one more try after each change.
func (s *Sandbox) Settle(ctx context.Context) error {
	var w *world
	s.act(func(present *world) { w = present })
	for {
		if idle, syncs := w.idle(); idle {
			if err := w.eachKind(func(kind *kube.KindInfo) error { return w.catchUp(ctx, kind) }); err != nil && ctx.Err() == nil {
				return err
			}
			if idle, later := w.idle(); idle && later == syncs && ctx.Err() == nil {
				return nil
			}
		}
		if pause(ctx, 10*time.Millisecond); ctx.Err() != nil {
			w.mu.Lock()
			defer w.mu.Unlock()
			return fmt.Errorf("the stand-ins did not settle: %w", errors.Join(ctx.Err(), w.failure))
		}
	}
}

func (w *world) idle() (idle bool, syncs int) {
	w.events.Lock()
	defer w.events.Unlock()
	idle = true
	for _, q := range w.queues {
		quiet, count := q.idle()
		idle, syncs = idle && quiet, syncs+count
	}
	return idle, syncs
}

// catchUp waits until the world holds what a list of the kind holds, or something later.
func (w *world) catchUp(ctx context.Context, kind *kube.KindInfo) error {
	list, err := w.client.List(ctx, kubeclient.Selection{Kind: kind, MetadataOnly: true})
	if err != nil {
		return err
	}
	at := kube.Revision(list.ResourceVersion)
	return w.await(ctx, func() bool {
		return w.versions[kind] >= at || len(w.live.List(kind)) == len(list.Objects) &&
			!slices.ContainsFunc(list.Objects, func(listed *kube.Object) bool {
				seen := w.live.Get(listed.Ref())
				return seen == nil || versionOf(seen) < versionOf(listed)
			})
	})
}
