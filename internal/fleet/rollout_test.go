package fleet

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/plan"
)

// rebooting is a plan in which these workers reboot.
func rebooting(nodes ...string) *plan.Plan {
	p := &plan.Plan{}
	for _, name := range nodes {
		p.Nodes = append(p.Nodes, plan.Node{Name: name, PoolBefore: "worker", Pool: "worker", Action: plan.Reboot, Drain: true, Caused: true})
	}
	return p
}

func previewed(name string, stage int, preview executor.Preview) *Cluster {
	c := &Cluster{Name: name, Stage: &stage, CheckNodes: func(context.Context, []string) error { return nil }}
	c.Run = func(context.Context, executor.Confirm) (executor.Result, error) {
		return executor.Result{Outcome: executor.Done}, nil
	}
	c.Show(preview)
	return c
}

func withWork(name string, stage int) *Cluster {
	return previewed(name, stage, executor.Preview{Plan: rebooting("worker-0"), Work: true})
}

func quiet(r Rollout) Rollout {
	r.OnEvent, r.OnEnd = func(executor.Event) {}, func(*Cluster) {}
	return r
}

type visit struct {
	stage      int
	start, end time.Time
	failed     bool
}

// playFleet rolls a random fleet out. Its runs never end at the same moment.
func playFleet(t *testing.T, random *rand.Rand, rollout Rollout) (visits []visit, due int, err error) {
	var mutex sync.Mutex
	var clusters []*Cluster
	for i, stage := 0, 0; i < 12; i, stage = i+1, stage+random.IntN(3)/2 {
		c := previewed(fmt.Sprint(i), stage, executor.Preview{Plan: rebooting(), Work: random.IntN(4) > 0})
		takes, fails := time.Duration(random.IntN(50))*time.Minute+1<<i, random.IntN(10) == 0
		c.Run = func(context.Context, executor.Confirm) (executor.Result, error) {
			start := time.Now()
			time.Sleep(takes)
			mutex.Lock()
			defer mutex.Unlock()
			if visits = append(visits, visit{stage, start, time.Now(), fails}); fails {
				return executor.Result{}, errors.New("the gate failed")
			}
			return executor.Result{Outcome: executor.Done}, nil
		}
		if clusters = append(clusters, c); c.HasWork() {
			due++
		}
	}
	err = quiet(rollout).Run(t.Context(), clusters)
	return visits, due, err
}

func TestStagesGoInOrderAndNothingStartsAfterAFailure(t *testing.T) {
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 17))
			rollout := Rollout{AtOnce: 1 + random.IntN(4), Soak: time.Duration(random.IntN(2)) * time.Minute}
			visits, due, err := playFleet(t, random, rollout)
			if failed := slices.ContainsFunc(visits, func(v visit) bool { return v.failed }); failed != (err != nil) || !failed && len(visits) != due {
				t.Fatalf("seed %d: %d of %d ran, and it ended with %v", seed, len(visits), due, err)
			}
			for _, v := range visits {
				running := 0
				for _, other := range visits {
					if !other.start.After(v.start) && other.end.After(v.start) {
						running++
					}
					if other.stage < v.stage && v.start.Before(other.end.Add(rollout.Soak)) || other.failed && !v.start.Before(other.end) {
						t.Fatalf("seed %d: %+v started in spite of %+v", seed, v, other)
					}
				}
				if running > rollout.AtOnce {
					t.Fatalf("seed %d: %d ran side by side", seed, running)
				}
			}
		})
	}
}

func TestASoakEndsAtTheFirstUnhealthyNodeAndARerunRepeatsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		canary, later, start := previewed("canary", 1, executor.Preview{Plan: rebooting(), Watched: []string{"worker-0"}}), withWork("later", 2), time.Now()
		canary.CheckNodes = func(_ context.Context, names []string) error {
			if time.Since(start) < 20*time.Minute {
				return nil
			}
			return errors.New(names[0] + " is not Ready")
		}
		err := quiet(Rollout{AtOnce: 1, Soak: time.Hour}).Run(t.Context(), []*Cluster{canary, later})
		if fmt.Sprint(err) != "canary did not pass the soak: worker-0 is not Ready" || canary.Started || later.Started || time.Since(start) != 20*time.Minute {
			t.Errorf("after %s: %v", time.Since(start), err)
		}
	})
}

func TestAnInterruptionStartsNoOtherCluster(t *testing.T) {
	for _, stage := range []int{1, 2} {
		ctx, interrupt := context.WithCancel(t.Context())
		first, second := withWork("first", 1), withWork("second", stage)
		rollout := quiet(Rollout{AtOnce: 1})
		rollout.OnEnd = func(*Cluster) { interrupt() }
		if err := rollout.Run(ctx, []*Cluster{first, second}); !errors.Is(err, context.Canceled) || !first.Written() || second.Started {
			t.Errorf("with the second in stage %d: %v", stage, err)
		}
	}
}

func TestARunIsHeldToWhatWasShown(t *testing.T) {
	master := rebooting("worker-0", "worker-1", "master-0")
	master.Nodes[2].Pool, master.Nodes[2].PoolBefore = "master", "master"
	write := rebooting("worker-0", "worker-1")
	write.Changes = []plan.Change{{Action: plan.Delete, Ref: plan.Ref{Kind: "MachineConfig", Name: "a"}}}
	for name, test := range map[string]struct {
		now     *plan.Plan
		refusal string
	}{
		"the same":                {now: rebooting("worker-0", "worker-1")},
		"a worker was replaced":   {now: rebooting("worker-0", "worker-7")},
		"another pool reboots":    {master, "master-0"},
		"another object is given": {write, "MachineConfig/a"},
	} {
		c := previewed("east", 1, executor.Preview{Plan: rebooting("worker-0", "worker-1"), Work: true})
		if yes, err := c.confirm(test.now); yes != (test.refusal == "") || !strings.Contains(fmt.Sprint(err), test.refusal) {
			t.Errorf("%s: %t, %v", name, yes, err)
		}
	}
}

func TestAStageThatDoesNotTryTheChangeCannotVouchForIt(t *testing.T) {
	// Each word is a pool. It rolls out, unless it is marked as paused or as idle.
	cluster := func(stage int, pools string) *Cluster {
		p := &plan.Plan{}
		for word := range strings.FieldsSeq(pools) {
			pool, mark, _ := strings.Cut(word, ":")
			p.Nodes = append(p.Nodes, plan.Node{Name: pool, Pool: pool, Action: plan.Reboot, Caused: mark != "idle", Deferred: mark == "paused"})
		}
		return previewed("cluster", stage, executor.Preview{Plan: p, Work: true})
	}
	for _, test := range []struct {
		canary, later string
		refused       bool
	}{
		{"worker:paused", "worker", true},
		{"worker master:paused", "worker master", true},
		{"east:paused", "west", true},
		{"worker", "worker:paused", false},
		{"worker:paused", "worker:paused", false},
		{"worker master:paused", "worker master:paused", false},
		{"worker:idle master:paused", "worker master:idle", false},
		{"worker infra:paused", "worker", false},
	} {
		if err := CheckOrder([]*Cluster{cluster(1, test.canary), cluster(2, test.later)}); (err != nil) != test.refused {
			t.Errorf("%+v: %v", test, err)
		}
		if err := CheckOrder([]*Cluster{cluster(1, test.canary), cluster(1, test.later)}); err != nil {
			t.Errorf("%+v in one stage: %v", test, err)
		}
	}
}
