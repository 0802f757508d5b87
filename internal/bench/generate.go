//go:build unix

package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

// shape is the size of a generated cluster.
type shape struct {
	nodes   int // three of them masters
	configs int // an admin's MachineConfigs for the workers
	pools   int // custom pools, which share out the workers
	old     int // rendered configs that nothing names
	pods    int // of applications, on each node
	daemons int // DaemonSets of the platform
}

const masters = 3

func (s shape) workers() int { return s.nodes - masters }

// oldFile is in the old rendered configs and nowhere else.
const oldFile = "/etc/only-in-old-renders"

// generate gives a made-up cluster the weight of a real one, whose rendered
// configs have some 130 KB of scripts, and whose nodes list their images.
func generate(s shape) (*kube.State, error) {
	state := fixture.Cluster(fixture.Options{Masters: masters, Workers: s.workers()})
	scripts := make([]ignition.File, 40)
	for i := range scripts {
		scripts[i] = fixture.File(fmt.Sprintf("/usr/local/bin/script-%d.sh", i), "")
		scripts[i].Contents.Source = new("data:," + url.PathEscape(strings.Repeat(fmt.Sprintf("nmcli connection modify \"${bridge}\" option-%d value\n", i), 40)))
	}
	for _, role := range []string{kube.MasterPool, kube.WorkerPool} {
		kube.MachineConfigs.Put(state, fixture.Config("00-"+role+"-scripts", role, scripts...))
	}
	for i := range s.configs {
		kube.MachineConfigs.Put(state, adminConfig(i, "before"))
	}
	for i := range s.pools {
		kube.Pools.Put(state, fixture.Pool(fmt.Sprint("pool-", i)))
	}
	for i, node := range kube.Nodes.List(state) {
		if node = heavy(node); s.pools > 0 && i >= masters {
			node.Labels[fmt.Sprint(kube.NodeRolePrefix, "pool-", i%s.pools)] = ""
		}
		kube.Nodes.Put(state, node)
	}
	if err := fixture.Settle(state); err != nil {
		return nil, err
	}
	named := state.NamedConfigs()
	for _, config := range kube.MachineConfigs.List(state) {
		if kube.IsRenderedName(config.Name) && !named[config.Name] {
			state.Delete(kube.MachineConfigs.Ref("", config.Name))
		}
	}
	for i := range s.old {
		old := fixture.Config("rendered-worker-"+digest(i)[:32], "", append(scripts, fixture.File(oldFile, fmt.Sprint(i)))...)
		old.Labels, old.CreationTimestamp.Time = nil, old.CreationTimestamp.Add(time.Duration(i-s.old)*time.Hour)
		kube.MachineConfigs.Put(state, old)
	}
	if s.pods > 0 {
		addApplications(state, s.pods)
	}
	if s.daemons > 0 {
		addDaemons(state, s.daemons)
	}
	return state, nil
}

func digest(n int) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, n))) }

func heavy(node *corev1.Node) *corev1.Node {
	node = node.DeepCopy()
	for i := range 12 {
		node.Annotations[fmt.Sprint("network.example.com/setting-", i)] = fmt.Sprintf(`{"default":{"id":%q}}`, digest(i))
	}
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		condition := node.Status.Conditions[0]
		condition.Type, condition.Status, condition.Message = pressure, corev1.ConditionFalse, "kubelet has enough"
		node.Status.Conditions = append(node.Status.Conditions, condition)
	}
	for i := range 40 {
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{"registry.example.com/release/components@sha256:" + digest(i)}, SizeBytes: 500_000_000})
	}
	return node
}

func adminConfig(n int, value string) *mcfgv1.MachineConfig {
	return fixture.Config(fmt.Sprint("50-worker-setting-", n), kube.WorkerPool, fixture.File(fmt.Sprintf("/etc/settings/%d.conf", n), "value = "+value+"\n"))
}

// changedConfigs are manifests that change the first n of the admin's configs.
func changedConfigs(n int) (map[string][]byte, error) {
	files := map[string][]byte{}
	for i := range n {
		config := adminConfig(i, "after")
		manifest, err := yaml.Marshal(map[string]any{
			"apiVersion": kube.MachineConfigs.APIVersion(), "kind": kube.MachineConfigs.Name,
			"metadata": map[string]any{"name": config.Name, "labels": config.Labels},
			"spec":     map[string]any{"config": config.Spec.Config},
		})
		if err != nil {
			return nil, err
		}
		files[config.Name+".yaml"] = manifest
	}
	return files, nil
}

// list gives objects as `oc get -o json` prints them.
func list(objects []*kube.Object) ([]byte, error) {
	items := make([]json.RawMessage, len(objects))
	for i, o := range objects {
		items[i] = o.JSON
	}
	return json.MarshalIndent(map[string]any{"apiVersion": "v1", "kind": "List", "items": items}, "", "    ")
}

// inputs are a generated cluster and a change to it, on disk.
type inputs struct {
	snapshot, manifests string
	size                int64 // of the snapshot
}

// perFile keeps a list of pods below poolform's limit of 1 GiB for a file.
const perFile = 100_000

// dump writes a cluster with one JSON file a kind, and manifests that change that many configs.
func (b *bench) dump(name string, s shape, changes int) (inputs, error) {
	state, err := generate(s)
	if err != nil {
		return inputs{}, err
	}
	files := map[string][]byte{}
	for _, kind := range kube.Kinds() {
		if state.Access(kind) != kube.Listed {
			continue
		}
		objects, name := state.List(kind), kind.GVR().GroupResource().String()
		for ; len(objects) > perFile; objects = objects[perFile:] {
			if files[fmt.Sprint(name, "-", len(objects), ".json")], err = list(objects[:perFile]); err != nil {
				return inputs{}, err
			}
		}
		if files[name+".json"], err = list(objects); err != nil {
			return inputs{}, err
		}
	}
	var in inputs
	if in.snapshot, in.size, err = b.write(name+"/cluster", files); err != nil {
		return in, err
	}
	in.manifests, err = b.manifests(name, changes)
	return in, err
}

func (b *bench) manifests(name string, changes int) (string, error) {
	files, err := changedConfigs(changes)
	if err != nil {
		return "", err
	}
	dir, _, err := b.write(name+"/manifests", files)
	return dir, err
}
