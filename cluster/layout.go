package cluster

import (
	"path"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest/archive"
)

// place is what a file's path says about it, in the layout of `oc adm inspect`,
// which must-gathers share:
//
//	cluster-scoped-resources/GROUP/RESOURCE.yaml or RESOURCE/NAME.yaml
//	namespaces/NAMESPACE/GROUP/RESOURCE.yaml or RESOURCE/NAME.yaml
//	namespaces/NAMESPACE/pods/NAME/NAME.yaml
type place struct {
	gathered  bool           // the file is in that layout
	root      string         // the folder that the layout starts in
	kind      *kube.KindInfo // nil if it is none of ours
	namespace string
	name      string // empty for a list
}

func locate(file string) place {
	elements := strings.Split(stem(file), "/")
	for i := len(elements) - 3; i >= 0; i-- {
		at, rest := place{gathered: true, root: path.Join(elements[:i]...)}, elements[i+1:]
		switch {
		case elements[i] == "cluster-scoped-resources":
		case elements[i] == "namespaces" && len(rest) == 2 && rest[0] == rest[1]: // the Namespace itself
			return at
		case elements[i] == "namespaces" && len(rest) > 2:
			at.namespace, rest = rest[0], rest[1:]
		default:
			continue
		}
		switch {
		case len(rest) == 3 && rest[0] == "pods":
			at.kind, at.name = kube.Pods.KindInfo, rest[2]
		case len(rest) == 3:
			at.kind, at.name = kindAt(rest[0], rest[1]), rest[2]
		case len(rest) == 2:
			at.kind = kindAt(rest[0], rest[1])
		}
		return at
	}
	return place{}
}

func stem(file string) string { return strings.TrimSuffix(file, path.Ext(file)) }

func kindAt(group, resource string) *kube.KindInfo {
	if group == "core" {
		group = ""
	}
	for _, kind := range kube.Kinds() {
		if kind.Group == group && kind.Resource == resource {
			return kind
		}
	}
	return nil
}

// kindNamed gives the kind that a file such as tuneds.json or images.config.openshift.io.yaml
// is named for, or nil. It tells what an empty v1 List is a list of.
func kindNamed(file string) *kube.KindInfo {
	name := strings.ToLower(stem(path.Base(file)))
	for _, kind := range kube.Kinds() {
		if name == kind.Resource || name == qualified(kind) {
			return kind
		}
	}
	return nil
}

// qualified names a kind as oc and RBAC do: machineconfigs.machineconfiguration.openshift.io.
func qualified(kind *kube.KindInfo) string { return kind.GVR().GroupResource().String() }

// mayMatter reports whether a file could hold something that a plan needs, going by its path alone.
func (s scope) mayMatter(file string) bool {
	if !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(file))) {
		return false
	}
	at := locate(file)
	return !at.gathered || at.kind != nil && s.needs(at.kind, at.namespace, at.name)
}

// chooseFiles sorts out the files that mayMatter let through, now that all are
// known. It sets aside those that hold one rendered config, by its name.
func chooseFiles(files []archive.File) (now []archive.File, rendered map[string][]archive.File) {
	roots, podLists := map[string]bool{}, map[place]bool{}
	for _, file := range files {
		if at := locate(file.Name); at.gathered {
			roots[at.root] = true
			podLists[at] = at.kind == kube.Pods.KindInfo && at.name == ""
		}
	}
	rendered = map[string][]archive.File{}
	for _, file := range files {
		at, name := locate(file.Name), stem(path.Base(file.Name))
		list := at
		list.name = ""
		switch {
		case !at.gathered && gatheredExtra(file.Name, roots):
		case at.name != "" && podLists[list]: // the namespace's list has the pod too
		case kube.IsRenderedName(name) && len(files) > 1:
			rendered[name] = append(rendered[name], file)
		default:
			now = append(now, file)
		}
	}
	return now, rendered
}

// gatheredExtra reports whether a file is one of the many other things that a
// must-gather holds, such as etcd_info/member_list.json. A file that someone
// has put directly beside cluster-scoped-resources is not.
func gatheredExtra(file string, roots map[string]bool) bool {
	if strings.HasPrefix(path.Base(file), "aggregated-discovery-") {
		return true
	}
	elements := strings.Split(file, "/")
	for depth := range len(elements) - 1 {
		if roots[path.Join(elements[:depth]...)] {
			return true
		}
	}
	return false
}
