package manifest

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/manifest/decode"
	"github.com/poolform/poolform/internal/manifest/kustomize"
	"github.com/poolform/poolform/plan"
)

// suspect is something that may reach a node and cannot be predicted.
type suspect struct {
	plan.Unpredictable
	// fingerprint is the same in two revisions if the effect is. It is empty if that cannot be told.
	fingerprint string
	prunes      bool
}

func newSuspect(f file, address string, value jsonobj.Value, node *yaml.Node, why blank) suspect {
	s := suspect{Unpredictable: plan.Unpredictable{Origin: plan.Origin{Address: address, Source: f.source(node)}, Why: why.why, Fix: why.fix}}
	facts := jsonobj.List{value}
	if w := f.via; w != nil {
		facts, s.prunes = append(facts, string(w.method), string(w.metadata), w.informs, w.opaque), w.prunes && w.method != plan.Remove
	}
	s.fingerprint = fmt.Sprintf("%x", sha256.Sum256(jsonobj.Encode(facts)))
	return s
}

// suspectKind handles the kinds that can reboot nodes and have no model. It reports whether the object is one of them.
func (r *reader) suspectKind(f file, ref plan.Ref, value jsonobj.Map, node *yaml.Node) bool {
	switch stage := jsonobj.StringAt(value, "spec", "stage"); {
	case f.via != nil && f.via.method == plan.Remove:
		return false
	case ref.Group == complianceGroup:
		return r.suspectScan(f, ref, value, node)
	case kustomize.IsPolicyGenerator(ref.Group, ref.Kind):
		s := newSuspect(f, ref.String(), value, node, blank{
			why: "It has not been rendered, and the policies that come out of it may hold anything.",
			fix: "Render it, as in `kustomize build --enable-alpha-plugins DIR | poolform plan -f -`.",
		})
		if sources, readable := r.generatorSources(f, value); readable {
			s.fingerprint += sources
		} else {
			s.fingerprint = ""
		}
		r.suspects = append(r.suspects, s)
	case ref.Group == "lca.openshift.io" && ref.Kind == "ImageBasedUpgrade" && (stage == "Upgrade" || stage == "Rollback"):
		r.suspects = append(r.suspects, newSuspect(f, ref.String(), value, node, blank{why: "In the stage " + stage + ", the node boots another release."}))
	default:
		return false
	}
	return true
}

// suspectHolder handles an object of an unknown kind that holds a whole object of a kind that configures nodes.
func (r *reader) suspectHolder(f file, ref plan.Ref, value jsonobj.Map, node *yaml.Node) bool {
	held := heldKind(jsonobj.Map{"spec": value["spec"], "objects": value["objects"]})
	if held == "" || f.via != nil && f.via.method == plan.Remove {
		return false
	}
	r.suspects = append(r.suspects, newSuspect(f, ref.String(), value, node, blank{
		why: fmt.Sprintf("A %s holds a %s, and poolform does not know what its controller does with that.", ref.Kind, held),
		fix: fmt.Sprintf("Give the %s itself to -f, and leave the %s out with --exclude.", held, ref.Kind),
	}))
	return true
}

func heldKind(value jsonobj.Value) string {
	object, inner := jsonobj.MapAt(value), jsonobj.ListAt(value)
	ref := plan.Ref{Group: decode.Group(jsonobj.StringAt(object, "apiVersion")), Kind: jsonobj.StringAt(object, "kind")}
	if ref.Group != "" && kube.Lookup(ref.Group, ref.Kind) != nil && considered(ref) && object["spec"] != nil {
		return ref.Kind
	}
	for _, key := range lists.Keys(object) {
		inner = append(inner, object[key])
	}
	for _, item := range inner {
		if kind := heldKind(item); kind != "" {
			return kind
		}
	}
	return ""
}

// suspectBlank handles a value in a wrapper that is completed later. It reports whether the value is such a one.
func (r *reader) suspectBlank(f file, ref plan.Ref, value jsonobj.Value, node *yaml.Node) bool {
	w, written := f.via, value
	if object := jsonobj.MapAt(value); object != nil { // a status is never written
		object = maps.Clone(object)
		delete(object, "status")
		written = object
	}
	why := w.blankIn(string(jsonobj.Encode(written)))
	if w.opaque != "" {
		why = &w.blanks[0]
	}
	if why == nil {
		return false
	}
	s := newSuspect(f, w.name, value, node, *why)
	groupMatters := w.blankIn(jsonobj.StringAt(value, "apiVersion")) != nil && r.mattersInSomeGroup(ref.Kind)
	if ref.Kind != "" && w.blankIn(ref.Kind) == nil && !groupMatters {
		var reaches bool
		if s.Ref, reaches = w.narrow(ref); !reaches {
			return kube.Lookup(ref.Group, ref.Kind) != nil // any other kind may still hold one that does
		}
		s.Known = jsonobj.Encode(w.certain(jsonobj.MapAt(value)))
	}
	r.suspects = append(r.suspects, s)
	return true
}

// mattersInSomeGroup reports whether a kind of that name can reach a node, directly or through what it holds or starts.
func (r *reader) mattersInSomeGroup(name string) bool {
	switch name {
	case "ImageBasedUpgrade", "ComplianceSuite", "ScanSetting", "ScanSettingBinding":
		return true
	}
	read, _ := r.unwrapper(name)
	return read != nil || slices.ContainsFunc(kube.Kinds(), func(kind *kube.KindInfo) bool { return kind.Name == name })
}

// narrow returns as much of a ref as is certain, and reports whether the object may reach a node.
func (w *wrapper) narrow(ref plan.Ref) (plan.Ref, bool) {
	kind := kube.Lookup(ref.Group, ref.Kind)
	if kind == nil || w.ignores(ref) {
		return ref, false
	}
	mayBe := func(text, name string) bool {
		pattern := strings.NewReplacer(printed, "*", missingParameter.marker, "*").Replace(action.ReplaceAllString(text, "*"))
		matches, _ := path.Match(pattern, name) // a bad pattern is no name either
		return matches
	}
	inConfig := mayBe(ref.Namespace, kube.ConfigNamespace)
	switch {
	case kind == kube.Secrets.KindInfo:
		return kind.Ref(kube.ConfigNamespace, "pull-secret"), inConfig && mayBe(ref.Name, "pull-secret")
	case kind == kube.ConfigMaps.KindInfo && w.blankIn(ref.Name) != nil:
		return kind.Ref(kube.ConfigNamespace, ""), inConfig
	case kind == kube.ConfigMaps.KindInfo:
		return kind.Ref(kube.ConfigNamespace, ref.Name), inConfig
	case !kind.Has(kube.Namespaced) || ref.Namespace == "" || w.blankIn(ref.Namespace) != nil:
		ref.Namespace = kind.DefaultNamespace
	}
	if w.blankIn(ref.Name) != nil {
		ref.Name = ""
	}
	return ref, considered(ref)
}

// certain returns the labels and selectors of an object that have no blank in them.
func (w *wrapper) certain(object jsonobj.Map) jsonobj.Map {
	known := jsonobj.Map{}
	for _, path := range [][]string{{"metadata", "labels"}, {"spec", "machineConfigPoolSelector"}, {"spec", "nodeSelector"}} {
		// An action on a line of its own, or a branch, can change any of them.
		if value := jsonobj.Get(object, path...); w.opaque == "" && w.blankIn(string(jsonobj.Encode(value))) == nil {
			jsonobj.Set(known, value, path...)
		}
	}
	return known
}

// noteKustomization handles a kustomization that -f has found. If it does more than list the files beside it, the
// files as they are do not show what it builds.
func (r *reader) noteKustomization(source plan.Source, kustomization jsonobj.Map) {
	if r.excludes(plan.Ref{Group: "kustomize.config.k8s.io", Kind: "Kustomization", Name: source.File}, source) {
		return
	}
	plain := true
	for key := range kustomization {
		switch key {
		case "apiVersion", "kind", "metadata", "namespace", "commonAnnotations", "images", "configMapGenerator", "secretGenerator", "generatorOptions", "buildMetadata", "sortOptions":
		case "resources", "bases":
			for _, entry := range jsonobj.ListAt(kustomization, key) {
				name := jsonobj.StringAt(entry)
				plain = plain && !kustomize.IsRemote(name) && !path.IsAbs(name) && !strings.HasPrefix(path.Clean(name), "..")
			}
		default:
			plain = false
		}
	}
	const why, fix = "The files around it are read as they are, without its patches, generators or choice of resources.", "Give its folder to -k."
	if plain {
		r.findings = append(r.findings, plan.Finding{
			Code: plan.CodeNotConsidered, Severity: plan.Warning, Source: source, Summary: "The kustomization is not considered", Detail: why, Fix: fix,
		})
		return
	}
	r.suspects = append(r.suspects, suspect{Unpredictable: plan.Unpredictable{Origin: plan.Origin{Address: source.File, Source: source}, Why: why, Fix: fix}})
}
