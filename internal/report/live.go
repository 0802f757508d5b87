package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
)

// Live returns a Progress for a terminal: what has happened scrolls by, and
// under it a table of nodes is redrawn. height gives the terminal's present one.
func Live(w io.Writer, style Style, height func() int) Progress {
	return &liveProgress{w: w, style: style, height: height, rows: map[string]int{}}
}

type liveProgress struct {
	w      io.Writer
	style  Style
	height func() int

	mutex   sync.Mutex
	nodes   []executor.NodeProgress
	rows    map[string]int // index into nodes, by name
	waiting string
	end     time.Time // when the rollout is expected to end
	drawn   int       // lines of the table now on the screen
	timer   *time.Timer
}

func (l *liveProgress) Event(event executor.Event) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if event.Remaining > 0 {
		l.end = event.Time.Add(event.Remaining)
	}
	switch event.Kind {
	case executor.EventNode:
		if _, known := l.rows[event.Node.Name]; !known {
			l.rows[event.Node.Name], l.nodes = len(l.nodes), append(l.nodes, executor.NodeProgress{})
		}
		l.nodes[l.rows[event.Node.Name]] = *event.Node
	case executor.EventWaiting:
		l.waiting = event.Message
	case executor.EventWave:
		l.waiting = ""
	default:
		if event.Kind == executor.EventStage {
			l.waiting = ""
		}
		l.draw(logLine(event)+"\n", event.Time)
	}
	// Thousands of nodes report at once, so the table follows a moment later.
	if l.timer == nil {
		l.timer = time.AfterFunc(0, l.tick)
	}
}

func (l *liveProgress) tick() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.timer != nil {
		l.draw("", time.Now())
		l.timer.Reset(250 * time.Millisecond)
	}
}

func (l *liveProgress) Flush() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.timer != nil {
		l.timer.Stop()
	}
	l.waiting, l.end, l.timer = "", time.Time{}, nil
	l.draw("", time.Now())
	l.drawn, l.nodes, l.rows = 0, nil, map[string]int{}
}

// draw replaces the table with text that stays, and a new table under it.
func (l *liveProgress) draw(above string, now time.Time) {
	erase := ""
	if l.drawn > 0 {
		erase = fmt.Sprintf("\r\x1b[%dA\x1b[J", l.drawn)
	}
	table := l.table(now)
	l.drawn = strings.Count(table, "\n")
	if table != "" {
		// A line that wrapped would throw off the count of lines to erase.
		table = "\x1b[?7l" + table + "\x1b[?7h"
	}
	fmt.Fprint(l.w, erase, above, table)
}

var phaseInks = map[executor.Phase]color{executor.PhaseWaiting: dim, executor.PhaseDone: green, executor.PhaseFailed: boldRed}

func (l *liveProgress) table(now time.Time) string {
	out := &page{Style: l.style}
	if len(l.nodes) > 0 {
		const otherLines = 7
		shown, done := visibleRows(l.nodes, max(l.height()-otherLines, 1))
		out.line()
		out.table([]string{"NODE", "POOL", "WAVE", "ACTION", "PHASE", "ELAPSED", "LEFT"}, lists.Map(shown, func(node executor.NodeProgress) []cell {
			elapsed, left := times(node, now)
			return []cell{
				{Clean(node.Name), plain}, {Clean(node.Pool), plain}, {fmt.Sprintf("%d/%d", node.Wave, node.Waves), plain},
				{string(node.Action), plain}, {string(node.Phase), cmp.Or(phaseInks[node.Phase], yellow)}, {elapsed, plain}, {left, plain},
			}
		}))
		total := fmt.Sprintf("  %d of %s done", done, words.Count(len(l.nodes), "node"))
		if l.end.After(now) && done < len(l.nodes) {
			total += ", about " + words.Estimate(l.end.Sub(now)) + " left"
		}
		out.line(total)
	}
	if l.waiting != "" {
		out.line("  ", out.paint(dim, Clean(l.waiting)))
	}
	return out.text.String()
}

// visibleRows picks the rows that fit: all, or else first the nodes under way,
// then those next in turn. It also counts the nodes that are done.
func visibleRows(nodes []executor.NodeProgress, room int) (shown []executor.NodeProgress, done int) {
	for _, node := range nodes {
		if node.Phase == executor.PhaseDone {
			done++
		}
	}
	if len(nodes) <= room {
		return nodes, done
	}
	rank := map[executor.Phase]int{executor.PhaseWaiting: 1, executor.PhaseDone: 2}
	shown = slices.Clone(nodes)
	slices.SortStableFunc(shown, func(a, b executor.NodeProgress) int { return rank[a.Phase] - rank[b.Phase] })
	return shown[:room], done
}

func times(node executor.NodeProgress, now time.Time) (elapsed, left string) {
	clock := func(d time.Duration) string {
		return fmt.Sprintf("%d:%02d", int(d.Minutes()), int(d.Seconds())%60)
	}
	switch spent := max(now.Sub(node.Started), 0); {
	case node.Started.IsZero():
		return "", ""
	case node.Phase == executor.PhaseDone || node.Phase == executor.PhaseFailed:
		return clock(node.Since.Sub(node.Started)), ""
	case spent > node.Estimate:
		return clock(spent), "overdue"
	default:
		return clock(spent), "~" + clock(node.Estimate-spent)
	}
}
