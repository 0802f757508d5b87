package changeset

import (
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// remediate turns a compliance remediation of a MachineConfig or a KubeletConfig into the write that the Compliance
// Operator makes of it. Upstream: verifyAndCompleteMC, verifyAndCompleteKC.
func (r *resolver) remediate(d plan.Delivery) []plan.Delivery {
	object, live := jsonobj.Of(d.JSON), r.after.Get(d.Ref)
	pool := r.poolOfScan(d.Scan)
	if live != nil && kube.MachineConfigs.Is(d.Ref) {
		pool = live.Meta.GetLabels()[kube.RoleLabel]
	}
	switch {
	case d.JSON == nil && live != nil:
		return nil // it is applied already
	case d.JSON == nil:
		if d.Origin.Address = d.Wrapper; pool != "" {
			jsonobj.Set(object, pool, "metadata", "labels", kube.RoleLabel)
			d.JSON = jsonobj.Encode(object)
		}
		r.cannotPredict(d, "The remediation is applied, and only the cluster knows the object that it holds.", "Add its spec.current.object to the manifest.")
		return nil
	case pool == "" && r.offline:
		pool = kube.WorkerPool
	case pool == "":
		d.Origin.Address, d.JSON = d.Wrapper, nil
		r.cannotPredict(d, "The pool of the remediation's scan is not known.",
			"Give it the label compliance.openshift.io/scan-name. The name of a scan ends in its pool's role.")
		return nil
	}
	if d.Method = plan.MergeOrAdd; kube.MachineConfigs.Is(d.Ref) {
		jsonobj.Set(object, pool, "metadata", "labels", kube.RoleLabel)
	} else if d.Ref.Name = r.lastKubeletConfig(pool); d.Ref.Name == "" {
		d.Ref.Name = "compliance-operator-kubelet-" + pool
		jsonobj.Set(object, jsonobj.Map{kube.PoolLabelPrefix + pool: ""}, "spec", "machineConfigPoolSelector", "matchLabels")
	}
	d.JSON, d.Origin.Address = jsonobj.Encode(object), d.Ref.String()
	return []plan.Delivery{d}
}

// poolOfScan goes by the name, since the operator calls each scan of nodes <profile>-<role>.
func (r *resolver) poolOfScan(scan string) string {
	found := ""
	for _, name := range append(kube.Names(kube.Pools.List(r.after)), kube.MasterPool, kube.WorkerPool) {
		if strings.HasSuffix(scan, "-"+name) && len(name) > len(found) {
			found = name
		}
	}
	return found
}

// lastKubeletConfig names the KubeletConfig behind the pool's last generated kubelet config, if there is one.
func (r *resolver) lastKubeletConfig(name string) string {
	pool := kube.Pools.Get(r.after, name)
	if pool == nil {
		return ""
	}
	generated := lists.Filter(kube.MachineConfigs.List(r.after), func(mc *mcfgv1.MachineConfig) bool {
		return strings.HasPrefix(mc.Name, "99-") && strings.Contains(mc.Name, "-generated-kubelet") && mco.Selects(pool.Spec.MachineConfigSelector, mc.Labels)
	})
	for _, mc := range slices.Backward(generated) {
		for _, owner := range mc.OwnerReferences {
			if owner.Kind == kube.KubeletConfigs.Name {
				return owner.Name
			}
		}
	}
	return ""
}
