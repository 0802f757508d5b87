package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/poolform/poolform/internal/lists"
)

// FleetJSON prints a document about many clusters. It prints each as it comes, so that none has to be kept.
type FleetJSON struct{ encoder *jsontext.Encoder }

// NewFleetJSON returns a document that begins on w with its first cluster.
func NewFleetJSON(w io.Writer) *FleetJSON {
	return &FleetJSON{jsontext.NewEncoder(w, jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true))}
}

func writeCluster[T any](d *FleetJSON, cluster T) error {
	if d.encoder.StackDepth() == 0 {
		if err := d.tokens(jsontext.BeginObject, jsontext.String("format_version"), jsontext.String(formatVersion), jsontext.String("clusters"), jsontext.BeginArray); err != nil {
			return err
		}
	}
	return writeValue(d, cluster)
}

func (d *FleetJSON) tokens(tokens ...jsontext.Token) error {
	return errors.Join(lists.Map(tokens, d.encoder.WriteToken)...)
}

func writeValue[T any](d *FleetJSON, value T) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return d.encoder.WriteValue(text.Bytes())
}

type memberJSON struct {
	Name  string    `json:"name"`
	Stage *int      `json:"stage"`
	Group int       `json:"group"`
	Error *string   `json:"error"`
	Plan  *planJSON `json:"plan"`
}

type groupJSON struct {
	Group    int      `json:"group"`
	Clusters []string `json:"clusters"`
	Result   string   `json:"result"`
}

func errorOrNull(err error) *string {
	if err == nil {
		return nil
	}
	return new(err.Error())
}

// Plan prints a cluster's whole plan, with the group that [Fleet.Add] gave it.
func (d *FleetJSON) Plan(m Member, group int) error {
	member := memberJSON{Name: m.Name, Stage: m.Stage, Group: group, Error: errorOrNull(m.Err)}
	if m.Err == nil {
		member.Plan = new(planToJSON(m.Plan))
	}
	return writeCluster(d, member)
}

// EndPlans ends the document with the fleet's groups.
func (d *FleetJSON) EndPlans(f *Fleet) error {
	return errors.Join(
		d.tokens(jsontext.EndArray, jsontext.String("groups")),
		writeValue(d, lists.Map(f.oddFirst(), func(g *group) groupJSON { return groupJSON{g.number, g.clusters, g.result} })),
		d.tokens(jsontext.EndObject),
	)
}

type memberStatusJSON struct {
	Name   string      `json:"name"`
	Stage  *int        `json:"stage"`
	Error  *string     `json:"error"`
	Status *statusJSON `json:"status"`
}

// Status prints a cluster's whole status.
func (d *FleetJSON) Status(m MemberStatus) error {
	member := memberStatusJSON{Name: m.Name, Stage: m.Stage, Error: errorOrNull(m.Err)}
	if m.Err == nil {
		member.Status = new(m.Status.toJSON())
	}
	return writeCluster(d, member)
}

// End ends a document of statuses.
func (d *FleetJSON) End() error { return d.tokens(jsontext.EndArray, jsontext.EndObject) }
