package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

// Stream prints a run for programs, one JSON object on each line: the plan,
// the events and last the result. It is a [Progress]. Any number of goroutines may use it.
type Stream struct {
	encoder *json.Encoder
	mutex   *sync.Mutex
	cluster string
}

// NewStream returns a Stream that prints to w.
func NewStream(w io.Writer) Stream {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return Stream{encoder: encoder, mutex: &sync.Mutex{}}
}

// Of returns a Stream whose plans and results are those of one cluster of a fleet.
func (s Stream) Of(cluster string) Stream {
	s.cluster = cluster
	return s
}

func (s Stream) print(line eventJSON) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	line.FormatVersion, line.Cluster = formatVersion, cmp.Or(line.Cluster, s.cluster)
	return s.encoder.Encode(line)
}

type eventJSON struct {
	FormatVersion    string           `json:"format_version"`
	Type             string           `json:"type"`
	Time             time.Time        `json:"time"`
	Cluster          string           `json:"cluster,omitempty"`
	Stage            executor.Stage   `json:"stage,omitempty"`
	Message          string           `json:"message,omitempty"`
	Pool             string           `json:"pool,omitempty"`
	Object           *objectJSON      `json:"object,omitempty"`
	Node             *progressJSON    `json:"node,omitempty"`
	RemainingSeconds int              `json:"remaining_seconds,omitempty"`
	Plan             *planJSON        `json:"plan,omitempty"`
	Result           *resultJSON      `json:"result,omitempty"`
	Fleet            *fleetResultJSON `json:"fleet,omitempty"`
}

type objectJSON struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

type progressJSON struct {
	Name    string          `json:"name"`
	Pool    string          `json:"pool"`
	Action  plan.NodeAction `json:"action"`
	Phase   executor.Phase  `json:"phase"`
	Wave    int             `json:"wave"`
	Waves   int             `json:"waves"`
	Started time.Time       `json:"started,omitzero"`
	Since   time.Time       `json:"since,omitzero"`
}

type resultJSON struct {
	Outcome  executor.Outcome `json:"outcome"`
	Error    *string          `json:"error"`
	Updated  []progressJSON   `json:"updated"`
	Held     []string         `json:"held"`
	Ungated  []string         `json:"ungated"`
	Warnings []string         `json:"warnings"`
	Stop     *stopJSON        `json:"stop"`
}

type stopJSON struct {
	Stage      executor.Stage `json:"stage"`
	Undone     bool           `json:"undone"`
	Paused     []string       `json:"paused"`
	Open       []string       `json:"open"`
	Unknown    []string       `json:"unknown"`
	PolicyLeft bool           `json:"admission_policy_left"`
	Updating   []string       `json:"updating"`
	Waiting    []string       `json:"waiting"`
	Advice     string         `json:"advice"`
}

func progressToJSON(n executor.NodeProgress) progressJSON {
	return progressJSON{n.Name, n.Pool, n.Action, n.Phase, n.Wave, n.Waves, n.Started, n.Since}
}

// Plan prints the plan that is about to be applied.
func (s Stream) Plan(p *plan.Plan) error {
	return s.print(eventJSON{Type: "plan", Time: time.Now(), Plan: new(planToJSON(p))})
}

// Event prints an event. A reader that has gone away must not stop a rollout, so errors are dropped.
func (s Stream) Event(e executor.Event) {
	line := eventJSON{
		Type: string(e.Kind), Time: e.Time, Cluster: e.Cluster, Stage: e.Stage, Message: e.Message,
		Pool: e.Pool, RemainingSeconds: int(e.Remaining.Seconds()),
	}
	if e.Object != (plan.Ref{}) {
		line.Object = new(objectJSON(e.Object))
	}
	if e.Node != nil {
		line.Node = new(progressToJSON(*e.Node))
	}
	_ = s.print(line)
}

// Flush does nothing: every line is whole.
func (Stream) Flush() {}

// Result prints how the run ended, with the error that it returned, if any.
func (s Stream) Result(r executor.Result, err error) error {
	result := resultJSON{
		Outcome: outcomeOf(r, err), Error: errorOrNull(err),
		Updated: lists.Map(r.Updated, progressToJSON), Held: list(r.Held), Ungated: list(r.Ungated), Warnings: list(r.Warnings),
	}
	if stop, ok := errors.AsType[*executor.StoppedError](err); ok {
		result.Stop = &stopJSON{stop.Stage, stop.Undone, list(stop.Paused), list(stop.Open), list(stop.Unknown), stop.PolicyLeft, list(stop.Updating), list(stop.Waiting), stop.Advice}
	}
	return s.print(eventJSON{Type: "result", Time: time.Now(), Result: &result})
}
