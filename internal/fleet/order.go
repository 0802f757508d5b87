package fleet

import (
	"context"
	"sync"
)

// lookAhead is how many results for each worker may wait behind an earlier one that is slow, such as a cluster that does not answer.
const lookAhead = 4

// InOrder works on up to limit items at a time, and hands the results to take in the order of the items. Only a few
// results are held at any time. It stops at take's first error, or when ctx ends, and leaves no work running.
func InOrder[T, R any](ctx context.Context, items []T, limit int, work func(context.Context, T) R, take func(T, R) error) error {
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()
	slots := make(chan struct{}, limit)
	results := make([]chan R, 0, len(items))
	for i, item := range items {
		for len(results) < min(len(items), i+limit*lookAhead) {
			next, result := items[len(results)], make(chan R, 1)
			results = append(results, result)
			workers.Go(func() {
				slots <- struct{}{}
				defer func() { <-slots }()
				if ctx.Err() == nil {
					result <- work(ctx, next)
				}
			})
		}
		select {
		case result := <-results[i]:
			if ctx.Err() == nil {
				if err := take(item, result); err != nil {
					return err
				}
			}
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}
