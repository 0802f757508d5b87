package kubeclient

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// ErrStopped is returned by waits on a Cache that was stopped.
var ErrStopped = errors.New("the watch on the cluster was stopped")

// Cache keeps a current copy of chosen objects, by listing and then watching.
// It outlasts expired watches and outages of any length. Each selection has its
// own watch, so a change to one kind may show before an earlier one to another.
//
// client-go's Reflector is not used, because it hides failed watches. A rollout
// must know when its view may be out of date, and [Cache.Err] tells it.
type Cache struct {
	client  *Client
	stop    context.CancelFunc
	stopped <-chan struct{}
	running sync.WaitGroup

	mutex      sync.Mutex
	selections []*cachedSelection
	live       *kube.State // the objects of all selections
	state      *kube.State // a copy of live to hand out; nil when live has changed since
	changed    chan struct{}
}

// cachedSelection is one selection's share of a Cache.
type cachedSelection struct {
	Selection
	objects map[plan.Ref]*kube.Object
	access  kube.Access
	version string // the resourceVersion that objects stand at
	broken  error  // why objects may be out of date
}

// NewCache lists the selections, which must not overlap, and keeps following them until ctx ends or Stop is called.
func (c *Client) NewCache(ctx context.Context, selections ...Selection) (*Cache, error) {
	ctx, stop := context.WithCancel(ctx)
	m := &Cache{client: c, stop: stop, stopped: ctx.Done(), live: kube.NewState(), changed: make(chan struct{})}
	for _, selection := range selections {
		m.selections = append(m.selections, &cachedSelection{Selection: selection})
	}
	lists, listing := errgroup.WithContext(ctx)
	for _, f := range m.selections {
		lists.Go(func() error {
			err := m.list(listing, c, f)
			if access, denied := Denied(err); denied && f.Optional {
				m.change(func() { f.access = access })
				return nil
			}
			return err
		})
	}
	if err := lists.Wait(); err != nil {
		stop()
		return nil, err
	}
	for _, f := range m.selections {
		if f.objects != nil {
			m.running.Go(func() { m.follow(ctx, f) })
		}
	}
	return m, nil
}

// Stop ends the watches and waits until they are gone.
func (m *Cache) Stop() {
	m.stop()
	m.running.Wait()
}

// State returns the objects as they are now. It never changes afterwards, and
// other callers share it: clone it before editing.
func (m *Cache) State() *kube.State {
	state, _ := m.Current()
	return state
}

// Current returns State, and a channel that is closed when that state or Err has changed.
func (m *Cache) Current() (*kube.State, <-chan struct{}) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.state == nil {
		m.state = m.live.Clone()
		for _, f := range m.selections {
			m.state.SetAccess(f.Kind, max(m.state.Access(f.Kind), f.access))
		}
	}
	return m.state, m.changed
}

// Err says why the state may be out of date. It is nil while every watch is open.
func (m *Cache) Err() error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, f := range m.selections {
		if f.broken != nil {
			return fmt.Errorf("watching %s: %w", f.Kind.Resource, f.broken)
		}
	}
	return nil
}

// Wait calls done now and after each change, until it reports true or fails, and
// returns the last state that it was given.
func (m *Cache) Wait(ctx context.Context, done func(*kube.State) (bool, error)) (*kube.State, error) {
	for {
		state, changed := m.Current()
		if ok, err := done(state); ok || err != nil {
			return state, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return state, ctx.Err()
		case <-m.stopped:
			return state, errors.Join(ErrStopped, ctx.Err())
		}
	}
}

// Await waits until the cache has seen the write that returned this object, so
// that State holds that or something later. The object must be in a selection.
func (m *Cache) Await(ctx context.Context, written *kube.Object) error {
	_, err := m.Wait(ctx, func(*kube.State) (bool, error) {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		watched := false
		for _, f := range m.selections {
			if f.Kind == written.Kind && f.objects != nil && (f.Namespace == "" || f.Namespace == written.Meta.GetNamespace()) {
				if watched = true; reached(f.version, written.Meta.GetResourceVersion()) {
					return true, nil
				}
			}
		}
		if !watched {
			return false, fmt.Errorf("%s is not being watched", written.Ref())
		}
		return false, nil
	})
	return err
}

// Newer reports whether a is a later version of an object than b.
func Newer(a, b *kube.Object) bool {
	return !reached(b.Meta.GetResourceVersion(), a.Meta.GetResourceVersion())
}

// reached reports whether the resourceVersion have is want, or a later one of the same kind.
func reached(have, want string) bool {
	order, err := resourceversion.CompareResourceVersion(have, want)
	return have == want || err == nil && order > 0
}

// change runs edit under the lock and wakes those who wait.
func (m *Cache) change(edit func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	edit()
	m.state = nil
	close(m.changed)
	m.changed = make(chan struct{})
}

func (m *Cache) list(ctx context.Context, c *Client, f *cachedSelection) error {
	list, err := c.List(ctx, f.Selection)
	if err != nil {
		return err
	}
	objects := make(map[plan.Ref]*kube.Object, len(list.Objects))
	for _, o := range list.Objects {
		objects[o.Ref()] = o
	}
	m.change(func() {
		for ref := range f.objects {
			m.live.Delete(ref)
		}
		for _, o := range objects {
			m.live.Put(o)
		}
		f.objects, f.version, f.access, f.broken = objects, list.ResourceVersion, f.Access(), nil
	})
	return nil
}

// follow keeps a selection current. It is the only writer of f, so it reads f without the lock.
func (m *Cache) follow(ctx context.Context, f *cachedSelection) {
	pauses := newBackoff()
	once := m.client.WithRetryTimeout(0)
	for stale := false; ; {
		var err error
		if stale {
			err = m.list(ctx, once, f)
		}
		if err == nil {
			stale = false
			err = once.Watch(ctx, f.Selection, f.version, func(event Event) {
				pauses = newBackoff()
				m.apply(f, event)
			})
		}
		if ctx.Err() != nil {
			return
		}
		// After any failure a list is the only proof of being current: an open
		// watch may still be replaying what was missed.
		if err != nil {
			stale = true
			m.change(func() { f.broken = err })
			if routine := apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge); !routine && m.client.onRetry != nil {
				m.client.onRetry(err)
			}
		}
		if sleep(ctx, nextPause(pauses, err)) != nil {
			return
		}
	}
}

func (m *Cache) apply(f *cachedSelection, event Event) {
	m.change(func() {
		f.version = event.Object.Meta.GetResourceVersion()
		switch event.Type {
		case watch.Added, watch.Modified:
			f.objects[event.Object.Ref()] = event.Object
			m.live.Put(event.Object)
		case watch.Deleted:
			delete(f.objects, event.Object.Ref())
			m.live.Delete(event.Object.Ref())
		}
	})
}
