package report

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/poolform/poolform/plan"
)

type step = chromedp.Action[chromedp.Void]

// browser starts a headless Chromium that makes no requests of its own.
func browser(t *testing.T) context.Context {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the tests that need a browser")
	}
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not on PATH")
	} else if err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.WindowSize(1400, 900),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.DisableGPU,
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), chromedp.WSURLReadTimeout(3*time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopTimer := context.WithTimeout(t.Context(), 5*time.Minute)
	ctx, stopProgram := chromedp.NewExecAllocator(ctx, options...)
	ctx, stopTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { stopTab(); stopProgram(); stopTimer() })
	return ctx
}

func open(t *testing.T, p *plan.Plan) step {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plan.html")
	if err := os.WriteFile(path, []byte(printed(t, func(w io.Writer) error { return HTML(w, p) })), 0o644); err != nil {
		t.Fatal(err)
	}
	return chromedp.Navigate("file://" + path)
}

func evaluate[T any](ctx context.Context, t *testing.T, expression string) T {
	t.Helper()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestThePageInABrowser(t *testing.T) {
	ctx := browser(t)
	run := func(t *testing.T, actions ...step) {
		t.Helper()
		if err := chromedp.Do(ctx, actions...); err != nil {
			t.Fatal(err)
		}
	}
	number := func(t *testing.T, expression string) int { return evaluate[int](ctx, t, expression) }
	panel := func(t *testing.T) string {
		return evaluate[string](ctx, t, `document.querySelector("aside").innerText`)
	}
	click := func(selector string) step { return chromedp.Click(chromedp.CSS(selector)) }
	const lit = `document.querySelectorAll(".node:not(.faded)").length`

	t.Run("a click on a node shows its reason and the difference", func(t *testing.T) {
		run(t, open(t, sample()), click(`[title="worker-3: reboot"]`))
		for _, want := range []string{"worker-3", "REBOOT", "kernel arguments", "50-nto-worker-rt (tuning.hcl:1)", "+ nosoftlockup"} {
			if text := panel(t); !strings.Contains(text, want) {
				t.Errorf("the panel lacks %q:\n%s", want, text)
			}
		}
		run(t, click(`[title="master-0: live"]`))
		if text := panel(t); !strings.Contains(text, "restart chronyd.service") || strings.Contains(text, "nosoftlockup") {
			t.Errorf("the panel is not master-0's:\n%s", text)
		}
	})

	t.Run("a click on a wave picks out its nodes", func(t *testing.T) {
		run(t, open(t, sample()), click(`[title="wave 1: worker-0, worker-1"]`))
		if got := number(t, lit); got != 2 {
			t.Errorf("%d nodes stand out", got)
		}
	})

	t.Run("2,000 nodes fit two screens and can be searched", func(t *testing.T) {
		run(t, open(t, large(2000)))
		if got := number(t, lit); got != 2000 {
			t.Errorf("%d nodes", got)
		}
		if height := number(t, `document.querySelector("section").offsetHeight`); height > 1800 {
			t.Errorf("the grid is %d pixels high", height)
		}
		if spill := number(t, `document.documentElement.scrollWidth - document.documentElement.clientWidth`); spill > 0 {
			t.Errorf("the page is %d pixels too wide", spill)
		}
		run(t, chromedp.SendKeys(chromedp.CSS("#find"), "node-1998"))
		if got, text := number(t, lit), panel(t); got != 1 || !strings.Contains(text, "node-1998") {
			t.Errorf("the search finds %d nodes and shows:\n%s", got, text)
		}
	})

	t.Run("foreign text stays text", func(t *testing.T) {
		run(t, open(t, hostile()))
		if got := number(t, `document.querySelectorAll("img, a, script").length + performance.getEntriesByType("resource").length`); got != 1 {
			t.Errorf("%d scripts, links, images and requests, where our script should be the only one", got)
		}
		if text := panel(t); !strings.Contains(text, "<img src=x onerror=alert(1)>") {
			t.Errorf("the text is not shown as it is:\n%s", text)
		}
	})
}

func TestThePageNamesEachFinding(t *testing.T) {
	p := sample()
	page := printed(t, func(w io.Writer) error { return HTML(w, p) })
	for _, finding := range p.Findings {
		if !strings.Contains(page, "<code>"+string(finding.Code)+"</code>") {
			t.Errorf("the page lacks %s", finding.Code)
		}
	}
}
