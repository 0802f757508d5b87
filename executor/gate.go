package executor

import (
	"context"
	"fmt"
	"sync"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/executor/internal/gate"
	"github.com/poolform/poolform/internal/words"
)

// gateRunner runs gate commands beside the driver's loop, which goes on watching the pools meanwhile.
type gateRunner struct {
	ctx     context.Context
	cancel  context.CancelFunc
	wake    chan<- struct{}
	command gate.Command
	running sync.WaitGroup

	mutex   sync.Mutex
	results map[string]error // by pool
}

func newGateRunner(ctx context.Context, watch *watcher, command gate.Command) *gateRunner {
	ctx, cancel := context.WithCancel(ctx)
	return &gateRunner{ctx: ctx, cancel: cancel, wake: watch.wake, command: command, results: map[string]error{}}
}

func (g *gateRunner) start(wave gate.Wave) {
	g.running.Go(func() {
		output, err := g.command.Run(g.ctx, wave)
		if g.ctx.Err() != nil {
			return // it was ended, which is no verdict on the nodes
		}
		if err != nil {
			err = fmt.Errorf("the gate command failed after wave %d of pool %s (%s): %w%s", wave.Number, wave.Pool, words.List(wave.Nodes), err, detailLines(output))
		}
		g.mutex.Lock()
		defer g.mutex.Unlock()
		g.results[wave.Pool] = err
		select {
		case g.wake <- struct{}{}:
		default:
		}
	})
}

// collect tells the driver of the commands that have ended.
func (g *gateRunner) collect(run *driver.Run) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for pool, err := range g.results {
		run.GateEnded(pool, err)
	}
	clear(g.results)
}

// stop ends the commands that still run, with their children.
func (g *gateRunner) stop() {
	g.cancel()
	g.running.Wait()
}
