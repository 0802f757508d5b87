package history

import (
	"fmt"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/runlog"
	"github.com/poolform/poolform/plan"
)

// slack allows for times that are kept to the second, and for a write that a render just missed.
const slack = 5 * time.Second

// span is the time in which the cause of a change was written: between the previous config and the new one. A zero time
// is no limit. Run is the poolform run that led to the change, or nil.
type span struct {
	after, before time.Time
	run           *runlog.Run
}

func (s span) tooEarly(t time.Time) bool { return !t.IsZero() && t.Before(s.after.Add(-slack)) }
func (s span) tooLate(t time.Time) bool  { return !s.before.IsZero() && t.After(s.before.Add(slack)) }

// holder is a MachineConfig that has a part, with the pieces that it gives that part.
type holder struct {
	*mcfgv1.MachineConfig
	pieces sets.Set[string]
}

// holdersOf returns those of a pool's present sources that have a part, in merge order.
func (v *view) holdersOf(pool *mcfgv1.MachineConfigPool, part plan.Part) []holder {
	if pool == nil {
		return nil
	}
	if v.holders[pool.Name] == nil {
		byPart := map[plan.Part][]holder{}
		for _, mc := range v.model.Sources(pool) {
			for _, held := range v.model.Parts(mc) {
				byPart[held] = append(byPart[held], holder{mc, v.pieces(mc, held)})
			}
		}
		v.holders[pool.Name] = byPart
	}
	return v.holders[pool.Name][part]
}

// pieces lists what a config gives a part, in a form that a merge and a scrubbed snapshot both leave alone.
func (v *view) pieces(mc *mcfgv1.MachineConfig, part plan.Part) sets.Set[string] {
	pieces := sets.New[string]()
	add := func(label, value string) {
		if value != "" {
			pieces.Insert(label + string(redact.Scrub([]byte(value))))
		}
	}
	config, _ := v.model.Config(mc) // one that cannot be read gives nothing
	switch part.Kind {
	case plan.PartFile:
		if file := ignition.Find(config, part.Name); file != nil {
			contents, _ := ignition.Contents(*file)
			add("", string(redact.Scrub(contents)))
		}
	case plan.PartUnit:
		for _, unit := range lists.Filter(config.Systemd.Units, func(unit ignition.Unit) bool { return unit.Name == part.Name }) {
			add("", ptr.Deref(unit.Contents, ""))
			for name, setting := range map[string]*bool{"enabled": unit.Enabled, "mask": unit.Mask} {
				if setting != nil {
					add(name, fmt.Sprint(*setting))
				}
			}
			for _, dropin := range unit.Dropins {
				add(dropin.Name, ptr.Deref(dropin.Contents, " "))
			}
		}
	case plan.PartUser:
		for _, user := range config.Passwd.Users {
			add("password", ptr.Deref(user.PasswordHash, ""))
			for _, key := range user.SSHAuthorizedKeys {
				add("key", string(key))
			}
		}
	default:
		for _, value := range valuesOf(mc, part) {
			add("", value)
		}
	}
	return pieces
}

// valuesOf returns a part that lies outside of the Ignition config.
func valuesOf(mc *mcfgv1.MachineConfig, part plan.Part) []string {
	switch part.Kind {
	case plan.PartKernelArguments:
		return mc.Spec.KernelArguments
	case plan.PartExtensions:
		return mc.Spec.Extensions
	case plan.PartOSImage:
		return []string{mc.Spec.OSImageURL}
	case plan.PartKernelType:
		if mc.Spec.KernelType != "" && mc.Spec.KernelType != "default" {
			return []string{mc.Spec.KernelType}
		}
	}
	return nil
}

// isList reports whether several configs add up to a part. Otherwise the last one wins.
func isList(part plan.Part) bool {
	return slices.Contains([]plan.PartKind{plan.PartKernelArguments, plan.PartExtensions, plan.PartUnit, plan.PartUser}, part.Kind)
}

// piecesOf returns the pieces that a part gains and loses. A file whose mode or encoding alone changes gains its contents.
func (v *view) piecesOf(p pair, part plan.Part) (gained, lost sets.Set[string]) {
	was, is := v.pieces(p.narrowFrom, part), v.pieces(p.narrowTo, part)
	if was.Equal(is) && !isList(part) {
		return is, nil
	}
	return is.Difference(was), was.Difference(is)
}

// causes returns the pool's MachineConfigs that have any of the pieces. A config cannot have brought a change if it was
// created after the span, or last written before it. In the second case another config has stopped overriding it.
func (v *view) causes(pool *mcfgv1.MachineConfigPool, part plan.Part, pieces sets.Set[string], role Role, when span) (causes []Cause) {
	for _, h := range v.holdersOf(pool, part) {
		if h.pieces.Intersection(pieces).Len() == 0 || when.tooEarly(lastWrite(h)) || role == Supplies && when.tooLate(h.CreationTimestamp.Time) {
			continue
		}
		if !isList(part) {
			if part.Kind == plan.PartOSImage && len(causes) > 0 && mco.MadeByOperator(h.MachineConfig) {
				continue // every template repeats it
			}
			causes = nil
		}
		causes = append(causes, v.cause(h.MachineConfig, part, role, when))
	}
	return causes
}

// causesInPast finds the configs behind a change that a pool went through. It can only look at the configs as they are now.
func (v *view) causesInPast(pool *mcfgv1.MachineConfigPool, p pair, part plan.Part, when span) []Cause {
	gained, lost := v.piecesOf(p, part)
	causes := v.causes(pool, part, gained, Supplies, when)
	if len(causes) == 0 && gained.Len() > 0 {
		causes = v.changedSince(pool, p, part, when)
	}
	if lost.Len() > 0 && len(causes) == 0 {
		// A config that has had the old value ever since was only overridden.
		causes = v.causes(pool, part, lost, HasOld, span{after: when.before, before: when.before, run: when.run})
	}
	if part == kubeletConf && len(causes) == 0 {
		causes = v.lostKubeletConfigs(pool, p, when)
	}
	if lost.Len() > 0 && len(causes) == 0 {
		causes = removedSources(pool, p, when.run)
	}
	return causes
}

// changedSince returns the configs that had the part at the time, and have been written again since.
func (v *view) changedSince(pool *mcfgv1.MachineConfigPool, p pair, part plan.Part, when span) (causes []Cause) {
	added := sets.New(lists.Map(missingFrom(p.to.Spec.KernelArguments, p.from.Spec.KernelArguments), argumentName)...)
	for _, h := range v.holdersOf(pool, part) {
		if h.Generation <= 1 || when.tooLate(h.CreationTimestamp.Time) || when.tooEarly(lastWrite(h)) ||
			part.Kind == plan.PartKernelArguments && !added.HasAny(lists.Map(h.Spec.KernelArguments, argumentName)...) {
			continue
		}
		if !isList(part) {
			causes = nil
		}
		causes = append(causes, v.cause(h.MachineConfig, part, Supplied, when))
	}
	return causes
}

// lostKubeletConfigs finds the generated configs that are gone, and whose settings a change brings or takes away. Their
// KubeletConfigs still name them, in their finalizers.
func (v *view) lostKubeletConfigs(pool *mcfgv1.MachineConfigPool, p pair, when span) (causes []Cause) {
	was, is := v.kubeletSettings(p.narrowFrom), v.kubeletSettings(p.narrowTo)
	for _, o := range v.state.List(kube.KubeletConfigs.KindInfo) {
		declared := generate.Declared(&kube.KubeletConfigs.Of(o).Spec)
		in := func(settings map[string]string) bool {
			return !slices.ContainsFunc(lists.Keys(declared), func(key string) bool { return settings[key] != declared[key] })
		}
		for _, name := range o.Meta.GetFinalizers() {
			switch {
			case pool == nil || !strings.HasPrefix(name, "99-"+pool.Name+"-generated-kubelet") || kube.MachineConfigs.Get(v.state, name) != nil || in(was) == in(is):
			case in(is):
				causes = append(causes, Cause{Config: name, Role: Supplied, Object: o.Ref(), Writer: writerOf(o, when, "f:spec")})
			default:
				causes = append(causes, Cause{Config: name, Role: Removed, Object: o.Ref()})
			}
		}
	}
	return causes
}

func (v *view) kubeletSettings(mc *mcfgv1.MachineConfig) map[string]string {
	config, _ := v.model.Config(mc)
	file := ignition.Find(config, kubeletConf.Name)
	if file == nil {
		return nil
	}
	contents, _ := ignition.Contents(*file)
	return generate.ConfSettings(contents)
}

// removedSources names the configs that went away with a change. A pool lists the sources of only two rendered configs:
// its target, and the last one that all its nodes had.
func removedSources(pool *mcfgv1.MachineConfigPool, p pair, run *runlog.Run) (causes []Cause) {
	if run != nil {
		for _, object := range run.Objects {
			if name, deleted := strings.CutPrefix(object, "delete "+kube.MachineConfigs.Name+"/"); deleted {
				causes = append(causes, Cause{Config: name, Role: Removed, Writer: runWriter(run)})
			}
		}
	}
	if len(causes) > 0 || pool == nil || pool.Status.Configuration.Name != p.from.Name || pool.Spec.Configuration.Name != p.to.Name {
		return causes
	}
	for _, name := range missingFrom(kube.SourceNames(pool.Status.Configuration), kube.SourceNames(pool.Spec.Configuration)) {
		if !strings.HasPrefix(name, kube.MarkerPrefix) {
			causes = append(causes, Cause{Config: name, Role: Removed})
		}
	}
	return causes
}

func argumentName(argument string) string {
	name, _, _ := strings.Cut(argument, "=")
	return name
}

// missingFrom returns the items that others lacks.
func missingFrom(items, others []string) []string {
	has := sets.New(others...)
	return slices.DeleteFunc(slices.Clone(items), has.Has)
}

func withoutConfigsOf(known, causes []Cause) []Cause {
	return lists.Filter(causes, func(c Cause) bool {
		return !slices.ContainsFunc(known, func(k Cause) bool { return k.Config == c.Config })
	})
}
