package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
)

// standIn plays one controller. Its file registers it:
//
//	func init() { register(standIn{name: Tuning, share: 1, start: startTuning}) }
type standIn struct {
	name StandIn
	// share is its lag as a share of Behaviour.Lag.
	share float64
	// prepare, if set, adds what the controller would have made to a state that is about to be loaded.
	prepare func(*kube.State)
	// start runs once a load. What was loaded raises no event: start adds to the
	// queue only work that the state shows to be under way.
	start func(*world, *queue) handlers
}

// handlers are a running stand-in.
type handlers struct {
	// changed sees each change to an object, and adds keys to the queue. before is
	// nil for a new object and after for a deleted one. It must not block or write.
	changed func(before, after *kube.Object)
	// sync does the work for a key. An error has it retried: see errWaiting.
	sync func(ctx context.Context, key string) error
	// faultChanged, if set, runs when a fault is switched on or off.
	faultChanged func()
	// restart, if set, runs when the Machine Config Controller restarts.
	restart func()
}

var standIns []standIn

func register(s standIn) { standIns = append(standIns, s) }

// world is what the stand-ins of one load share: a copy of the cluster that
// follows it event by event. They need each event with what it replaced, since
// the real controllers' blind spots lie in which events they act on.
type world struct {
	client, controller *kubeclient.Client
	log                io.Writer
	lag                time.Duration
	rebootTime         time.Duration
	// loaded is the cluster before any stand-in ran.
	loaded *kube.State

	kinds    []*kube.KindInfo
	queues   map[StandIn]*queue
	handlers []handlers
	cancel   context.CancelFunc
	running  sync.WaitGroup
	changes  atomic.Int64
	events   sync.Mutex // one event at a time, from storing it to the last handler

	mu       sync.Mutex
	live     *kube.State
	snapshot *kube.State // nil once live has changed
	versions map[*kube.KindInfo]uint64
	moved    chan struct{} // closed at the next change
	faults   []Fault
	failure  error // the last sync that failed on a request
}

// startWorld reads the cluster and starts the stand-ins. ctx limits only the reading.
func (s *Sandbox) startWorld(ctx context.Context, behaviour Behaviour) (*world, error) {
	w := &world{
		client: s.client, controller: s.controller, log: s.log, lag: cmp.Or(behaviour.Lag, DefaultLag), faults: slices.Clone(behaviour.Faults),
		queues: map[StandIn]*queue{}, live: kube.NewState(), versions: map[*kube.KindInfo]uint64{}, moved: make(chan struct{}),
	}
	w.rebootTime = cmp.Or(behaviour.RebootTime, 2*w.lag)
	for _, kind := range kube.Kinds() {
		if namespaced, served := s.namespaced[kind]; !served {
			w.live.SetAccess(kind, kube.NotServed)
		} else if kind != kube.Leases.KindInfo {
			w.kinds = append(w.kinds, kind)
			w.live.SetAccess(kind, kube.Listed)
			w.live.SetNamespaced(kind, namespaced)
		}
	}
	if err := w.eachKind(func(kind *kube.KindInfo) error { return w.relist(ctx, kind) }); err != nil {
		return nil, err
	}
	w.loaded = w.state()
	ctx, w.cancel = context.WithCancel(context.WithoutCancel(ctx))
	for _, standIn := range standIns {
		lag, set := behaviour.Lags[standIn.name]
		if !set {
			lag = time.Duration(float64(w.lag) * standIn.share)
		}
		// The real retry timers stop growing at some 16 lags.
		q := newQueue(lag, max(16*w.lag, 2*time.Second), &w.changes)
		h := standIn.start(w, q)
		w.queues[standIn.name], w.handlers = q, append(w.handlers, h)
		w.running.Go(func() {
			q.run(ctx, h.sync, func(key string, err error) { w.fail(fmt.Errorf("%s: %s: %w", standIn.name, key, err)) })
		})
	}
	for _, kind := range w.kinds {
		w.running.Go(func() { w.follow(ctx, kind) })
	}
	return w, nil
}

func (w *world) stop() {
	w.cancel()
	w.running.Wait()
}

func (w *world) eachKind(do func(*kube.KindInfo) error) error {
	var group errgroup.Group
	for _, kind := range w.kinds {
		group.Go(func() error { return do(kind) })
	}
	return group.Wait()
}

// state returns the cluster as last seen, which includes the stand-ins' own
// writes. It never changes afterwards and is shared: clone it before editing.
func (w *world) state() *kube.State {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.snapshot == nil {
		w.snapshot = w.live.Clone()
	}
	return w.snapshot
}

// fault reports whether a fault is on, for all nodes or for this one, which may be "".
func (w *world) fault(fault Fault, node string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Contains(w.faults, fault) || slices.Contains(w.faults, fault.On(node))
}

func (w *world) logf(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	fmt.Fprintf(w.log, time.Now().Format("15:04:05.000 ")+format+"\n", args...)
}

func (w *world) fail(err error) {
	w.logf("will retry: %v", err)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failure = err
}

func (w *world) follow(ctx context.Context, kind *kube.KindInfo) {
	for ctx.Err() == nil {
		w.mu.Lock()
		from := strconv.FormatUint(w.versions[kind], 10)
		w.mu.Unlock()
		err := w.client.Watch(ctx, kubeclient.Selection{Kind: kind}, from, func(event kubeclient.Event) {
			if event.Type != watch.Bookmark {
				w.see(event.Object, event.Type == watch.Deleted)
			}
			w.advance(kind, event.Object.Meta.GetResourceVersion())
		})
		for err != nil && ctx.Err() == nil {
			pause(ctx, 100*time.Millisecond)
			err = w.relist(ctx, kind)
		}
	}
}

// relist brings a kind up to date, raising an event for each difference.
func (w *world) relist(ctx context.Context, kind *kube.KindInfo) error {
	list, err := w.client.List(ctx, kubeclient.Selection{Kind: kind})
	if err != nil {
		return err
	}
	listed := kube.NewState(list.Objects...)
	for _, o := range w.state().List(kind) {
		if listed.Get(o.Ref()) == nil {
			w.see(o, true)
		}
	}
	for _, o := range list.Objects {
		w.see(o, false)
	}
	w.advance(kind, list.ResourceVersion)
	return nil
}

func (w *world) see(o *kube.Object, gone bool) {
	w.events.Lock()
	defer w.events.Unlock()
	w.mu.Lock()
	before, after := w.live.Get(o.Ref()), o
	if gone {
		w.live.Delete(o.Ref())
		before, after = o, nil
	} else {
		w.live.Put(o)
	}
	w.snapshot = nil
	w.mu.Unlock()
	if before != nil && after != nil && bytes.Equal(unversioned(before), unversioned(after)) {
		return
	}
	w.changes.Add(1)
	for _, h := range w.handlers {
		h.changed(before, after)
	}
}

// unversioned is an object without its resourceVersion. The first write to a
// loaded object may do no more than respell it in etcd, which must wake nobody.
func unversioned(o *kube.Object) []byte {
	return bytes.Replace(o.JSON, fmt.Appendf(nil, `"resourceVersion":%q`, o.Meta.GetResourceVersion()), nil, 1)
}

func (w *world) advance(kind *kube.KindInfo, version string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.versions[kind] = kube.Revision(version)
	close(w.moved)
	w.moved = make(chan struct{})
}

func versionOf(o *kube.Object) uint64 { return kube.Revision(o.Meta.GetResourceVersion()) }

// await waits until seen, which runs under the lock, holds.
func (w *world) await(ctx context.Context, seen func() bool) error {
	for {
		w.mu.Lock()
		done, moved := seen(), w.moved
		w.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// either returns the newer side of an event.
func either(before, after *kube.Object) *kube.Object { return cmp.Or(after, before) }

// respecified reports whether an event creates or deletes an object, or changes its spec.
func respecified(before, after *kube.Object) bool {
	return before == nil || after == nil || before.Meta.GetGeneration() != after.Meta.GetGeneration()
}
