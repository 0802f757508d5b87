package fleet

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestResultsComeInOrderAndFewAreHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 3
		items := make([]int, 100)
		for i := range items {
			items[i] = i
		}
		var running, held atomic.Int32
		var got []int
		err := InOrder(t.Context(), items, limit, func(_ context.Context, i int) int {
			if running.Add(1) > limit || held.Add(1) > limit*lookAhead {
				t.Errorf("at %d, %d are running and %d are held", i, running.Load(), held.Load())
			}
			defer running.Add(-1)
			time.Sleep(time.Hour / time.Duration(1+i*i))
			return i
		}, func(_, result int) error {
			held.Add(-1)
			got = append(got, result)
			return nil
		})
		if err != nil || !slices.Equal(got, items) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

// synctest fails the test if any work is left running.
func TestAnErrorEndsTheWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full, start := errors.New("the disk is full"), time.Now()
		err := InOrder(t.Context(), []time.Duration{0, time.Hour, time.Hour}, 3, func(ctx context.Context, takes time.Duration) bool {
			select {
			case <-ctx.Done():
			case <-time.After(takes):
			}
			return true
		}, func(time.Duration, bool) error { return full })
		if !errors.Is(err, full) || time.Since(start) > 0 {
			t.Errorf("after %s: %v", time.Since(start), err)
		}
	})
}
