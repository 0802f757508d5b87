// Package lock lets one run at a time write to a cluster, by way of a Lease.
//
// Start at [Acquire]. The lock is advisory, and no clock is trusted across
// machines: a waiter takes it over once it has itself seen it go unrenewed for
// its whole duration. A holder that was cut off therefore calls [Lock.Check]
// before each write.
//
// client-go's leader election is not used, because it gives its lease up during
// an outage of the API server, and a rollout of the control plane causes those.
package lock

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/plan"
)

const (
	// Name is the name of the Lease.
	Name = "poolform-lock"
	// staleAfter is the age at which a lease is taken over without waiting. It is far more than the clocks of two
	// machines should differ by.
	staleAfter = 10 * time.Minute
	// runSeparator separates the user's identity from the random ID of the run.
	runSeparator = "#"
)

// ErrLost means that another run has taken the lock, or that someone deleted it.
var ErrLost = errors.New("the lock was lost to another run")

// Options say which lock to take, and for whom.
type Options struct {
	Namespace string
	Identity  string
	Duration  time.Duration // in whole seconds
	// OnWait is called when another holder is in the way.
	OnWait func(Holder)
	// OnLost is called once, from any goroutine.
	OnLost func()
}

// Holder is who has a lock.
type Holder struct {
	Identity       string
	Since, Renewed time.Time
	Duration       time.Duration
}

// Lock is a held lock, which renews itself until Release.
type Lock struct {
	client  *kubeclient.Client
	options Options
	holder  string
	stop    context.CancelFunc
	done    chan struct{}

	mutex   sync.Mutex
	renewed time.Time // when the last renewal that succeeded was begun
	lost    bool
}

func ref(namespace string) plan.Ref { return kube.Leases.Ref(namespace, Name) }

// Read returns the holder, or nil if there is none.
func Read(ctx context.Context, c *kubeclient.Client, namespace string) (*Holder, error) {
	lease, err := get(ctx, c, namespace)
	if lease == nil || ptr.Deref(lease.Spec.HolderIdentity, "") == "" {
		return nil, err
	}
	return new(holderOf(lease)), nil
}

func get(ctx context.Context, c *kubeclient.Client, namespace string) (*coordinationv1.Lease, error) {
	o, err := c.Get(ctx, ref(namespace))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return kube.Leases.Of(o), err
}

func holderOf(lease *coordinationv1.Lease) Holder {
	identity := ptr.Deref(lease.Spec.HolderIdentity, "")
	if at := strings.LastIndex(identity, runSeparator); at >= 0 {
		identity = identity[:at]
	}
	return Holder{
		Identity: identity,
		Since:    ptr.Deref(lease.Spec.AcquireTime, metav1.MicroTime{}).Time,
		Renewed:  ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time,
		Duration: time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second,
	}
}

// Acquire waits for the lock until ctx ends. It returns NotFound if the namespace is missing.
func Acquire(ctx context.Context, c *kubeclient.Client, options Options) (*Lock, error) {
	l := &Lock{client: c, options: options, holder: options.Identity + runSeparator + rand.Text()[:8], done: make(chan struct{})}
	var abandoned string // the resourceVersion of a lease that was seen to run out
	for {
		l.renewed = time.Now()
		lease, err := get(ctx, c, options.Namespace)
		if err != nil {
			return nil, err
		}
		if lease != nil && !l.isOurs(lease) && lease.ResourceVersion != abandoned {
			if abandoned, err = l.awaitEnd(ctx); err != nil {
				return nil, err
			}
			continue
		}
		if err = l.claim(ctx, lease); err == nil {
			break
		}
		if raced := apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || lease != nil && apierrors.IsNotFound(err); !raced {
			return nil, err
		}
	}
	// The lock outlives ctx: a run that is interrupted still has pools to pause.
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	l.stop = stop
	go l.keepRenewing(renewing)
	return l, nil
}

func (l *Lock) isOurs(lease *coordinationv1.Lease) bool {
	return lease != nil && ptr.Deref(lease.Spec.HolderIdentity, "") == l.holder
}

func (l *Lock) claim(ctx context.Context, old *coordinationv1.Lease) error {
	now := metav1.NowMicro()
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: l.options.Namespace, Name: Name},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &l.holder, AcquireTime: &now, RenewTime: &now,
			LeaseDurationSeconds: new(int32(l.options.Duration / time.Second)),
		},
	}
	write := l.client.Create
	if old != nil {
		lease.UID, lease.ResourceVersion, write = old.UID, old.ResourceVersion, l.client.Update
	}
	_, err := write(ctx, ref(l.options.Namespace), kube.Leases.New(lease).JSON, kubeclient.WriteOptions{})
	return err
}

// awaitEnd watches the lease until it is gone, or has run out. Then it gives that lease's resourceVersion.
func (l *Lock) awaitEnd(ctx context.Context) (string, error) {
	cache, err := l.client.NewCache(ctx, kubeclient.Selection{Kind: kube.Leases.KindInfo, Namespace: l.options.Namespace, Fields: "metadata.name=" + Name})
	if err != nil {
		return "", err
	}
	defer cache.Stop()
	var told string
	for {
		state, changed := cache.Current()
		lease := kube.Leases.GetIn(state, l.options.Namespace, Name)
		if lease == nil {
			return "", nil
		}
		holder := holderOf(lease)
		if holder.Identity == "" || time.Since(holder.Renewed) > holder.Duration+staleAfter {
			return lease.ResourceVersion, nil
		}
		if told != holder.Identity && l.options.OnWait != nil {
			l.options.OnWait(holder)
		}
		told = holder.Identity
		select {
		case <-changed: // also when the watch breaks or mends: a holder cannot renew during an outage
		case <-time.After(holder.Duration):
			if cache.Err() == nil {
				return lease.ResourceVersion, nil
			}
		case <-ctx.Done():
			return "", fmt.Errorf("the cluster is locked by %s: %w", holder.Identity, context.Cause(ctx))
		}
	}
}

func (l *Lock) keepRenewing(ctx context.Context) {
	defer close(l.done)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(l.options.Duration / 5):
		}
		attempt, cancel := context.WithTimeout(ctx, l.options.Duration)
		err := l.renew(attempt)
		cancel()
		if errors.Is(err, ErrLost) {
			return
		}
	}
}

// renew proves that the lock is still ours, however long ago the last proof was.
func (l *Lock) renew(ctx context.Context) error {
	for {
		begun := time.Now()
		lease, err := get(ctx, l.client, l.options.Namespace)
		if err != nil {
			return err
		}
		if !l.isOurs(lease) {
			l.lose()
			return ErrLost
		}
		lease.Spec.RenewTime = new(metav1.NowMicro())
		_, err = l.client.Update(ctx, ref(l.options.Namespace), kube.Leases.New(lease).JSON, kubeclient.WriteOptions{})
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			continue
		}
		if err == nil {
			l.mutex.Lock()
			l.renewed = begun
			l.mutex.Unlock()
		}
		return err
	}
}

func (l *Lock) lose() {
	l.mutex.Lock()
	first := !l.lost
	l.lost = true
	l.mutex.Unlock()
	if first && l.options.OnLost != nil {
		l.options.OnLost()
	}
}

// Check returns nil if nobody can have taken the lock. When the last renewal is
// too old to be sure of that, it renews first.
func (l *Lock) Check(ctx context.Context) error {
	l.mutex.Lock()
	// The monotonic clock stands still while a laptop sleeps, so ask the wall clock too.
	lost, age := l.lost, max(time.Since(l.renewed), time.Since(l.renewed.Round(0)))
	l.mutex.Unlock()
	switch {
	case lost:
		return ErrLost
	case age < l.options.Duration/2:
		return nil
	}
	return l.renew(ctx)
}

// Release frees the lock. If it fails, the lock runs out by itself.
func (l *Lock) Release(ctx context.Context) error {
	l.stop()
	<-l.done
	for {
		lease, err := get(ctx, l.client, l.options.Namespace)
		if err != nil || !l.isOurs(lease) {
			return err
		}
		err = l.client.Delete(ctx, ref(l.options.Namespace), kubeclient.DeleteOptions{UID: lease.UID, ResourceVersion: lease.ResourceVersion})
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
	}
}
