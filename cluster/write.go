package cluster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest/archive"
)

// WriteSnapshot writes what a plan needs of state into a folder, with secrets
// replaced by digests. The same state gives the same bytes.
//
// The folder must be new, empty, or an earlier snapshot, which is replaced. It
// may also hold files that [ReadSnapshot] would not read, such as a README.
func WriteSnapshot(state *kube.State, dir string) error {
	return writeSnapshot(state, dir, forPlan, state.NamedConfigs(), newIndex(state, forPlan))
}

// writeSnapshot keeps the named ones of the rendered configs.
func writeSnapshot(state *kube.State, dir string, s scope, rendered map[string]bool, x *index) error {
	files, err := encodeSnapshot(state, s, rendered, x)
	if err != nil {
		return err
	}
	earlier, err := earlierFiles(dir)
	if err != nil {
		return err
	}
	if err := replaceFiles(dir, files, earlier); err != nil {
		return fmt.Errorf("cannot write the snapshot: %w", err)
	}
	return nil
}

// encodeSnapshot gives the files' contents by their names.
func encodeSnapshot(state *kube.State, s scope, rendered map[string]bool, x *index) (map[string][]byte, error) {
	leftOut := func(o *kube.Object) bool {
		return o.Kind == kube.MachineConfigs.KindInfo && kube.IsRenderedName(o.Meta.GetName()) && !rendered[o.Meta.GetName()]
	}
	// A rendered config that is left out may be the only one to say that a value in an older one is sensitive.
	objects := slices.DeleteFunc(state.All(), func(o *kube.Object) bool {
		return !s.needs(o.Kind, o.Meta.GetNamespace(), o.Meta.GetName()) || o.Ref() == kube.RunLog && s != forHistory ||
			leftOut(o) && (s != forHistory || !marksSensitive(o))
	})
	scrubber, err := newScrubber(objects)
	if err != nil {
		return nil, err
	}
	if s == forHistory {
		scrubber.findEarlierVersions(objects)
	}
	lists := map[string][]jsonobj.Map{}
	for _, o := range slices.DeleteFunc(objects, leftOut) {
		root, err := jsonobj.Decode(o.JSON)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", o.Ref(), err)
		}
		writers := jsonobj.ListAt(root, "metadata", "managedFields")
		if trim(o.Kind, root); o.Ref() != kube.RunLog { // it holds no secrets, and a placeholder would replace all of it
			scrubber.scrub(o.Kind, root)
		}
		if s == forHistory {
			keepWriters(o.Kind, root, writers)
		}
		name := qualified(o.Kind) + ".json"
		lists[name] = append(lists[name], root)
	}
	files := map[string][]byte{}
	for name, items := range lists {
		if files[name], err = encodeJSON(jsonobj.Map{"apiVersion": "v1", "kind": "List", "items": items}); err != nil {
			return nil, err
		}
	}
	x.Files = slices.Sorted(maps.Keys(files))
	files[indexName], err = encodeJSON(x)
	return files, err
}

// encodeJSON indents, so that a snapshot kept in Git has diffs that can be read.
func encodeJSON(value any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetIndent("", " ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return buffer.Bytes(), err
}

// trim drops what no plan looks at, and with it the places where a workload may keep any secret at all.
func trim(kind *kube.KindInfo, root jsonobj.Map) {
	root["apiVersion"], root["kind"] = cmp.Or(jsonobj.StringAt(root, "apiVersion"), kind.APIVersion()), kind.Name
	delete(jsonobj.MapAt(root, "metadata"), "managedFields")
	switch kind {
	case kube.Nodes.KindInfo:
		for _, key := range []string{"images", "volumesInUse", "volumesAttached"} {
			delete(jsonobj.MapAt(root, "status"), key)
		}
	case kube.Pods.KindInfo:
		trimPod(root)
	case kube.DaemonSets.KindInfo:
		trimPod(root)
		trimPod(jsonobj.MapAt(root, "spec", "template"))
	case kube.VirtualMachines.KindInfo:
		// Its spec may hold cloud-init data, and its status what the guest reports.
		delete(jsonobj.MapAt(root, "metadata"), "annotations")
		maps.DeleteFunc(jsonobj.MapAt(root, "spec"), func(key string, _ any) bool { return key != "evictionStrategy" })
		maps.DeleteFunc(jsonobj.MapAt(root, "status"), func(key string, _ any) bool { return key != "conditions" })
	case kube.ConfigMaps.KindInfo:
		delete(jsonobj.MapAt(root, "metadata", "annotations"), corev1.LastAppliedConfigAnnotation)
		delete(root, "binaryData")
	}
}

func trimPod(pod jsonobj.Map) {
	maps.DeleteFunc(jsonobj.MapAt(pod, "metadata", "annotations"), func(key string, _ any) bool {
		return !strings.HasPrefix(key, "kubernetes.io/config.") && !strings.Contains(key, "evict")
	})
	spec := jsonobj.MapAt(pod, "spec")
	delete(spec, "ephemeralContainers")
	for _, container := range append(children(spec, "containers"), children(spec, "initContainers")...) {
		maps.DeleteFunc(container, func(key string, _ any) bool {
			return !slices.Contains([]string{"name", "image", "resources", "ports", "restartPolicy"}, key)
		})
	}
	for _, volume := range children(spec, "volumes") {
		for sort, source := range volume {
			if _, isSource := source.(jsonobj.Map); isSource && !slices.Contains([]string{"emptyDir", "hostPath", "persistentVolumeClaim"}, sort) {
				volume[sort] = jsonobj.Map{}
			}
		}
	}
	if namespace := jsonobj.StringAt(pod, "metadata", "namespace"); strings.HasPrefix(namespace, "openshift-") || kube.NamedLikeDiscovery(namespace) {
		return
	}
	// A container's termination message is the end of its log, which may hold anything.
	rewrite("", jsonobj.MapAt(pod, "status"), func(key string, value any) any {
		if key == "terminated" {
			terminated, _ := value.(jsonobj.Map)
			delete(terminated, "message")
		}
		return value
	})
}

// earlierFiles lists the files of the snapshot that dir holds. It refuses a
// folder with other YAML or JSON, which could be overwritten or be read as part of the cluster.
func earlierFiles(dir string) ([]string, error) {
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file. Give --into a new or empty folder", dir)
	}
	folder, err := archive.Open(dir, forHistory.mayMatter, snapshotLimits)
	if err != nil {
		return nil, at(dir, 0, err)
	}
	var ours []string
	for _, file := range folder.Files {
		if file.Name == indexName {
			x, err := readIndex(file)
			if err != nil {
				return nil, err
			}
			ours = slices.Concat(x.Files, []string{indexName})
		}
	}
	var present []string
	for _, file := range folder.Files {
		if !slices.Contains(ours, file.Name) || strings.Contains(file.Name, "/") {
			return nil, fmt.Errorf("%s is not part of an earlier snapshot, so nothing was written. Give --into a new or empty folder", file.Where)
		}
		present = append(present, file.Name)
	}
	return present, nil
}

// replaceFiles writes every file aside before it moves any into place, so that a
// full disk leaves the earlier snapshot whole.
func replaceFiles(dir string, files map[string][]byte, earlier []string) (err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(dir, ".poolform-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staging)) }()
	for name, contents := range files {
		if err := os.WriteFile(filepath.Join(staging, name), contents, 0o644); err != nil {
			return err
		}
	}
	for _, name := range earlier {
		if name != indexName {
			if err := os.Remove(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	// The index goes first. From here to the end it names files that are missing,
	// so a snapshot that was interrupted is refused when read, and can be written again.
	if err := os.Rename(filepath.Join(staging, indexName), filepath.Join(dir, indexName)); err != nil {
		return err
	}
	for name := range files {
		if name != indexName {
			if err := os.Rename(filepath.Join(staging, name), filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}
