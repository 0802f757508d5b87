package planfile

import (
	"github.com/poolform/poolform/plan"
)

// desired is plan.Desired, as it is stored.
type desired struct {
	Name      string    `json:"name,omitempty"`
	Objects   []object  `json:"objects,omitempty"`
	Delete    []Ref     `json:"delete,omitempty"`
	Forget    []string  `json:"forget,omitempty"`
	Targets   []string  `json:"targets,omitempty"`
	Needs     []string  `json:"needs,omitempty"`
	Adopt     bool      `json:"adopt,omitempty"`
	Guard     guard     `json:"guard,omitzero"`
	Sensitive []string  `json:"sensitive,omitempty"`
	Outputs   []output  `json:"outputs,omitempty"`
	Findings  []finding `json:"findings,omitempty"`
}

type object struct {
	Ref Ref `json:"ref"`
	// JSON is kept as a string, so that every byte comes back as it was.
	JSON           string    `json:"json"`
	Form           plan.Form `json:"form"`
	Address        string    `json:"address,omitempty"`
	Source         source    `json:"source,omitzero"`
	Parts          []part    `json:"parts,omitempty"`
	Pools          []string  `json:"pools,omitempty"`
	PreventDestroy bool      `json:"prevent_destroy,omitempty"`
}

type part struct {
	Part      Part   `json:"part"`
	Source    source `json:"source,omitzero"`
	Sensitive bool   `json:"sensitive,omitempty"`
}

type source struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

type guard struct {
	MaxReboots     *int     `json:"max_reboots,omitempty"`
	ProtectedPools []string `json:"protected_pools,omitempty"`
	Allow          []string `json:"allow,omitempty"`
	Source         source   `json:"source,omitzero"`
}

type output struct {
	Name      string `json:"name"`
	Value     string `json:"value,omitempty"`
	Sensitive bool   `json:"sensitive,omitempty"`
}

type finding struct {
	Code     plan.Code     `json:"code"`
	Severity plan.Severity `json:"severity"`
	Summary  string        `json:"summary"`
	Detail   string        `json:"detail,omitempty"`
	Fix      string        `json:"fix,omitempty"`
	Snippet  string        `json:"snippet,omitempty"`
	Nodes    []string      `json:"nodes,omitempty"`
	Pools    []string      `json:"pools,omitempty"`
	Source   source        `json:"source,omitzero"`
	Allowed  bool          `json:"allowed,omitempty"`
}

func store(d *plan.Desired) desired {
	return desired{
		Name: d.Name, Forget: d.Forget, Adopt: d.Adopt, Sensitive: d.Sensitive, Targets: d.Targets, Needs: d.Needs,
		Delete: each(d.Delete, func(ref plan.Ref) Ref { return Ref(ref) }),
		Guard:  guard{d.Guard.MaxReboots, d.Guard.ProtectedPools, d.Guard.Allow, source(d.Guard.Source)},
		Objects: each(d.Objects, func(o plan.Object) object {
			return object{
				Ref: Ref(o.Ref), JSON: string(o.JSON), Form: o.Form, Pools: o.Pools, PreventDestroy: o.PreventDestroy,
				Address: o.Origin.Address, Source: source(o.Origin.Source),
				Parts: each(o.Parts, func(p plan.DeclaredPart) part { return part{Part(p.Part), source(p.Source), p.Sensitive} }),
			}
		}),
		Outputs: each(d.Outputs, func(o plan.Output) output { return output{o.Name, string(o.Value), o.Sensitive} }),
		Findings: each(d.Findings, func(f plan.Finding) finding {
			return finding{f.Code, f.Severity, f.Summary, f.Detail, f.Fix, f.Snippet, f.Nodes, f.Pools, source(f.Source), f.Allowed}
		}),
	}
}

func (d desired) load() *plan.Desired {
	return &plan.Desired{
		Name: d.Name, Forget: d.Forget, Adopt: d.Adopt, Sensitive: d.Sensitive, Targets: d.Targets, Needs: d.Needs,
		Delete: each(d.Delete, func(ref Ref) plan.Ref { return plan.Ref(ref) }),
		Guard: plan.Guard{
			MaxReboots: d.Guard.MaxReboots, ProtectedPools: d.Guard.ProtectedPools, Allow: d.Guard.Allow, Source: plan.Source(d.Guard.Source),
		},
		Objects: each(d.Objects, func(o object) plan.Object {
			return plan.Object{
				Ref: plan.Ref(o.Ref), JSON: bytesOf(o.JSON), Form: o.Form, Pools: o.Pools, PreventDestroy: o.PreventDestroy,
				Origin: plan.Origin{Address: o.Address, Source: plan.Source(o.Source)},
				Parts: each(o.Parts, func(p part) plan.DeclaredPart {
					return plan.DeclaredPart{Part: plan.Part(p.Part), Source: plan.Source(p.Source), Sensitive: p.Sensitive}
				}),
			}
		}),
		Outputs: each(d.Outputs, func(o output) plan.Output {
			return plan.Output{Name: o.Name, Value: bytesOf(o.Value), Sensitive: o.Sensitive}
		}),
		Findings: each(d.Findings, func(f finding) plan.Finding {
			return plan.Finding{
				Code: f.Code, Severity: f.Severity, Summary: f.Summary, Detail: f.Detail, Fix: f.Fix, Snippet: f.Snippet,
				Nodes: f.Nodes, Pools: f.Pools, Source: plan.Source(f.Source), Allowed: f.Allowed,
			}
		}),
	}
}

func bytesOf(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(text)
}

func each[From, To any](list []From, convert func(From) To) []To {
	var converted []To
	for _, item := range list {
		converted = append(converted, convert(item))
	}
	return converted
}
