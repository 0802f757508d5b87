package changeset

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// The marks of ownership beside kube.OwnerLabel. They are a stored format.
const (
	// marksFormat is the value of kube.FormatAnnotation.
	marksFormat = "1"
	// recordAnnotation holds the record of an object that is owned whole.
	recordAnnotation = "poolform.io/applied"
	// protectAnnotation is "true" on an object whose block has prevent_destroy.
	protectAnnotation = "poolform.io/prevent-destroy"
	// claimsPrefix, followed by a configuration's name, holds its claims on a shared object.
	claimsPrefix = "keys.poolform.io/"
)

// record is what the last apply declared for an object that it owns whole.
type record struct {
	Addresses []string `json:"addresses,omitempty"`
	// Digest is of the content as written. When the object's differs, someone edited it.
	Digest string `json:"digest"`
	// Labels, Annotations and Paused say which of the fields that others may set too were declared.
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	Paused      bool     `json:"paused,omitempty"`
	// Settings is for a KubeletConfig that several blocks share. It is added only when the object is written anyway.
	Settings settingOwners `json:"settings,omitempty"`
}

func (last record) origin() plan.Origin {
	return plan.Origin{Address: strings.Join(last.Addresses, ", ")}
}

// readRecord gives an empty record for one that is missing or damaged: the next apply writes it anew.
func readRecord(live *kube.Object) record {
	var last record
	if json.Unmarshal([]byte(live.Meta.GetAnnotations()[recordAnnotation]), &last) != nil {
		return record{}
	}
	return last
}

func setAnnotation(object jsonobj.Map, name, value string) {
	jsonobj.Set(object, value, "metadata", "annotations", name)
}

func removeAnnotation(object jsonobj.Map, name string) {
	jsonobj.Remove(object, "metadata", "annotations", name)
}

func markSensitive(object jsonobj.Map, parts sets.Set[string]) {
	if len(parts) > 0 {
		setAnnotation(object, kube.SensitiveAnnotation, string(jsonobj.Encode(sets.List(parts))))
	}
}

// owns reports whether the configuration owns an object whole. An operator's
// copy of one of ours may carry our label, but has an owner of its own.
func (r *resolver) owns(live *kube.Object) bool {
	labels := live.Meta.GetLabels()
	_, marker := labels[kube.MarkerLabel]
	return !r.desired.IsManifests() && labels[kube.OwnerLabel] == r.desired.Name && !marker && len(live.Meta.GetOwnerReferences()) == 0
}

// Owned is an object that a configuration owns, whole or in part.
type Owned struct {
	Ref plan.Ref
	// Keys are the paths of the keys that it owns. There are none if it owns the whole object.
	Keys [][]string
}

// OwnedBy lists what a configuration owns in a cluster, according to the marks.
func OwnedBy(state *kube.State, configuration string) []Owned {
	r := resolver{desired: &plan.Desired{Name: configuration}}
	var objects []Owned
	for _, live := range state.All() {
		object, claims := Owned{Ref: live.Ref()}, readClaims(live, configuration)
		for _, id := range lists.Keys(claims) {
			object.Keys = append(object.Keys, claims[id].Path)
		}
		if r.owns(live) || len(object.Keys) > 0 {
			objects = append(objects, object)
		}
	}
	return objects
}

// readable refuses marks that a later poolform wrote, which this one might misread.
func (r *resolver) readable(live *kube.Object, source plan.Source) bool {
	format := live.Meta.GetAnnotations()[kube.FormatAnnotation]
	if format == "" || format == marksFormat {
		return true
	}
	r.addDiagnostic(source, fmt.Sprintf("%s was written by a newer poolform", live.Ref()),
		fmt.Sprintf("Its marks have format %q, and this version reads format %s. Upgrade poolform.", format, marksFormat))
	return false
}

// Manager is someone who manages an object and would undo or lose what poolform did to it.
type Manager struct {
	Name string // such as "Argo CD", or empty if nobody does
	Fix  string // how to take the object over
	// Operator is set when the object is an operator's product, not an admin's.
	Operator bool
}

// The labels and annotations by which other tools know their objects.
const (
	argoAnnotation = "argocd.argoproj.io/tracking-id"
	argoLabel      = "argocd.argoproj.io/instance"
	instanceLabel  = "app.kubernetes.io/instance" // Argo CD's default before 3.0, but Helm charts set it too
	managedByLabel = "app.kubernetes.io/managed-by"
)

// ManagerOf says who manages an object, as the configuration of the given name sees it.
func ManagerOf(o *kube.Object, configuration string) Manager {
	const editTheSource = "Change what it is made from, or choose another name."
	labels, name := o.Meta.GetLabels(), o.Meta.GetName()
	if owners := o.Meta.GetOwnerReferences(); len(owners) > 0 {
		return Manager{fmt.Sprintf("the operator of %s/%s", owners[0].Kind, owners[0].Name), editTheSource, true}
	}
	if config := kube.MachineConfigs.Of(o); config != nil && mco.MadeByOperator(config) {
		return Manager{"an operator", editTheSource, true}
	}
	if o.Kind == kube.Tuneds.KindInfo && (name == "default" || name == "rendered") {
		return Manager{"the Node Tuning Operator", "Choose another name.", true}
	}
	owner := labels[kube.OwnerLabel]
	if owner != "" && owner != configuration {
		return Manager{Name: fmt.Sprintf("the configuration %q", owner), Fix: "Run `poolform forget` on it in that configuration, or choose another name."}
	}
	var marks []string
	if o.Meta.GetAnnotations()[argoAnnotation] != "" {
		marks = append(marks, "the annotation "+argoAnnotation)
	}
	for _, label := range []string{argoLabel, instanceLabel} {
		if labels[label] != "" && IsArgoMark(o, label) && (owner == "" || label != instanceLabel) {
			marks = append(marks, "the label "+label)
		}
	}
	if len(marks) == 0 {
		return Manager{}
	}
	return Manager{Name: "Argo CD", Fix: "Take it out of its application without pruning it, and remove " + strings.Join(marks, " and ") + ". Or keep it there and preview it with `poolform plan -f`."}
}

// ArgoApplication names the Argo CD application that an object's marks say it belongs to, or nothing.
func ArgoApplication(o *kube.Object) string {
	application, _, _ := strings.Cut(o.Meta.GetAnnotations()[argoAnnotation], ":")
	if application = cmp.Or(application, o.Meta.GetLabels()[argoLabel]); application == "" && IsArgoMark(o, instanceLabel) {
		return o.Meta.GetLabels()[instanceLabel]
	}
	return application
}

// IsArgoMark reports whether a label or an annotation is one by which Argo CD tracks an object.
func IsArgoMark(o *kube.Object, name string) bool {
	return name == argoAnnotation || name == argoLabel || name == "argocd.argoproj.io/installation-id" ||
		name == instanceLabel && !strings.EqualFold(o.Meta.GetLabels()[managedByLabel], "helm")
}

func (r *resolver) refuseManaged(what string, other Manager, source plan.Source) {
	r.findings = append(r.findings, plan.Finding{
		Code: plan.CodeOwnedElsewhere, Severity: plan.Error, Source: source,
		Summary: fmt.Sprintf("%s belongs to %s", what, other.Name),
		Detail:  "Two owners would undo each other's changes, and each round can reboot nodes. The plan leaves it alone.",
		Fix:     other.Fix,
	})
}
