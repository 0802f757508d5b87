package report

import (
	"strings"
	"time"

	"github.com/poolform/poolform/internal/history"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// stepCost says what a step costs a node, and which differences decide that.
func stepCost(step history.Step) string {
	text := cost(step.Action, step.Services)
	deciding := lists.Filter(step.Changes, func(c history.Change) bool { return c.Cost == step.Action })
	switch {
	case step.Action == plan.Blocked:
		return "blocked, because " + Clean(step.Refusal)
	case step.Assumed:
		return text + " (assumed), because redacted contents may differ"
	case step.Action == plan.Unchanged:
		return "none"
	case len(step.Changes) == 0:
		return text + ", because the config gets another name and nothing changes on the node"
	case step.Action == plan.Reboot && !step.Drain:
		text += " with no drain"
	case len(deciding) == 0:
		return text
	}
	return text + ", because of " + words.ListSome(lists.Map(deciding, func(c history.Change) string { return partName(c.Part) }), 3)
}

func redactedNote(step history.Step) string {
	if len(step.Redacted) == 0 {
		return ""
	}
	return "The must-gather has redacted the contents of these, so they cannot be compared: " + words.ListSome(lists.Map(step.Redacted, partName), 4) + "."
}

// changeEntry lays a change out. Its causes come last, as remarks.
func changeEntry(c history.Change, public bool) entry {
	d := c.Diff
	if public {
		d = withheldIfPrivate(d)
	}
	e := entry{What: string(signOf(d.Action)) + " " + partName(d.Part), Source: string(c.Cost), Lines: linesOf(d)}
	if c.Detail != "" {
		e.Source += ": " + Clean(c.Detail)
	}
	return e
}

var roleWords = map[history.Role]string{
	history.Supplies: "from", history.Supplied: "from a former", history.HasOld: "the old value is that of", history.Removed: "after the removal of",
}

// causeLine says where a change comes from, and who wrote that.
func causeLine(c history.Cause) string {
	text := roleWords[c.Role] + " MachineConfig/" + Clean(c.Config)
	if c.Object != (plan.Ref{}) {
		text += ", which is generated from " + Clean(c.Object.String())
	}
	w := c.Writer
	who := map[history.WriterKind]string{
		history.FieldManager: "the field manager ", history.ArgoCD: "the Argo CD application ", history.PoolformRun: "the poolform run ",
		history.Configuration: "poolform's configuration ",
	}[w.Kind] + Clean(w.Name)
	if !w.Time.IsZero() && w.Kind != history.PoolformRun {
		who += " at " + words.Timestamp(w.Time)
	}
	switch {
	case w.Kind == "":
		return text
	case w.Later:
		return text + "; last written by " + who + ", after this change (" + string(w.Basis) + ")"
	case c.Role == history.HasOld && w.Kind == history.Operator:
		return text + "; kept by " + who
	}
	return text + "; written by " + who + " (" + string(w.Basis) + ")"
}

// causeLines says so if no cause is known. A field that no node acts on needs none.
func causeLines(c history.Change) []string {
	if len(c.Causes) == 0 && c.Cost != "" && c.Part.Kind != plan.PartBuiltImage && c.Part.Kind != plan.PartOSImage {
		return []string{"the MachineConfig behind this is not known, because it has been changed or deleted"}
	}
	return lists.Map(c.Causes, causeLine)
}

// changes prints a step's differences, each cut to so many lines unless all is asked for.
func (p *page) changes(indent string, changes []history.Change, mostLines int) {
	for _, c := range changes {
		e := changeEntry(c, false)
		p.line(indent, p.paint(signInks[signOf(c.Action)], e.What), "  ", p.paint(actionInks[c.Cost], e.Source))
		if !p.Full {
			e.Lines = atMost(e.Lines, mostLines, " (--full shows them)")
		}
		for _, l := range e.Lines {
			p.line(indent, "    ", p.paint(signInks[l.Sign], l.String()))
		}
		for _, text := range causeLines(c) {
			p.line(indent, "  ", p.paint(cyan, text))
		}
	}
}

// foldedChange is a change in Markdown.
func foldedChange(c history.Change) string {
	e := changeEntry(c, true)
	for _, text := range causeLines(c) {
		e.Lines = append([]line{{remark, text}}, e.Lines...)
	}
	return folded(strings.TrimSuffix(e.What+"  "+e.Source, "  "), []entry{{What: partName(c.Part), Lines: e.Lines}})
}

type stepJSON struct {
	Action   plan.NodeAction  `json:"action"`
	Drain    bool             `json:"drain"`
	Services []string         `json:"services"`
	Refusal  *string          `json:"refusal"`
	Assumed  bool             `json:"assumed"`
	Diffs    []stepChangeJSON `json:"diffs"`
	Redacted []partJSON       `json:"redacted"`
}

type partJSON struct {
	Kind plan.PartKind `json:"kind"`
	Name string        `json:"name"`
}

type stepChangeJSON struct {
	diffJSON
	Cost   *string     `json:"cost"`
	Detail string      `json:"detail"`
	Causes []causeJSON `json:"causes"`
}

type causeJSON struct {
	Config        string        `json:"config"`
	Role          history.Role  `json:"role"`
	Basis         history.Basis `json:"basis"`
	GeneratedFrom *string       `json:"generated_from"`
	Writer        *writerJSON   `json:"writer"`
}

type writerJSON struct {
	Kind  history.WriterKind `json:"kind"`
	Name  string             `json:"name"`
	Time  *time.Time         `json:"time"`
	Later bool               `json:"later"`
	Basis history.Basis      `json:"basis"`
}

func stepToJSON(s history.Step) stepJSON {
	return stepJSON{
		s.Action, s.Drain, list(s.Services), orNull(s.Refusal), s.Assumed,
		lists.Map(s.Changes, func(c history.Change) stepChangeJSON {
			return stepChangeJSON{diffToJSON(c.Diff), orNull(string(c.Cost)), c.Detail, lists.Map(c.Causes, causeToJSON)}
		}),
		lists.Map(s.Redacted, func(part plan.Part) partJSON { return partJSON(part) }),
	}
}

func causeToJSON(c history.Cause) causeJSON {
	document := causeJSON{Config: c.Config, Role: c.Role, Basis: history.Inferred, GeneratedFrom: refOrNull(c.Object)}
	if w := c.Writer; w.Kind != "" {
		document.Writer = &writerJSON{w.Kind, w.Name, timeOrNull(w.Time), w.Later, w.Basis}
	}
	return document
}

func refOrNull(ref plan.Ref) *string {
	if ref == (plan.Ref{}) {
		return nil
	}
	return new(ref.String())
}

func timeOrNull(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
