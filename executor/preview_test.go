package executor

import (
	"errors"
	"slices"
	"testing"

	"github.com/poolform/poolform/internal/sandbox/proxy"
	"github.com/poolform/poolform/plan"
)

func TestAPreviewShowsWhatARunWouldAskAboutAndWritesNothing(t *testing.T) {
	w := plain(t)
	through := w.proxy(proxy.Options{})
	previewer, blocks := w.via(through.Config(), Options{}), []string{file("worker", "w", "1"), file("master", "m", "1")}
	type summary struct {
		Reboots     int
		Work        bool
		Pools, Held []string
	}
	summarize := func(p Preview, err error) summary {
		w.check(err)
		return summary{p.Plan.Count(plan.Reboot), p.Work, append([]string(nil), p.Pools...), append([]string(nil), p.Held...)}
	}
	apply := func() (Preview, error) {
		return previewer.PreviewApply(t.Context(), Request{Desired: w.config(blocks...)})
	}
	release := func(pools ...string) (Preview, error) {
		return previewer.PreviewRelease(t.Context(), ReleaseRequest{Pools: pools})
	}

	w.equal("an apply", summarize(apply()), summary{Reboots: 7, Work: true})
	w.equal("a release with nothing held", summarize(release()), summary{})

	guarded := w.config(blocks...)
	guarded.Guard.MaxReboots = new(1)
	if stopped, err := previewer.PreviewApply(t.Context(), Request{Desired: guarded}); !errors.Is(err, ErrFindings) || !stopped.Plan.Stopped() {
		t.Errorf("with a guard: %v", err)
	}

	w.hold(blocks...)
	w.equal("an apply of what is held", summarize(apply()), summary{Reboots: 7, Held: []string{"master", "worker"}})
	w.equal("a release", summarize(release("worker", "absent")), summary{Reboots: 4, Work: true, Pools: []string{"worker"}})
	w.equal("a release of another pool", summarize(release("absent")), summary{})
	if at := slices.IndexFunc(through.Requests(), proxy.Request.IsWrite); at >= 0 {
		t.Errorf("a preview wrote to %s", through.Requests()[at].Path)
	}
}
