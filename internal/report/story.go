package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/history"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/runlog"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// How much of an entry is shown unless all is asked for. An upgrade changes dozens of files.
const (
	entryChanges = 8
	entryLines   = 12
)

const basisLegend = "Recorded means that an object, an event or poolform's record of runs says so. Inferred means that poolform worked it out. " +
	"The MachineConfig behind a change is always inferred, and so is a cost, which follows today's disruption policies."

// Story is the history of a node, of a pool or of all pools.
type Story struct{ *history.Story }

// fact is a labelled line of an entry.
type fact struct {
	label, text string
	color       color
}

func entryTitle(e history.Entry, timeline history.Timeline, last bool) string {
	title := "At an unknown time"
	if !e.Time.IsZero() {
		title = words.Timestamp(e.Time) + " (" + string(e.TimeBasis) + ")"
	}
	if title += "  " + Clean(e.Config); last && e.Config == timeline.Target {
		title += ", the pool's target"
	}
	return title
}

func entryFacts(e history.Entry) (facts []fact) {
	add := func(label string, ink color, format string, values ...any) {
		facts = append(facts, fact{label, fmt.Sprintf(format, values...), ink})
	}
	if e.WentBack && e.FirstRendered.IsZero() {
		add("Went back", yellow, "the pool had this config before")
	} else if e.WentBack {
		add("Went back", yellow, "the pool had this config before, from %s", words.Timestamp(e.FirstRendered))
	}
	for _, gone := range e.Vanished[:min(len(e.Vanished), entryChanges)] {
		add("Vanished", yellow, "%s", vanishedText(gone))
	}
	if more := len(e.Vanished) - entryChanges; more > 0 {
		add("Vanished", yellow, "%d more, which -o json lists", more)
	}
	if e.Upgrade != "" {
		add("Upgrade", bold, "rendered by release %s (recorded)", Clean(e.Upgrade))
	}
	if e.Run != nil {
		add("By", bold, "%s (recorded)", runTitle(*e.Run))
	}
	switch {
	case e.Missing:
		add("Pruned", yellow, "the config has been pruned, or a snapshot was taken without it, so what it changed is not known")
	case e.Step == nil:
		add("First", bold, "no earlier config is kept to compare it with")
	default:
		add("Cost to a node", bold, "%s (inferred)", stepCost(*e.Step))
		if note := redactedNote(*e.Step); note != "" {
			add("Redacted", yellow, "%s", strings.TrimSuffix(note, "."))
		}
	}
	if len(e.Skipped) > 0 {
		add("Compared with", bold, "%s, so this includes the changes of %s", Clean(e.Previous), Clean(words.ListSome(e.Skipped, 2)))
	}
	for _, action := range []plan.NodeAction{plan.Reboot, plan.Drain, plan.Live, plan.Blocked} {
		if updates := lists.Filter(e.Updates, func(u history.Update) bool { return u.Action == action }); len(updates) > 0 {
			add(pastTense[action], bold, "%s (recorded)", words.ListSome(lists.Map(updates, updateText), 6))
		}
	}
	if len(e.Running) > 0 {
		add("Runs on", bold, "%s", Clean(words.ListSome(e.Running, 6)))
	}
	return facts
}

var pastTense = map[plan.NodeAction]string{plan.Reboot: "Rebooted", plan.Drain: "Drained", plan.Live: "Updated live", plan.Blocked: "Blocked"}

func updateText(u history.Update) string {
	if u.Gate == runlog.Failed {
		return Clean(u.Node) + " (failed its gate)"
	}
	return Clean(u.Node)
}

func vanishedText(v history.Vanished) string {
	var text string
	switch {
	case v.Was != "":
		text = fmt.Sprintf("the kubelet setting %s was %s, and is now %s", Clean(v.Setting), Clean(v.Was), Clean(cmp.Or(v.Now, "unset")))
	case v.Setting != "":
		text = "the " + strings.TrimSuffix(partName(v.Part), "s") + " " + Clean(v.Setting)
	default:
		text = partName(v.Part)
	}
	if v.DeclaredBy != (plan.Ref{}) {
		text += ", although " + Clean(v.DeclaredBy.String()) + " still asks for it"
	}
	return text
}

func runTitle(run runlog.Run) string {
	title := "poolform " + run.Operation + " " + run.ID
	if run.Configuration != "" {
		title += " of " + run.Configuration
	}
	if title += ", run by " + run.By; run.Note != "" {
		title += ", with the note \"" + run.Note + "\""
	}
	return Clean(title)
}

// runLines say what a run wrote, and how its nodes fared.
func runLines(run runlog.Run) (lines []string) {
	if len(run.Objects) > 0 {
		shown := run.Objects[:min(len(run.Objects), 4)]
		if lines = append(lines, "Objects: "+strings.Join(shown, ", ")); len(run.Objects)+run.MoreObjects > len(shown) {
			lines[0] += fmt.Sprintf(" and %d more", len(run.Objects)+run.MoreObjects-len(shown))
		}
	}
	for _, gate := range []struct {
		result runlog.Gate
		words  string
	}{{runlog.Passed, "Passed the gates"}, {runlog.Failed, "Failed a gate"}, {runlog.Pending, "Not through the gates"}} {
		if nodes := lists.Filter(run.Nodes, func(n runlog.Node) bool { return n.Gate == gate.result }); len(nodes) > 0 {
			lines = append(lines, gate.words+": "+words.ListSome(lists.Map(nodes, func(n runlog.Node) string { return n.Name }), 6))
		}
	}
	if run.MoreNodes > 0 {
		lines = append(lines, words.Count(run.MoreNodes, "more node")+" did not fit into the record")
	}
	if len(run.Gates) > 0 {
		lines = append(lines, "Gates: "+strings.Join(run.Gates, ", "))
	}
	return lists.Map(lines, Clean)
}

func (s Story) leftOut(timeline history.Timeline) string {
	switch {
	case len(timeline.Entries)+timeline.Earlier == 0:
		return "It has no rendered config."
	case len(timeline.Entries) == 0:
		return "No change is on record since " + words.Timestamp(s.Since) + "."
	case timeline.Earlier > 0:
		return "It has " + words.Count(timeline.Earlier, "more config") + " from before " + words.Timestamp(s.Since) + "."
	}
	return ""
}

func bootFacts(n *history.NodeStory) []fact {
	config := cmp.Or(n.Current, "no rendered config")
	if n.Desired != n.Current {
		config += ", and is sent to " + n.Desired
	}
	when := "at an unknown time"
	switch n.Boot.TimeBasis {
	case history.Recorded:
		when = words.Timestamp(n.Boot.Time) + " (recorded)"
	case history.Inferred:
		when = words.Timestamp(n.Boot.Time) + " (inferred from its condition Ready)"
	}
	ink := bold
	if n.Boot.Config == "" {
		ink = yellow
	}
	facts := []fact{{"Runs", Clean(config), bold}, {"Last boot", when, bold}}
	if from := Clean(n.Boot.From); from != "" {
		facts = append(facts, fact{"Its own step (recorded)", "poolform diff " + from + " " + Clean(n.Boot.Config), bold})
	}
	return append(facts, fact{"Why", Clean(n.Boot.Why) + " (" + string(n.Boot.Basis) + ")", ink})
}

// costliestFirst puts the changes that decide a step's cost before those that a report may leave out.
func costliestFirst(step *history.Step) []history.Change {
	if step == nil {
		return nil
	}
	return slices.SortedStableFunc(slices.Values(step.Changes), func(a, b history.Change) int {
		switch {
		case a.Cost.WorseThan(b.Cost):
			return -1
		case b.Cost.WorseThan(a.Cost):
			return 1
		}
		return 0
	})
}

// Text prints the story for a person, oldest first. That of a node ends with the reason for its last boot.
func (s Story) Text(w io.Writer, style Style) error {
	out := &page{Style: style}
	facts := func(indent string, all []fact) {
		for _, f := range all {
			out.line(indent, out.paint(f.color, f.label+":"), " ", f.text)
		}
	}
	for _, timeline := range s.Pools {
		out.line(out.paint(bold, "Pool "+Clean(timeline.Pool)))
		out.paragraph(s.leftOut(timeline))
		for i, e := range timeline.Entries {
			out.gap()
			out.line("  ", out.paint(bold, entryTitle(e, timeline, i == len(timeline.Entries)-1)))
			facts("    ", entryFacts(e))
			changes := costliestFirst(e.Step)
			if more := len(changes) - entryChanges; more > 1 && !style.Full {
				out.changes("    ", changes[:entryChanges], entryLines)
				out.line("    ", out.paint(dim, "# "+words.Count(more, "more difference")+" (--full shows them)"))
			} else {
				out.changes("    ", changes, entryLines)
			}
		}
		out.gap()
	}
	if len(s.Runs) > 0 {
		out.line(out.paint(bold, "Runs of poolform"))
	}
	for _, run := range s.Runs {
		out.line("  ", words.Timestamp(run.Started), "  ", runTitle(run), ": ", Clean(string(run.Outcome)))
		for _, text := range runLines(run) {
			out.line("    ", text)
		}
	}
	out.gap()
	out.line(out.paint(bold, "What this is based on"))
	for _, text := range append([]string{basisLegend}, s.Gaps...) {
		out.paragraph(text)
	}
	if s.Node != nil {
		out.gap()
		out.line(out.paint(bold, "Node "+Clean(s.Node.Name)))
		facts("  ", bootFacts(s.Node))
	}
	return out.writeTo(w)
}

// Markdown prints the story as a comment, newest first, so that what does not fit is the oldest.
func (s Story) Markdown(w io.Writer) error {
	out := &comment{whole: "`-o json` has"}
	bullets := func(facts []fact) string {
		return strings.Join(lists.Map(facts, func(f fact) string { return "- **" + f.label + ":** " + inline(f.text) + "\n" }), "") + "\n"
	}
	out.write("### poolform history\n\n")
	if s.Node != nil {
		out.write("#### Node %s\n\n%s", inline(Clean(s.Node.Name)), bullets(bootFacts(s.Node)))
	}
	out.offer("note", details("what this is based on", strings.Join(lists.Map(append([]string{basisLegend}, s.Gaps...), func(text string) string { return inline(Clean(text)) }), "\n\n")+"\n\n"))
	var runs []string
	for _, run := range slices.Backward(s.Runs) {
		runs = append(runs, words.Timestamp(run.Started)+"  "+runTitle(run)+": "+Clean(string(run.Outcome)))
		runs = append(runs, lists.Map(runLines(run), func(text string) string { return "  " + text })...)
	}
	if len(runs) > 0 {
		out.offerWithin(commentLimit/3, "list of runs", details(words.Count(len(s.Runs), "run")+" of poolform", fenced("text", runs)))
	}
	for _, timeline := range s.Pools {
		out.offer("heading", "#### Pool "+inline(Clean(timeline.Pool))+"\n\n"+strings.TrimLeft(inline(s.leftOut(timeline))+"\n\n", "\n"))
		for i, e := range slices.Backward(timeline.Entries) {
			text, changes := "**"+inline(entryTitle(e, timeline, i == len(timeline.Entries)-1))+"**\n\n"+bullets(entryFacts(e)), costliestFirst(e.Step)
			text += strings.Join(lists.Map(changes[:min(len(changes), entryChanges)], foldedChange), "")
			if more := len(changes) - entryChanges; more > 0 {
				text += "And " + words.Count(more, "more difference") + ".\n\n"
			}
			out.offer("config", text)
		}
	}
	return out.writeTo(w)
}
