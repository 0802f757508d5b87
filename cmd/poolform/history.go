package main

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/internal/history"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/report"
)

func historyCommand() *cli.Command {
	return &cli.Command{
		Name:      "history",
		Usage:     "Show how pools came to their configs, and why a node last rebooted",
		ArgsUsage: "[NODE|POOL]",
		Description: `Lists the rendered configs, with what each changed, what that cost, and who wrote the
object behind it. It also covers changes that poolform did not make.

$ poolform history worker-2
$ poolform history worker --since 24h
$ poolform history --snapshot must-gather.tar.gz`,
		Flags: append(sourceFlags(), formatFlag("text", "json", "markdown"), fullFlag(),
			&cli.StringFlag{Name: "since", Usage: "leave out what is older than `TIME`: 24h or 7d ago, 2027-01-09, or 2027-01-09T05:30:00Z"},
		),
		Before: arguments(0, 1),
		Action: runHistory,
	}
}

func runHistory(c *cli.Context) error {
	since := func(time.Time) time.Time { return time.Time{} }
	if c.IsSet("since") {
		var err error
		if since, err = parseSince(c.String("since")); err != nil {
			return usageErrorf(c, "%v.", err)
		}
	}
	from, err := onlySource(c)
	if err != nil {
		return err
	}
	find := func(source history.Source) (history.Subject, error) {
		if c.NArg() == 0 {
			return history.Subject{}, nil
		}
		return source.Find(c.Args().First(), history.NodeSubject, history.PoolSubject)
	}
	source, err := from.readPast(c.Context, nil, func(state *kube.State) (int, []string) {
		subject, err := find(history.Source{State: state})
		if err != nil {
			return 0, nil
		}
		return math.MaxInt, history.PoolsOf(state, subject)
	})
	if err != nil {
		return err
	}
	subject, err := find(source)
	if err != nil {
		return err
	}
	now := time.Now()
	if from.snapshot != "" && c.IsSet("since") {
		now = history.Taken(source.State)
	}
	return printReport(c, report.Story{Story: history.Tell(source, subject, since(now))})
}

// parseSince reads a timestamp, a date in UTC, or a duration before the present, which may be in days.
func parseSince(text string) (func(now time.Time) time.Time, error) {
	text = strings.TrimSpace(text)
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return func(time.Time) time.Time { return at }, nil
		}
	}
	spelt, factor := text, time.Duration(1)
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		spelt, factor = days+"h", 24
	}
	duration, err := time.ParseDuration(spelt)
	if err != nil || duration <= 0 || duration > math.MaxInt64/factor {
		return nil, fmt.Errorf("--since takes a duration such as 24h or 7d, or a time such as 2027-01-09 or 2027-01-09T05:30:00Z, not %q", text)
	}
	return func(now time.Time) time.Time { return now.Add(-duration * factor).Truncate(time.Second) }, nil
}
