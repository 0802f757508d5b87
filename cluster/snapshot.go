package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest/archive"
	"github.com/poolform/poolform/internal/manifest/decode"
	"github.com/poolform/poolform/plan"
)

var snapshotLimits = archive.Limits{File: 1 << 30, Total: 4 << 30, Entries: 1_000_000}

const howToDump = "`poolform snapshot --into DIR`, `oc adm must-gather`, or `oc get nodes,machineconfigpools,machineconfigs,kubeletconfigs,clusterversions -o yaml`"

// ReadSnapshot reads a cluster from a must-gather, from the output of
// `oc adm inspect` or `oc get -o yaml|json`, or from what [WriteSnapshot] wrote.
// The path is a folder, a file, or a tar, tar.gz or zip archive.
//
// Rendered configs that no node or pool names are skipped, unless they are in also.
func ReadSnapshot(path string, also ...plan.Ref) (*kube.State, error) {
	state, _, err := forPlan.readSnapshot(path, also)
	return state, err
}

// readSnapshot also returns the index, if the snapshot has one.
func (s scope) readSnapshot(path string, also []plan.Ref) (*kube.State, *index, error) {
	opened, err := archive.Open(path, s.mayMatter, snapshotLimits)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("the snapshot %s does not exist. Give a folder, file or archive from %s", path, howToDump)
	} else if err != nil {
		return nil, nil, at(path, 0, err)
	}
	defer opened.Close()
	index, files, err := takeIndex(opened.Files)
	if err != nil {
		return nil, nil, err
	}
	state, err := s.readFiles(path, index, files, also)
	return state, index, err
}

// readFiles reads in two rounds, because nodes and pools say which rendered configs matter.
func (s scope) readFiles(source string, index *index, files []archive.File, also []plan.Ref) (*kube.State, error) {
	c := newCollector(s)
	if index != nil {
		c.written = index.Files
	}
	now, rendered := chooseFiles(files)
	waiting, err := c.read(now, func(e entry) bool { return e.kind == kube.MachineConfigs.KindInfo && kube.IsRenderedName(e.Name) })
	if err != nil {
		return nil, err
	}
	wanted := neededConfigs(c.state, also)
	unwanted := func(name string) bool { return !wanted[name] && s != forHistory }
	objects, err := decodeAll(slices.DeleteFunc(waiting, func(e entry) bool { return unwanted(e.Name) }))
	if err == nil {
		err = c.addAll(objects)
	}
	if err != nil {
		return nil, err
	}
	var named []archive.File
	for _, name := range slices.DeleteFunc(slices.Sorted(maps.Keys(rendered)), unwanted) {
		named = append(named, rendered[name]...)
	}
	if _, err := c.read(named, func(entry) bool { return false }); err != nil {
		return nil, err
	}
	if err := complete(source, c.state); err != nil {
		return nil, err
	}
	c.conclude()
	if index != nil {
		index.restore(c.state)
	}
	noteMissingNodes(c.state)
	return c.state, nil
}

// complete refuses a snapshot that lacks what every plan needs.
func complete(source string, state *kube.State) error {
	var missing []string
	for _, kind := range kube.Essential {
		if state.Len(kind) == 0 {
			missing = append(missing, kind.Name+"s")
		}
	}
	switch {
	case len(missing) == 0:
		return nil
	case hosted(state):
		return hostedError("the cluster in " + source)
	case len(state.All()) == 0:
		return fmt.Errorf("the snapshot %s is empty: it holds none of a cluster's objects. Make one with %s", source, howToDump)
	}
	fix := "Make one with " + howToDump
	if len(state.List(kube.Pools.KindInfo)) == 0 {
		fix += ". A cluster that is not OpenShift, or has a hosted control plane, has no pools and cannot be planned for"
	}
	return fmt.Errorf("the snapshot %s is incomplete: it has no %s. %s", source, strings.Join(missing, " and no "), fix)
}

// entry is an object that a file holds and a plan may need.
type entry struct {
	decode.Item
	kind  *kube.KindInfo
	where string
}

// contents is what came of reading one file. Only the waiting entries keep its text in memory.
type contents struct {
	lists             []decode.List
	hasItems, hasPods bool
	objects           []decoded
	waiting           []entry
}

// read adds the objects in files to the state, and notes which kinds they list. It returns those that are to wait, undecoded.
func (c *collector) read(files []archive.File, waits func(entry) bool) ([]entry, error) {
	all, err := inParallel(files, func(file archive.File) (contents, error) { return c.readFile(file, waits) })
	if err != nil {
		return nil, err
	}
	var waiting []entry
	for i, found := range all {
		c.noteLists(files[i].Name, found)
		if err := c.addAll(found.objects); err != nil {
			return nil, err
		}
		waiting = append(waiting, found.waiting...)
	}
	return waiting, nil
}

// readFile changes nothing, so that one file's objects can be decoded while another is scanned.
func (c *collector) readFile(file archive.File, waits func(entry) bool) (contents, error) {
	dump, err := c.scanFile(file, slices.Contains(c.written, path.Base(file.Name)))
	if err != nil {
		return contents{}, at(file.Where, 0, err)
	}
	found, entries := contents{lists: dump.Lists, hasItems: len(dump.Items) > 0}, make([]entry, 0, len(dump.Items))
	for _, item := range dump.Items {
		found.hasPods = found.hasPods || item.Kind == kube.Pods.Name
		switch e := (entry{item, kube.Lookup(item.Group(), item.Kind), file.Where}); {
		case e.kind == nil && isDamaged(item):
			return contents{}, at(file.Where, item.Line, fmt.Errorf("there is no kind %+q in %+q. Gather the file again, unedited", item.Kind, item.APIVersion))
		case e.kind == nil || !c.scope.needs(e.kind, item.Namespace, item.Name):
		case waits(e):
			found.waiting = append(found.waiting, e)
		default:
			entries = append(entries, e)
		}
	}
	found.objects, err = decodeAll(entries)
	return found, err
}

// isDamaged reports whether an object of no known kind is one of ours, damaged.
func isDamaged(item decode.Item) bool {
	return slices.ContainsFunc(kube.Kinds(), func(kind *kube.KindInfo) bool {
		return strings.EqualFold(strings.TrimSpace(item.Kind), kind.Name) &&
			(item.Group() == kind.Group || !decode.WellFormed(item.APIVersion, item.Kind))
	})
}

func (c *collector) scanFile(file archive.File, written bool) (decode.Dump, error) {
	text, err := readText(file)
	if err != nil {
		return decode.Dump{}, err
	}
	dump, err := c.reader.Scan(text)
	if err != nil || len(dump.Items)+len(dump.Lists) > 0 {
		return dump, err
	}
	// Passing over a file that should hold objects would plan for a cluster that lacks them.
	if written || locate(file.Name).gathered || kindNamed(file.Name) != nil && len(text) > 0 || kube.IsRenderedName(stem(path.Base(file.Name))) {
		return dump, &decode.Error{Problem: "the file holds no Kubernetes object, though its name says that it should", Fix: "It is cut off, blanked or not from `-o yaml` or `-o json`: gather it again."}
	}
	return dump, nil
}

func readText(file archive.File) ([]byte, error) {
	data, err := file.Read()
	if err != nil {
		return nil, err
	}
	return decode.Text(data)
}

// at puts the file and the line before an error. The error's own line is the better one.
func at(where string, line int, err error) error {
	if err == nil {
		return nil
	}
	var (
		fault  *decode.Error
		denied *fs.PathError
	)
	switch {
	case errors.As(err, &denied):
		return fmt.Errorf("cannot read %s: %w", denied.Path, denied.Err)
	case errors.As(err, &fault) && fault.Line > 0:
		return fmt.Errorf("%s: %s. %s", plan.Source{File: where, Line: fault.Line}, fault.Problem, fault.Fix)
	}
	return fmt.Errorf("%s: %w", plan.Source{File: where, Line: line}, err)
}

// inParallel maps inputs on all processors. Of several errors it gives the first in order.
func inParallel[In, Out any](inputs []In, convert func(In) (Out, error)) ([]Out, error) {
	outputs, errs := make([]Out, len(inputs)), make([]error, len(inputs))
	var (
		group errgroup.Group
		taken atomic.Int64
	)
	for range min(runtime.GOMAXPROCS(0), len(inputs)) {
		group.Go(func() error {
			for i := taken.Add(1) - 1; i < int64(len(inputs)); i = taken.Add(1) - 1 {
				if outputs[i], errs[i] = convert(inputs[i]); errs[i] != nil {
					return errs[i]
				}
			}
			return nil
		})
	}
	if group.Wait() != nil {
		return nil, errs[slices.IndexFunc(errs, func(err error) bool { return err != nil })]
	}
	return outputs, nil
}
