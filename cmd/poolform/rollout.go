package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/plan"
)

// writeFlags are those of every command that writes to a cluster.
func writeFlags() []cli.Flag {
	return append(liveFlags(),
		&cli.StringSliceFlag{Name: "snapshot", Hidden: true}, // only to say why it cannot be used
		switchFlag("auto-approve", "do not ask"),
		&cli.StringFlag{Name: "note", Usage: "say why, in `TEXT` that status and history show"},
		formatFlag("text", "json"), fullFlag(),
		&cli.DurationFlag{Name: "lock-timeout", Usage: "wait `DURATION` for another run to end", DefaultText: "no limit"},
	)
}

// rolloutFlags are those of every command that can move nodes.
func rolloutFlags() []cli.Flag {
	const pace, limits = "Pace and gates", "Time limits"
	return append(writeFlags(), nodeTimeFlag(),
		&cli.BoolFlag{Name: "parallel", Category: pace, Usage: "roll all pools out together", DisableDefaultText: true},
		&cli.StringFlag{Name: "until", Category: pace, Usage: "start no wave after `TIME`: 05:30, 2027-01-09T05:30:00Z, or 3h from now"},
		&cli.DurationFlag{Name: "soak", Category: pace, Usage: "a wave's nodes must stay healthy for `DURATION` before the next starts", DefaultText: "none"},
		&cli.StringFlag{Name: "gate-command", Category: pace, Usage: "run the shell `COMMAND` after each wave, and go on only if it succeeds; it is given $POOLFORM_POOL, $POOLFORM_NODES, $POOLFORM_WAVE, $POOLFORM_RENDERED_CONFIG, $POOLFORM_CONTEXT and, in a fleet, $POOLFORM_CLUSTER"},
		&cli.BoolFlag{Name: "drop-gates", Category: pace, Usage: "go on with a rollout without the --gate-command or --soak that it was begun with", DisableDefaultText: true},
		&cli.BoolFlag{Name: "no-admission-policy", Category: pace, Usage: "hold nodes back by pausing alone, which makes the gates best effort", DisableDefaultText: true},
		&cli.DurationFlag{Name: "node-timeout", Category: limits, Usage: "wait `DURATION` for a wave's nodes", DefaultText: "1h"},
		&cli.DurationFlag{Name: "operator-timeout", Category: limits, Usage: "wait `DURATION` for an operator", DefaultText: "5m"},
		&cli.DurationFlag{Name: "outage-timeout", Category: limits, Usage: "wait `DURATION` for an API server that has gone away", DefaultText: "30m"},
		&cli.DurationFlag{Name: "quiet-period", Category: limits, Usage: "a result that could not be predicted is final once it stands still for `DURATION`", DefaultText: "20s"},
	)
}

// rollout is one run of the executor, with the person or program that watches it.
type rollout struct {
	c        *cli.Context
	executor *executor.Executor
	progress report.Progress
	stream   *report.Stream // set for -o json
	approved bool
	shown    *plan.Plan
}

func newRollout(c *cli.Context, approved bool) (*rollout, error) {
	r := &rollout{c: c, approved: approved || c.Bool("auto-approve")}
	options, err := executorOptions(c)
	if err != nil {
		return nil, err
	}
	switch {
	case c.String("output") == "json":
		r.stream = new(report.NewStream(os.Stdout))
		r.progress = r.stream
	case canRedraw(os.Stderr):
		r.progress = report.Live(os.Stderr, styleOf(os.Stderr), terminalHeight)
	default:
		r.progress = report.Log(os.Stderr)
	}
	// Output can block, as after Ctrl-S, and must never keep a pool open.
	r.progress = report.Queued(r.progress)
	options.OnEvent = r.progress.Event
	from, err := onlySource(c)
	if err != nil {
		return nil, err
	}
	live, err := cluster.Connect(from.options)
	if err != nil {
		return nil, err
	}
	if r.executor, err = executor.New(live, options); err != nil {
		return nil, err
	}
	guardSignals(r.executor)
	return r, nil
}

func terminalHeight() int {
	if _, height, err := term.GetSize(int(os.Stderr.Fd())); err == nil && height > 0 {
		return height
	}
	return 24
}

func executorOptions(c *cli.Context) (executor.Options, error) {
	if c.IsSet("snapshot") {
		return executor.Options{}, usageErrorf(c, "%s writes to a live cluster, so it cannot take --snapshot. To try it with no cluster, use poolform-sandbox.", c.Command.Name)
	}
	options := executor.Options{
		Note: strings.TrimSpace(c.String("note")), Parallel: c.Bool("parallel"), Soak: c.Duration("soak"), NodeTime: c.Duration("node-time"),
		GateCommand: c.String("gate-command"), DropGates: c.Bool("drop-gates"), NoAdmissionPolicy: c.Bool("no-admission-policy"),
		NodeTimeout: c.Duration("node-timeout"), OperatorTimeout: c.Duration("operator-timeout"),
		QuietPeriod: c.Duration("quiet-period"), LockTimeout: c.Duration("lock-timeout"), OutageTimeout: c.Duration("outage-timeout"),
	}
	if slices.Min([]time.Duration{options.Soak, options.NodeTimeout, options.OperatorTimeout, options.QuietPeriod, options.LockTimeout, options.OutageTimeout}) < 0 {
		return options, usageErrorf(c, "a duration cannot be negative.")
	}
	if c.IsSet("gate-command") && isBlank(options.GateCommand) {
		return options, usageErrorf(c, "--gate-command is empty. Is a variable unset?")
	}
	if c.IsSet("until") {
		until, err := parseUntil(c.String("until"), time.Now())
		if err != nil {
			return options, usageErrorf(c, "%v", err)
		}
		options.Until = until
	}
	return options, nil
}

// longestWindow keeps `--until 05:30`, given at 05:31, from opening a window of a whole day.
const longestWindow = 12 * time.Hour

// parseUntil reads a timestamp, a duration from now, or the next time that the local clock shows.
func parseUntil(text string, now time.Time) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, nil
	}
	if duration, err := time.ParseDuration(text); err == nil {
		return now.Add(duration), nil
	}
	clock, err := time.Parse("15:04", text)
	if err != nil {
		return time.Time{}, fmt.Errorf("--until takes a time such as 05:30 or 2027-01-09T05:30:00Z, or a duration such as 3h, not %q", text)
	}
	at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), 0, 0, now.Location())
	if tomorrow := at.AddDate(0, 0, 1); at.Before(now) && tomorrow.Sub(now) <= longestWindow {
		return tomorrow, nil
	}
	return at, nil
}

func (r *rollout) show(p *plan.Plan) error {
	r.progress.Flush()
	r.shown = p
	if r.stream != nil {
		return r.stream.Plan(p)
	}
	return report.Text(os.Stdout, p, resultStyle(r.c))
}

// confirm shows the plan and asks.
func (r *rollout) confirm(p *plan.Plan) (bool, error) {
	if err := r.show(p); err != nil || r.approved {
		return err == nil, err
	}
	return askToGoAhead(r.c, clusterName(p.Cluster))
}

func askToGoAhead(c *cli.Context, where string) (bool, error) {
	if !isTerminal(os.Stdin) {
		return false, fmt.Errorf("there is no terminal to ask at, so nothing was written. Add --auto-approve to %s without asking", c.Command.Name)
	}
	fmt.Fprintf(os.Stderr, "\nGo ahead on %s? Only \"yes\" does: ", report.Clean(where))
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of input is a no
		answer <- strings.TrimSpace(line)
	}()
	select {
	case line := <-answer:
		return line == "yes", nil
	case <-c.Done():
		return false, c.Err()
	}
}

func clusterName(c plan.Cluster) string {
	if c.Name == "" {
		return "this cluster"
	}
	return "cluster " + c.Name
}

// end reports how the run went and gives the exit code.
func (r *rollout) end(result executor.Result, err error) error {
	r.progress.Flush()
	var failure error
	if result.Plan != nil && (errors.Is(err, executor.ErrFindings) && r.shown != result.Plan || err == nil && r.shown == nil) {
		failure = r.show(result.Plan)
	}
	if r.stream != nil {
		failure = errors.Join(failure, r.stream.Result(result, err))
	} else if err == nil {
		failure = errors.Join(failure, report.Result(os.Stdout, result, resultStyle(r.c)))
	}
	if failure != nil {
		say("The result could not be printed: %v", failure)
	}
	_, partWay := errors.AsType[*executor.StoppedError](err)
	switch {
	case partWay:
		say("Error: %v", err)
		return exitPartWay
	case errors.Is(err, executor.ErrFindings):
		say("Error: %v.", err)
		return exitStopped
	case err == nil && result.Outcome == executor.Declined:
		return exitFailed
	}
	return err
}
