package cluster

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest/decode"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// collector builds a state from the objects of a snapshot, and works out which kinds the snapshot holds completely.
type collector struct {
	scope  scope
	reader *decode.Reader
	state  *kube.State
	listed map[*kube.KindInfo]bool // kinds of which there is a list, be it empty
	// written names the files that poolform wrote, if the snapshot is one of its own. It writes no empty one.
	written []string
	// gathered is set if pods came from a must-gather, and addedPods if some came from another file.
	gathered, addedPods bool
	redacted            bool
}

func newCollector(s scope) *collector {
	return &collector{scope: s, reader: new(decode.Reader), state: kube.NewState(), listed: map[*kube.KindInfo]bool{}}
}

func (c *collector) noteLists(file string, found contents) {
	at := locate(file)
	c.gathered = c.gathered || at.kind == kube.Pods.KindInfo
	c.addedPods = c.addedPods || !at.gathered && found.hasPods
	for _, list := range found.lists {
		kind := kube.Lookup(decode.Group(list.APIVersion), list.Kind)
		if list.Kind == "" && !found.hasItems {
			kind = cmp.Or(at.kind, kindNamed(file))
		}
		c.listed[kind] = true
	}
}

type decoded struct {
	object   *kube.Object
	redacted bool
	source   plan.Source
}

func decodeAll(entries []entry) ([]decoded, error) {
	return inParallel(entries, func(e entry) (decoded, error) {
		d, err := decodeEntry(e)
		return d, at(e.where, e.Line, err)
	})
}

func (c *collector) addAll(objects []decoded) error {
	for _, d := range objects {
		c.redacted = c.redacted || d.redacted && d.object.Kind == kube.MachineConfigs.KindInfo
		if err := c.add(d.object); err != nil {
			return at(d.source.File, d.source.Line, err)
		}
	}
	return nil
}

func decodeEntry(e entry) (decoded, error) {
	if e.Name == "" {
		return decoded{}, fmt.Errorf("a %s has no name. The file may be cut off: gather it again", e.Kind)
	}
	raw, err := e.JSON()
	if err != nil {
		return decoded{}, err
	}
	raw, redacted, err := replaceRedacted(e.kind, raw)
	if err != nil {
		return decoded{}, err
	}
	object, err := e.kind.ParseQuickly(raw)
	if err != nil {
		return decoded{}, fmt.Errorf("%s is %w. Gather it again, unedited", e.Name, err)
	}
	// A YAML file that ends early is still YAML, but lacks the spec that oc writes after the metadata.
	if e.kind == kube.MachineConfigs.KindInfo && !bytes.Contains(raw, []byte(`"spec"`)) {
		return decoded{}, fmt.Errorf("the MachineConfig %s has no spec. The file may be cut off: gather it again", e.Name)
	}
	return decoded{object, redacted, plan.Source{File: e.where, Line: e.Line}}, nil
}

// add keeps the newer of two copies: a must-gather holds some objects twice, from different moments.
func (c *collector) add(o *kube.Object) error {
	other := c.state.Get(o.Ref())
	if other == nil {
		c.state.Put(o)
		return nil
	}
	if version := kube.ClusterVersions.Of(o); version != nil && version.Spec.ClusterID != kube.ClusterVersions.Of(other).Spec.ClusterID {
		return errors.New("the snapshot mixes two clusters: another file has a different clusterID. Give each its own --snapshot")
	}
	if cmp.Or(cmp.Compare(kube.Revision(o.Meta.GetResourceVersion()), kube.Revision(other.Meta.GetResourceVersion())), cmp.Compare(o.Meta.GetGeneration(), other.Meta.GetGeneration())) >= 0 {
		c.state.Put(o)
	}
	return nil
}

// conclude records what is known about each kind.
func (c *collector) conclude() {
	for _, kind := range kube.Kinds() {
		objects := slices.Collect(c.state.Each(kind))
		switch {
		case len(objects) == 0 && !c.listed[kind], !c.scope.hasKind(kind):
		case kind == kube.ConfigMaps.KindInfo, kind == kube.DaemonSets.KindInfo,
			kind == kube.Pods.KindInfo && !slices.ContainsFunc(objects, func(pod *kube.Object) bool { return !operatorPod(pod) }):
			c.state.SetAccess(kind, kube.Partial)
		default:
			c.state.SetAccess(kind, kube.Listed)
		}
		if len(objects) > 0 && (kind == kube.FeatureRules.KindInfo || kind == kube.ForkFeatureRules.KindInfo) {
			c.state.SetNamespaced(kind, c.state.List(kind)[0].Meta.GetNamespace() != "")
		}
	}
	if c.redacted {
		c.state.Note(plan.Finding{
			Code: plan.CodeRedactedSnapshot, Severity: plan.Warning,
			Summary: "The snapshot's file and unit contents are redacted",
			Detail:  "Only their lengths are known. A file or unit that this plan writes counts as changed even if it is the same, and a change that is already on its way may be missed.",
			Fix:     "Plan against the cluster, or against the output of `poolform snapshot`, which hides only secrets.",
		})
	}
	if c.gathered && c.state.Access(kube.Pods.KindInfo) == kube.Listed && !c.addedPods {
		c.state.Note(plan.Finding{
			Code: plan.CodePlatformPodsOnly, Severity: plan.Info,
			Summary: "The must-gather has the pods of the platform's namespaces only",
			Detail:  "An application's pod or disruption budget that would hold up a drain cannot be seen.",
			Fix:     "Add the output of `oc get pods,poddisruptionbudgets -A -o json` to the folder.",
		})
	}
}

// noteMissingNodes warns of each pool that counts more nodes than the snapshot has. A plan would leave their reboots out.
func noteMissingNodes(state *kube.State) {
	members := mco.NodesByPool(state)
	for _, pool := range kube.Pools.List(state) {
		if has := len(members[pool.Name]); int(pool.Status.MachineCount) > has {
			state.Note(plan.Finding{
				Code: plan.CodeNodesMissing, Severity: plan.Warning,
				Summary: fmt.Sprintf("Pool %s counts %s, and the snapshot has %d of them", pool.Name, words.Count(int(pool.Status.MachineCount), "node"), has),
				Detail:  "The plan and its guards count only the nodes in the snapshot, so more may reboot than it shows.",
				Fix:     "Take the snapshot again with all nodes, at a time when none is joining or changing pools.",
			})
		}
	}
}
