package sandbox_test

import (
	"bytes"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/plan"
)

// apply is a server-side apply of an object that has these labels and this spec.
func (a admin) apply(manager string, force bool, ref plan.Ref, labels, spec string) error {
	body := fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":{"name":%q,"labels":{%s}},"spec":{%s}}`,
		kube.Lookup(ref.Group, ref.Kind).APIVersion(), ref.Kind, ref.Name, labels, spec)
	body = bytes.Replace(body, []byte(`,"labels":{}`), nil, 1) // an empty map would be owned too
	_, err := a.client.Patch(a.t.Context(), ref, types.ApplyPatchType, body, kubeclient.WriteOptions{FieldManager: manager, Force: force})
	return err
}

func TestAPauseThatSomeoneElseMadeFirstIsShared(t *testing.T) {
	a := pausedWorkers(t)
	a.must(a.apply("tool", true, poolRef("worker"), "", `"paused":true`))
	want(t, "an unforced unpause conflicts", apierrors.IsConflict(a.apply("tool", false, poolRef("worker"), "", `"paused":false`)), true)
}

func TestALoadedLabelOutlivesAnApplyThatDropsIt(t *testing.T) {
	a := load(t, withInfra(t))
	ref := kube.Nodes.Ref("", "worker-1")
	a.must(a.apply("tool", true, ref, `"node-role.kubernetes.io/infra":""`, ""))
	a.must(a.apply("tool", true, ref, "", ""))
	_, has := a.node("worker-1").Labels[kube.NodeRolePrefix+"infra"]
	want(t, "has the label", has, true)
}

func TestDisruptionPoliciesAreOwnedByPath(t *testing.T) {
	a := load(t, twoWorkers())
	apply := func(manager, path, action string) error {
		return a.apply(manager, false, kube.MachineConfigurations.Ref("", "cluster"), "",
			fmt.Sprintf(`"nodeDisruptionPolicy":{"files":[{"path":%q,"actions":[{"type":%q}]}]}`, path, action))
	}
	a.must(apply("them", "/etc/theirs", "None"))
	a.must(apply("us", "/etc/dropped", "None"))
	a.must(apply("us", "/etc/ours", "None"))
	want(t, "policies", len(kube.MachineConfigurations.Get(a.settle(), "cluster").Spec.NodeDisruptionPolicy.Files), 2)
	want(t, "other actions on their path conflict", apierrors.IsConflict(apply("us", "/etc/theirs", "Drain")), true)
}
