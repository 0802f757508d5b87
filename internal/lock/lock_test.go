package lock_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/lock"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/proxy"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

const namespace = "default"

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func cluster(t *testing.T) (*rest.Config, *kubeclient.Client) {
	config := sandboxtest.Load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{Still: true}).Config()
	return config, must(kubeclient.New(config))
}

func as(identity string, duration time.Duration) lock.Options {
	return lock.Options{Namespace: namespace, Identity: identity, Duration: duration}
}

func acquire(t *testing.T, c *kubeclient.Client, options lock.Options) *lock.Lock {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), sandboxtest.Timeout)
	defer cancel()
	held, err := lock.Acquire(ctx, c, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = held.Release(context.WithoutCancel(t.Context())) }) // the test may have released it
	return held
}

func TestOnlyOneRunHoldsTheLockAtATime(t *testing.T) {
	_, c := cluster(t)
	var inside, turns atomic.Int32
	var runs sync.WaitGroup
	for range 5 {
		runs.Go(func() {
			held := must(lock.Acquire(t.Context(), c, as("same@host", time.Hour)))
			if inside.Add(1) != 1 {
				t.Error("two runs hold the lock")
			}
			must(lock.Read(t.Context(), c, namespace)) // it gives the others time to get in
			inside.Add(-1)
			turns.Add(1)
			if err := held.Release(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	if holder := must(lock.Read(t.Context(), c, namespace)); holder != nil || turns.Load() != 5 {
		t.Errorf("after %d turns the holder is %+v", turns.Load(), holder)
	}
}

func TestAWaiterIsToldWhoHoldsTheLock(t *testing.T) {
	_, c := cluster(t)
	acquire(t, c, as("pipeline#7@host", time.Hour))
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	var told string
	options := as("second", time.Hour)
	options.OnWait = func(holder lock.Holder) { told = holder.Identity; giveUp() }
	_, err := lock.Acquire(ctx, c, options)
	if told != "pipeline#7@host" || err == nil || !strings.Contains(err.Error(), "locked by pipeline#7@host") {
		t.Errorf("told of %q, and got %v", told, err)
	}
}

func TestALeaseThatEndedLongAgoIsTakenWithoutWaiting(t *testing.T) {
	_, c := cluster(t)
	lease := kube.Leases.New(&coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: lock.Name},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new("dead"), LeaseDurationSeconds: new(int32(3600)), RenewTime: &metav1.MicroTime{Time: time.Now().Add(-24 * time.Hour)},
		},
	})
	must(c.Create(t.Context(), lease.Ref(), lease.JSON, kubeclient.WriteOptions{}))
	options := as("next", time.Hour)
	options.OnWait = func(lock.Holder) { t.Error("it waited") }
	acquire(t, c, options)
	if holder := must(lock.Read(t.Context(), c, namespace)); holder.Identity != "next" {
		t.Errorf("the holder is %+v", holder)
	}
}

func TestAHolderThatWasCutOffLearnsOfItsLossAndLeavesTheNewLockAlone(t *testing.T) {
	config, c := cluster(t)
	network := must(proxy.Start(config, proxy.Options{}))
	t.Cleanup(network.Stop)
	var losses atomic.Int32
	options := as("first", time.Second)
	options.OnLost = func() { losses.Add(1) }
	first := acquire(t, must(kubeclient.New(network.Config())), options)

	network.Outage(true)
	second := acquire(t, c, as("second", time.Hour))
	network.Outage(false)

	if err := first.Check(t.Context()); !errors.Is(err, lock.ErrLost) {
		t.Errorf("the first holder's check gave %v", err)
	}
	if err := errors.Join(first.Release(t.Context()), second.Check(t.Context())); err != nil || losses.Load() != 1 {
		t.Errorf("got %v, and %d reports of the loss", err, losses.Load())
	}
	if holder := must(lock.Read(t.Context(), c, namespace)); holder == nil || holder.Identity != "second" {
		t.Errorf("the holder is %+v", holder)
	}
}

func TestAnOutageAloneDoesNotCostTheLock(t *testing.T) {
	config, _ := cluster(t)
	network := must(proxy.Start(config, proxy.Options{}))
	t.Cleanup(network.Stop)
	held := acquire(t, must(kubeclient.New(network.Config())), as("first", time.Second))

	network.Outage(true)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	<-ctx.Done() // the lease has run out by now
	if err := held.Check(ctx); err == nil || errors.Is(err, lock.ErrLost) {
		t.Errorf("during the outage, the check gave %v", err)
	}
	network.Outage(false)
	if err := held.Check(t.Context()); err != nil {
		t.Errorf("after the outage, the check gave %v", err)
	}
}
