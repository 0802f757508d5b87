package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/internal/runlog"
	"github.com/poolform/poolform/plan"
)

// operatorDelay is how long a write may take to pass through the operators into a rendered config.
const operatorDelay = 10 * time.Minute

var specFields = map[plan.PartKind]string{
	plan.PartKernelArguments: "f:kernelArguments", plan.PartKernelType: "f:kernelType", plan.PartExtensions: "f:extensions", plan.PartOSImage: "f:osImageURL",
}

// cause follows a MachineConfig to the object that it is made from, and finds who wrote that.
func (v *view) cause(mc *mcfgv1.MachineConfig, part plan.Part, role Role, when span) Cause {
	cause, config := Cause{Config: mc.Name, Role: role}, v.state.Get(kube.MachineConfigs.Ref("", mc.Name))
	if !mco.MadeByOperator(mc) {
		if cause.Writer = writerOf(config, when, "f:spec", cmp.Or(specFields[part.Kind], "f:config")); role == HasOld && cause.Writer.Kind != PoolformRun {
			cause.Writer = Writer{} // whoever wrote the old value did not take it away
		}
		return cause
	}
	cause.Writer = Writer{Kind: Operator, Name: operatorOf(mc), Basis: Recorded}
	if input := v.inputOf(mc, when); input != nil {
		cause.Object = input.Ref()
		// If the input is older than the change, the operator acted by itself.
		if writer := writerOf(input, when, "f:spec"); writer.Kind == PoolformRun || role != HasOld && writer.Kind != "" && !when.tooEarly(cmp.Or(writer.Time, lastWrite(input.Meta))) {
			cause.Writer = writer
		}
	}
	return cause
}

func operatorOf(mc *mcfgv1.MachineConfig) string {
	switch {
	case strings.HasPrefix(mc.Name, tuning.ConfigName("")), strings.HasPrefix(mc.Name, "50-performance-"):
		return "the Node Tuning Operator"
	case mc.Annotations[kube.GeneratedByAnnotation] == "" && len(mc.OwnerReferences) > 0:
		return "the operator of " + mc.OwnerReferences[0].Kind + "/" + mc.OwnerReferences[0].Name
	}
	return "the Machine Config Operator"
}

// inputOf returns the object that an operator made a config from, or nil. If a config has several inputs, or names none,
// it takes the one that was written just before the change.
func (v *view) inputOf(mc *mcfgv1.MachineConfig, when span) *kube.Object {
	traits := kube.FeedsTemplates
	switch owner := v.ownerOf(mc); {
	case owner != nil && owner.Kind.Has(kube.FeedsNumberedConfigs|kube.FeedsTuning|kube.Foreign):
		return cmp.Or(v.ownerOf(owner.Meta), owner)
	case strings.HasPrefix(mc.Name, tuning.ConfigName("")):
		traits = kube.FeedsTuning
	case strings.HasSuffix(mc.Name, "-generated-registries"):
		traits = kube.FeedsRegistries | kube.FeedsSignatures
	}
	var (
		found  *kube.Object
		latest time.Time
	)
	for _, kind := range traits.Kinds() {
		for _, o := range v.state.List(kind) {
			written := writerOf(o, when, "f:spec")
			if written.Time.IsZero() && o.Meta.GetGeneration() <= 1 {
				written.Time = o.Meta.GetCreationTimestamp().Time
			}
			recent := !when.before.IsZero() && !when.tooLate(written.Time) && written.Time.After(when.before.Add(-operatorDelay)) && !when.tooEarly(written.Time)
			if (recent || written.Kind == PoolformRun) && written.Time.After(latest) {
				found, latest = cmp.Or(v.ownerOf(o.Meta), o), written.Time
			}
		}
	}
	return found
}

// ownerOf returns an object's owner if that is something that users write, and else nil.
func (v *view) ownerOf(o metav1.Object) *kube.Object {
	for _, owner := range o.GetOwnerReferences() {
		kind := kube.Lookup(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group, owner.Kind)
		if kind.Has(kube.Owned | kube.Foreign) {
			if found := v.state.Get(kind.Ref("", owner.Name)); found != nil {
				return found
			}
		}
	}
	return nil
}

func runWriter(run *runlog.Run) Writer {
	return Writer{Kind: PoolformRun, Name: run.ID, Time: run.Started, Basis: Recorded}
}

// writerOf says who wrote a field of an object. Without managed fields, the marks of a tool give a guess.
func writerOf(o *kube.Object, when span, field ...string) Writer {
	if when.run != nil && slices.ContainsFunc(when.run.Objects, func(written string) bool { return strings.HasSuffix(written, " "+o.Ref().String()) }) {
		return runWriter(when.run)
	}
	application, configuration := changeset.ArgoApplication(o), o.Meta.GetLabels()[kube.OwnerLabel]
	writer := managerOf(o.Meta, when, field...)
	if writer.Kind == "" {
		writer.Basis = Inferred
	}
	switch _, applied := o.Meta.GetAnnotations()[corev1.LastAppliedConfigAnnotation]; {
	case application != "" && (writer.Kind == "" || strings.Contains(writer.Name, "argocd")):
		writer.Kind, writer.Name = ArgoCD, application
	case configuration != "" && (writer.Kind == "" || writer.Name == kube.FieldManager):
		writer.Kind, writer.Name = Configuration, configuration
	case writer.Kind == "" && applied:
		writer.Kind, writer.Name = FieldManager, "kubectl-client-side-apply"
	case writer.Kind == "":
		return Writer{}
	}
	return writer
}

// managerOf returns the field manager of a field. Of several it takes the last to write before the change, or else the
// first after it. A manager keeps only the time of its last write, so an earlier one may have been someone else's.
func managerOf(o metav1.Object, when span, field ...string) Writer {
	var writers []Writer
	for _, entry := range o.GetManagedFields() {
		if entry.FieldsV1 == nil || jsonobj.Get(jsonobj.Of(entry.FieldsV1.GetRawBytes()), field...) == nil {
			continue
		}
		writer := Writer{Kind: FieldManager, Name: entry.Manager, Basis: Recorded}
		if entry.Time != nil {
			writer.Time = entry.Time.Time
		}
		if writer.Later = when.tooLate(writer.Time); writer.Later {
			writer.Basis = Inferred
		}
		writers = append(writers, writer)
	}
	// A controller comes to own a spec's defaults when it adds its finalizer.
	isController := func(w Writer) bool {
		return strings.HasPrefix(w.Name, "machine-config-") || w.Name == "cluster-node-tuning-operator"
	}
	if slices.ContainsFunc(writers, func(w Writer) bool { return !isController(w) }) {
		writers = slices.DeleteFunc(writers, isController)
	}
	if len(writers) == 0 {
		return Writer{}
	}
	slices.SortStableFunc(writers, func(a, b Writer) int { return a.Time.Compare(b.Time) })
	if later := slices.IndexFunc(writers, func(w Writer) bool { return w.Later }); later >= 0 {
		return writers[max(later-1, 0)]
	}
	return writers[len(writers)-1]
}

// lastWrite returns when an object was last written, or zero if that is not known.
func lastWrite(o metav1.Object) (last time.Time) {
	for _, entry := range o.GetManagedFields() {
		if entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	if last.IsZero() && o.GetGeneration() <= 1 {
		return o.GetCreationTimestamp().Time
	}
	return last
}
