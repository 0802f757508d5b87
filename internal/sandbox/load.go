package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/plan"
)

// Load replaces every object of the kinds that poolform reads with those of
// state, adds what every cluster has and state lacks, and restarts the stand-ins.
// Namespaces and RBAC stay. Objects keep their status, uid, generation and age.
//
// Loading starts no rollout, but one that state shows under way goes on.
func (s *Sandbox) Load(ctx context.Context, state *kube.State, behaviour Behaviour) error {
	if err := checkFaults(state, behaviour.Faults); err != nil {
		return err
	}
	state = complete(state)
	puts, namespaces, err := s.encode(state)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopWorld()
	var wipes []operation
	for kind := range s.namespaced {
		wipes = append(wipes, deleteFolder(folderOf(kind)))
	}
	err = errors.Join(s.store.run(ctx, wipes), s.addNamespaces(ctx, namespaces), s.removeGatePolicy(ctx))
	if err == nil {
		err = errors.Join(s.store.run(ctx, puts), s.setAdmission(ctx, releases.Of(state).PoolSelectorAdmission))
	}
	if err == nil && !behaviour.Still {
		s.world, err = s.startWorld(ctx, behaviour)
	}
	return err
}

func checkFaults(state *kube.State, faults []Fault) error {
	for _, fault := range faults {
		if err := fault.Validate(); err != nil {
			return err
		}
		if _, node, limited := strings.Cut(string(fault), "="); limited && kube.Nodes.Get(state, node) == nil {
			return fmt.Errorf("the fault %s names a node that the cluster does not have", fault)
		}
	}
	return nil
}

// encode turns the objects of the kinds that are served into etcd's keys, and lists the namespaces that they need.
func (s *Sandbox) encode(state *kube.State) ([]operation, []string, error) {
	objects := slices.DeleteFunc(state.All(), func(o *kube.Object) bool {
		_, served := s.namespaced[o.Kind]
		return !served
	})
	uids := make(map[plan.Ref]types.UID, len(objects))
	for _, o := range objects {
		if uids[o.Ref()] = o.Meta.GetUID(); o.Meta.GetUID() == "" {
			uids[o.Ref()] = uuid.NewUUID()
		}
	}
	namespaces := []string{kube.MCONamespace, kube.TuningNamespace, kube.DiscoveryNamespace, kube.EtcdNamespace, kube.ConfigNamespace}
	puts := make([]operation, len(objects))
	born := time.Now().Add(-time.Duration(len(objects))*time.Second - time.Hour)
	for i, o := range objects {
		namespace := o.Meta.GetNamespace()
		switch {
		case !s.namespaced[o.Kind]:
			namespace = ""
		case namespace == "" && o.Kind == kube.FeatureRules.KindInfo:
			namespace = kube.DiscoveryNamespace // from a cluster that serves them cluster-wide
		case namespace == "":
			namespace = metav1.NamespaceDefault
		}
		if name := o.Meta.GetName(); name == "" || strings.Contains(namespace+name, "/") || strings.Trim(name, ".") == "" {
			return nil, nil, fmt.Errorf("%s has a name that no API server would take", o.Ref())
		}
		value, err := editJSON(o, func(metadata, top fields) {
			top["apiVersion"], top["kind"] = o.Kind.APIVersion(), o.Kind.Name
			if metadata["uid"], metadata["namespace"] = uids[o.Ref()], namespace; namespace == "" {
				delete(metadata, "namespace")
			}
			delete(metadata, "resourceVersion")
			delete(metadata, "selfLink")
			if created := o.Meta.GetCreationTimestamp(); created.IsZero() {
				metadata["creationTimestamp"] = metav1.NewTime(born.Add(time.Duration(i) * time.Second))
			}
			if len(o.Meta.GetOwnerReferences()) > 0 {
				metadata["ownerReferences"] = repoint(o, uids)
			}
			if o.Meta.GetGeneration() == 0 && hasGeneration(o.Kind) {
				metadata["generation"] = 1
				observeFirstGeneration(o.Kind, top)
			}
			if o.Kind == kube.Pools.KindInfo && len(o.Meta.GetManagedFields()) == 0 {
				metadata["managedFields"] = controllersPoolFields()
			}
		})
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", o.Ref(), err)
		}
		puts[i] = putKey(path.Join(folderOf(o.Kind), namespace, o.Meta.GetName()), value)
		if namespace != "" {
			namespaces = append(namespaces, namespace)
		}
	}
	return puts, namespaces, nil
}

// ownerOf names the object that an owner reference of o stands for.
func ownerOf(o *kube.Object, owner metav1.OwnerReference) plan.Ref {
	ref := plan.Ref{Group: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group, Kind: owner.Kind, Name: owner.Name}
	if kind := kube.Lookup(ref.Group, ref.Kind); kind != nil && kind.Has(kube.Namespaced) {
		ref.Namespace = o.Meta.GetNamespace()
	}
	return ref
}

// repoint gives an object's owner references the uids that their owners are loaded with.
func repoint(o *kube.Object, uids map[plan.Ref]types.UID) []metav1.OwnerReference {
	owners := slices.Clone(o.Meta.GetOwnerReferences())
	for i, owner := range owners {
		if uid, loaded := uids[ownerOf(o, owner)]; loaded {
			owners[i].UID = uid
		} else if owner.UID == "" {
			owners[i].UID = types.UID(owner.Kind + "-" + owner.Name)
		}
	}
	return owners
}

func hasGeneration(kind *kube.KindInfo) bool {
	return !builtIn(kind) || kind == kube.DaemonSets.KindInfo || kind == kube.DisruptionBudgets.KindInfo
}

// observeFirstGeneration keeps a made-up object caught up when it gets the generation that it lacked.
func observeFirstGeneration(kind *kube.KindInfo, top fields) {
	observing := []*kube.KindInfo{
		kube.Pools.KindInfo, kube.KubeletConfigs.KindInfo, kube.RuntimeConfigs.KindInfo, kube.ControllerConfigs.KindInfo,
		kube.MachineConfigurations.KindInfo, kube.ClusterVersions.KindInfo, kube.TunedProfiles.KindInfo,
		kube.DaemonSets.KindInfo, kube.DisruptionBudgets.KindInfo,
	}
	var status map[string]json.RawMessage
	if raw, ok := top["status"].(json.RawMessage); ok && slices.Contains(observing, kind) && json.Unmarshal(raw, &status) == nil && len(status) > 0 {
		status["observedGeneration"] = json.RawMessage("1")
		top["status"] = status
	}
}

// controllersPoolFields is what the render controller's Update owns of every pool. Dumps leave it out.
func controllersPoolFields() []fields {
	return []fields{{
		"manager": controllerManager, "operation": "Update", "apiVersion": kube.Pools.APIVersion(), "fieldsType": "FieldsV1",
		"fieldsV1": fields{"f:spec": fields{"f:paused": fields{}, "f:configuration": fields{}}},
	}}
}

func (s *Sandbox) addNamespaces(ctx context.Context, names []string) error {
	for _, name := range names {
		if s.namespaces[name] {
			continue
		}
		if err := s.post(ctx, "/api/v1/namespaces", fields{"metadata": fields{"name": name}}); err != nil {
			return fmt.Errorf("creating the namespace %s: %w", name, err)
		}
		s.namespaces[name] = true
	}
	return nil
}

// post creates an object of a kind that poolform does not read, unless it is there.
func (s *Sandbox) post(ctx context.Context, path string, object fields) error {
	body, err := json.Marshal(object)
	if err == nil {
		_, err = s.client.Do(ctx, kubeclient.Request{Method: http.MethodPost, Path: path, Body: body})
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
