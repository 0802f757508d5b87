package manifest

import (
	"go.yaml.in/yaml/v3"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest/decode"
	"github.com/poolform/poolform/plan"
)

const complianceGroup = "compliance.openshift.io"

// readRemediation reads what a ComplianceRemediation applies. Upstream: reconcileRemediation.
func (r *reader) readRemediation(f file, remediation jsonobj.Map, node *yaml.Node) {
	name, apply := jsonobj.StringAt(remediation, "metadata", "name"), jsonobj.Get(remediation, "spec", "apply")
	version := "current"
	if jsonobj.MapAt(remediation, "spec", "outdated", "object") != nil {
		version = "outdated"
	}
	object := jsonobj.MapAt(remediation, "spec", version, "object")
	kind := kube.Lookup(decode.Group(jsonobj.StringAt(object, "apiVersion")), jsonobj.StringAt(object, "kind"))
	config := kube.MachineConfigs.Ref("", "75-"+name)
	f = f.with(func(w *wrapper) {
		w.method, w.scan = plan.Remediate, jsonobj.StringAt(remediation, "metadata", "labels", complianceGroup+"/scan-name")
		if text := name + w.scan + jsonobj.StringAt(apply); w.blankIn(text) != nil {
			w.obscure(text, *w.blankIn(text))
		}
	})
	switch {
	case apply == nil, apply == false && object != nil && kind != kube.MachineConfigs.KindInfo:
		return
	case f.via.opaque != "" && object == nil:
		r.suspectBlank(f, plan.Ref{}, remediation, node)
		return
	case apply == false:
		f.via.method = plan.Remove
		fallthrough
	case object == nil:
		r.deliveries = append(r.deliveries, f.via.deliver(plan.Object{Ref: config, Origin: plan.Origin{Address: config.String(), Source: f.source(node)}}))
		return
	case kind == kube.MachineConfigs.KindInfo:
		jsonobj.Set(object, config.Name, "metadata", "name")
	case kind == kube.KubeletConfigs.KindInfo:
		jsonobj.Set(object, name, "metadata", "name") // until the cluster says which KubeletConfig it goes into
	default:
		f.via.method = plan.MergeOrAdd
	}
	r.readValue(f, object, child(node, "spec", version, "object"), typeMeta{})
}

// scanObject is a ScanSetting, or a ScanSettingBinding together with the name of its setting.
type scanObject struct {
	suspect
	listed           *other // how to list it if it is harmless; nil inside a wrapper
	setting          string
	isBinding, fixes bool
}

var autoRemediation = blank{
	why: "Its scan may apply its own remediations, which do not exist until the scan has run.",
	fix: "Use a ScanSetting without autoApplyRemediations, and keep it in the input. Then apply the remediations that you choose.",
}

// suspectScan reports whether an object is one of the Compliance Operator's that can start remediations.
func (r *reader) suspectScan(f file, ref plan.Ref, value jsonobj.Map, node *yaml.Node) bool {
	s := scanObject{suspect: newSuspect(f, ref.String(), value, node, autoRemediation), setting: ref.Name}
	turnedOn := func(v jsonobj.Value) bool { return v != nil && v != false }
	switch ref.Kind {
	case "ScanSettingBinding":
		s.isBinding, s.setting = true, jsonobj.StringAt(value, "settingsRef", "name")
	case "ScanSetting":
		s.fixes = turnedOn(value["autoApplyRemediations"])
	case "ComplianceSuite":
		s.setting = ""
		s.fixes = turnedOn(jsonobj.Get(value, "spec", "autoApplyRemediations")) || jsonobj.Get(value, "metadata", "annotations", complianceGroup+"/apply-remediations") != nil
	default:
		return false
	}
	if f.via == nil {
		s.listed = &other{kind: ref.Kind, name: ref.Name, source: f.source(node)}
	}
	r.scans = append(r.scans, s)
	return true
}

// settleScans finds the scans that may apply remediations. A binding's setting that is not in the input may, unless it
// is the operator's default. A setting counts by itself only if no binding in the input names it.
func (r *reader) settleScans() {
	bound, fixes := map[string]bool{}, map[string]bool{}
	for _, o := range r.scans {
		if o.isBinding {
			bound[o.setting] = true
		} else if o.setting != "" {
			fixes[o.setting] = fixes[o.setting] || o.fixes
		}
	}
	for _, o := range r.scans {
		applies, known := fixes[o.setting]
		switch {
		case o.isBinding && (applies || !known && o.setting != "" && o.setting != "default"), o.fixes && (o.setting == "" || !bound[o.setting]):
			r.suspects = append(r.suspects, o.suspect)
		case o.listed != nil && !o.fixes:
			r.others = append(r.others, *o.listed)
		}
	}
}
