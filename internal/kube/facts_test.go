package kube_test

import (
	"fmt"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
)

func stateOf(t *testing.T, documents ...string) *kube.State {
	t.Helper()
	state := kube.NewState()
	for _, document := range documents {
		raw, err := yaml.YAMLToJSON([]byte(document))
		if err != nil {
			t.Fatal(err)
		}
		o, err := kube.Parse(raw)
		if err != nil {
			t.Fatal(err)
		}
		state.Put(o)
	}
	return state
}

func TestAnUpgradeShowsInTheHistoryOrInTheCondition(t *testing.T) {
	for status, want := range map[string]string{
		`history: [{state: Completed, version: 4.20.1}]`:                                    "<nil>",
		`history: [{state: Partial, version: 4.21.0}, {state: Completed, version: 4.20.1}]`: "&{4.21.0 false}",
		`history: [{state: Partial, version: 4.20.1}]`:                                      "&{4.20.1 true}",
		`desired: {version: 4.21.0}, conditions: [{type: Progressing, status: "True"}]`:     "&{4.21.0 false}",
		`desired: {version: 4.21.0}, conditions: [{type: Progressing, status: "False"}]`:    "<nil>",
	} {
		state := stateOf(t, `{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, status: {`+status+`}}`)
		if got := fmt.Sprint(kube.UpgradeOf(state)); got != want {
			t.Errorf("%s: got %s, want %s", status, got, want)
		}
	}
}

func TestOnlyTheEtcdMemberOfANodeSaysWhetherEtcdIsReady(t *testing.T) {
	pod := func(node, metadata, ready string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: openshift-etcd, %s}, spec: {nodeName: %s}, status: {conditions: [{type: Ready, status: %q}]}}`, metadata, node, ready)
	}
	state := stateOf(t,
		pod("a", "name: etcd-a", "True"), pod("a", "name: etcd-guard-a", "False"),
		pod("b", "name: etcd-b", "False"), pod("b", "name: etcd-guard-b", "True"),
		pod("c", `name: etcd-c, deletionTimestamp: "2026-01-01T00:00:00Z"`, "True"),
		pod("d", "name: installer-3-d", "True"))
	if got, want := fmt.Sprint(kube.EtcdReadiness(state)), "map[a:true b:false c:false]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestACloneCanChangeWithoutItsOriginal(t *testing.T) {
	const node = `{apiVersion: v1, kind: Node, metadata: {name: %s}}`
	state := stateOf(t, fmt.Sprintf(node, "b"), fmt.Sprintf(node, "a"))
	clone := state.Clone()
	clone.Delete(kube.Nodes.Ref("", "a"))
	clone.SetAccess(kube.Nodes.KindInfo, kube.Listed)
	if nodes := kube.Nodes.List(state); len(nodes) != 2 || nodes[0].Name != "a" || state.Access(kube.Nodes.KindInfo) != kube.Unread || clone.Len(kube.Nodes.KindInfo) != 1 {
		t.Errorf("the original has %d nodes, and the clone %d", len(nodes), clone.Len(kube.Nodes.KindInfo))
	}
}
