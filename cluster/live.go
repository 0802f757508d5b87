package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/plan"
)

// parallelRequests is well within what the API server's priority and fairness gives one user.
const parallelRequests = 12

// drainOverride is the ConfigMap whose presence, in older releases, lets registry changes skip the drain.
var drainOverride = kube.ConfigMaps.Ref(kube.MCONamespace, "image-registry-override-drain")

// Read reads what a plan needs. Of pods those are etcd's, the Machine Config
// Operator's and Node Feature Discovery's: see [Live.ReadWorkloads] for the rest.
// Rendered configs that no node or pool names, and ConfigMaps, are read only if
// they are in also. The number of requests does not depend on the number of nodes, paging aside.
func (l *Live) Read(ctx context.Context, also ...plan.Ref) (*kube.State, error) {
	if err := l.reach(ctx); err != nil {
		return nil, err
	}
	r := &reading{client: l.client, state: kube.NewState()}
	var unlabelled kubeclient.List
	var first []job
	for _, kind := range kube.ReadAll.Kinds() { // nodes take longest, and are first in the table
		first = append(first, r.list(kubeclient.Selection{Kind: kind}))
	}
	first = slices.Insert(first, 1,
		// Rendered configs have no role, and no selector can name the few that matter.
		r.list(kubeclient.Selection{Kind: kube.MachineConfigs.KindInfo, Labels: kube.RoleLabel}),
		func(ctx context.Context) (err error) {
			selection := kubeclient.Selection{Kind: kube.MachineConfigs.KindInfo, Labels: "!" + kube.RoleLabel, MetadataOnly: true}
			unlabelled, err = l.client.List(ctx, selection)
			return r.denied(ctx, selection.Kind, "list", "", err)
		},
		r.list(kubeclient.Selection{Kind: kube.Pods.KindInfo, Namespace: kube.EtcdNamespace}),
		r.list(kubeclient.Selection{Kind: kube.Pods.KindInfo, Namespace: kube.MCONamespace, Labels: "k8s-app in (machine-config-operator,machine-config-controller)"}),
		r.get(drainOverride),
		r.getRunLog,
	)
	if err := run(ctx, first); err != nil {
		return nil, l.explain(ctx, err)
	}
	if err := r.usable(); err != nil {
		return nil, err
	}
	if err := run(ctx, r.followUps(unlabelled.Objects, also)); err != nil {
		return nil, l.explain(ctx, err)
	}
	if err := r.usable(); err != nil {
		return nil, err
	}
	r.state.SetAccess(kube.MachineConfigs.KindInfo, kube.Listed)
	r.noteRefusals("What they would add to the plan is taken from the configs that were generated from them, or assumed to be the release's default.")
	return r.state, nil
}

// followUps are the requests that the first answers lead to.
func (r *reading) followUps(unlabelled []*kube.Object, also []plan.Ref) []job {
	configs := neededConfigs(r.state, also)
	for _, config := range unlabelled {
		if name := config.Meta.GetName(); !kube.IsRenderedName(name) {
			configs[name] = true
		}
	}
	var jobs []job
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		if ref := kube.MachineConfigs.Ref("", name); r.state.Get(ref) == nil && !strings.ContainsAny(name, "/%") {
			jobs = append(jobs, r.get(ref))
		}
	}
	for _, ref := range neededConfigMaps(r.state, also) {
		jobs = append(jobs, r.get(ref))
	}
	for _, namespace := range kube.DiscoveryNamespaces(r.state) {
		jobs = append(jobs,
			r.list(kubeclient.Selection{Kind: kube.Pods.KindInfo, Namespace: namespace}),
			r.list(kubeclient.Selection{Kind: kube.DaemonSets.KindInfo, Namespace: namespace}))
	}
	for _, kind := range []*kube.KindInfo{kube.FeatureRules.KindInfo, kube.ForkFeatureRules.KindInfo} {
		if r.state.Access(kind) == kube.Listed {
			jobs = append(jobs, func(ctx context.Context) error {
				_, err := r.served(ctx, kind)
				return err
			})
		}
	}
	return jobs
}

// ReadWorkloads returns a copy of state that also has every pod, disruption
// budget and virtual machine, which say whether a drain will finish. If the user may not list them,
// the copy says so and that is no error.
func (l *Live) ReadWorkloads(ctx context.Context, state *kube.State) (*kube.State, error) {
	r := &reading{client: l.client, state: state.Clone()}
	err := run(ctx, []job{r.list(kubeclient.Selection{Kind: kube.Pods.KindInfo}), r.list(kubeclient.Selection{Kind: kube.DisruptionBudgets.KindInfo})})
	if err == nil && slices.ContainsFunc(kube.Pods.List(r.state), kube.RunsVirtualMachine) {
		err = r.list(kubeclient.Selection{Kind: kube.VirtualMachines.KindInfo})(ctx)
	}
	if err != nil {
		return nil, l.explain(ctx, err)
	}
	r.noteRefusals("So it is not known whether the drains will finish.")
	return r.state, nil
}

type job func(context.Context) error

func run(ctx context.Context, jobs []job) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for _, j := range jobs {
		group.Go(func() error { return j(ctx) })
	}
	return group.Wait()
}

// reading is a state that requests are filling in.
type reading struct {
	client   *kubeclient.Client
	mutex    sync.Mutex
	state    *kube.State
	refusals []refusal
}

// refusal is a permission that the user lacks.
type refusal struct {
	kind            *kube.KindInfo
	verb, namespace string
}

func (r refusal) String() string {
	if r.namespace != "" {
		return r.verb + " " + qualified(r.kind) + " in " + r.namespace
	}
	return r.verb + " " + qualified(r.kind)
}

func (r *reading) list(selection kubeclient.Selection) job {
	kind := selection.Kind
	return func(ctx context.Context) error {
		list, err := r.client.List(ctx, selection)
		if apierrors.IsNotFound(err) && kind.Has(kube.WasPreview) {
			preview := *kind
			preview.Version = "v1alpha1"
			list, err = r.client.List(ctx, kubeclient.Selection{Kind: &preview})
		}
		if err != nil {
			return r.denied(ctx, kind, "list", selection.Namespace, err)
		}
		if selection.Access() == kube.Listed {
			r.forget(kind)
		}
		r.keep(kind, selection.Access(), list.Objects...)
		return nil
	}
}

func (r *reading) get(ref plan.Ref) job {
	kind := kube.Lookup(ref.Group, ref.Kind)
	return func(ctx context.Context) error {
		object, err := r.client.Get(ctx, ref)
		switch {
		case apierrors.IsNotFound(err):
			r.keep(kind, kube.Partial)
		case err != nil:
			return r.denied(ctx, kind, "get", ref.Namespace, err)
		default:
			r.keep(kind, kube.Partial, object)
		}
		return nil
	}
}

// getRunLog reads the record of runs. A plan takes only its estimates from that, so it does not matter if it is forbidden.
func (r *reading) getRunLog(ctx context.Context) error {
	object, err := r.client.Get(ctx, kube.RunLog)
	if _, denied := kubeclient.Denied(err); denied {
		return nil
	} else if err == nil {
		r.keep(object.Kind, kube.Partial, object)
	}
	return err
}

func (r *reading) forget(kind *kube.KindInfo) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, o := range r.state.List(kind) {
		r.state.Delete(o.Ref())
	}
}

// keep stores an answer. A refusal of another part of the kind outweighs a part that was read.
func (r *reading) keep(kind *kube.KindInfo, access kube.Access, objects ...*kube.Object) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if access != kube.Partial || r.state.Access(kind) == kube.Unread {
		r.state.SetAccess(kind, access)
	}
	for _, o := range objects {
		o.Kind = kind // it may have been read in its preview version
		r.state.Put(o)
	}
}

// denied records that a kind is forbidden or not served, and returns any other error.
func (r *reading) denied(ctx context.Context, kind *kube.KindInfo, verb, namespace string, err error) error {
	access, denied := kubeclient.Denied(err)
	if !denied {
		return err
	}
	if access == kube.Forbidden {
		// The server checks permission first, so it also forbids kinds that it does not have.
		served, err := r.served(ctx, kind)
		if err != nil {
			return err
		}
		if !served {
			access = kube.NotServed
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if access == kube.Forbidden {
		r.refusals = append(r.refusals, refusal{kind, verb, namespace})
	}
	// etcd's pods are still known if the list of all pods is forbidden.
	if namespace != "" || kind != kube.Pods.KindInfo || r.state.Access(kind) != kube.Partial {
		r.state.SetAccess(kind, access)
	}
	return nil
}

// served asks discovery whether the cluster has a kind, and records its scope. In doubt it has.
func (r *reading) served(ctx context.Context, kind *kube.KindInfo) (bool, error) {
	body, err := r.client.Do(ctx, kubeclient.Request{Path: kubeclient.GroupPath(kind)})
	if access, denied := kubeclient.Denied(err); denied {
		return access != kube.NotServed, nil
	} else if err != nil {
		return false, err
	}
	var group metav1.APIResourceList
	if err := json.Unmarshal(body, &group); err != nil {
		return false, errors.Join(kubeclient.ErrNotKubernetes, err)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, resource := range group.APIResources {
		if resource.Name == kind.Resource {
			r.state.SetNamespaced(kind, resource.Namespaced)
			return true, nil
		}
	}
	return false, nil
}

// usable says why no plan can be made for this cluster, if none can.
func (r *reading) usable() error {
	server, pools := r.client.Server(), kube.Pools.KindInfo
	lacking := r.lacking(func(kind *kube.KindInfo) bool { return slices.Contains(kube.Essential, kind) })
	switch {
	case r.state.Access(kube.Nodes.KindInfo) == kube.NotServed:
		return errors.New(server + notKubernetes)
	case len(r.state.List(pools)) == 0 && hosted(r.state):
		return hostedError("the cluster at " + server)
	case r.state.Access(pools) == kube.NotServed:
		return fmt.Errorf("the cluster at %s is not OpenShift, or has no Machine Config Operator: it does not serve %s. Check --context and KUBECONFIG", server, qualified(pools))
	case lacking != "":
		return fmt.Errorf("you lack permission on %s to %s. %s", server, lacking, permissionFix)
	case len(r.state.List(pools)) == 0:
		return fmt.Errorf("the cluster at %s has no MachineConfigPools. If it is still installing, wait for `oc get clusteroperator machine-config` to be Available. Hosted control planes have none", server)
	}
	return nil
}

const permissionFix = "Ask an administrator for the role in poolform's deploy/rbac.yaml, or log in as another user"

func (r *reading) lacking(matters func(*kube.KindInfo) bool) string {
	var permissions []string
	for _, refusal := range r.refusals {
		if matters(refusal.kind) {
			permissions = append(permissions, refusal.String())
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(permissions))), ", ")
}

func (r *reading) noteRefusals(consequence string) {
	// Without this ConfigMap, the worst that can happen is that a plan predicts a drain that does not take place.
	if lacking := r.lacking(func(kind *kube.KindInfo) bool { return kind != kube.ConfigMaps.KindInfo }); lacking != "" {
		r.state.Note(plan.Finding{
			Code: plan.CodeNotPermitted, Severity: plan.Warning,
			Summary: "Some objects could not be read",
			Detail:  "You may not " + lacking + ". " + consequence,
			Fix:     permissionFix + ".",
		})
	}
}
