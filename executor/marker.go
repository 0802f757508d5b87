package executor

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// renderMarker holds a marker, which is an empty MachineConfig that changes no render. Once a pool lists the marker as a
// source, the pool has also seen every config that was written before it.
type renderMarker struct {
	marker  plan.Ref
	sources sources // as they were when it was written
}

// sources maps each MachineConfig that a pool selects, markers aside, to its revision.
type sources map[string]string

func sourcesOf(state *kube.State, pool *mcfgv1.MachineConfigPool) sources {
	return sourcesAmong(kube.MachineConfigs.List(state), pool)
}

func sourcesAmong(configs []*mcfgv1.MachineConfig, pool *mcfgv1.MachineConfigPool) sources {
	found := sources{}
	for _, config := range configs {
		if _, marker := config.Labels[kube.MarkerLabel]; !marker && pool != nil && mco.Selects(pool.Spec.MachineConfigSelector, config.Labels) {
			found[config.Name] = fmt.Sprint(config.UID, "/", config.Generation, "/", config.Labels[kube.RoleLabel])
		}
	}
	return found
}

// changedSince lists the sources that were added, edited or removed.
func (s sources) changedSince(earlier sources) []string {
	changed := sets.New[string]()
	for _, side := range []sources{s, earlier} {
		for name := range side {
			if s[name] != earlier[name] {
				changed.Insert(name)
			}
		}
	}
	return sets.List(changed)
}

// revision identifies the sources as a whole.
func (s sources) revision() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, map[string]string(s))))[:32] // fmt sorts a map
}

// newMarker makes a marker that the pool selects, with labels that as few other pools as possible select too.
func newMarker(pool *mcfgv1.MachineConfigPool) *kube.Object {
	labels := map[string]string{kube.MarkerLabel: "true", kube.RoleLabel: pool.Name}
	if selector := pool.Spec.MachineConfigSelector; selector != nil {
		for _, term := range selector.MatchExpressions {
			switch {
			case term.Operator == metav1.LabelSelectorOpIn && len(term.Values) > 0 && !slices.Contains(term.Values, labels[term.Key]):
				others := slices.DeleteFunc(slices.Clone(term.Values), func(value string) bool { return value == kube.WorkerPool })
				labels[term.Key] = append(others, kube.WorkerPool)[0]
			case term.Operator == metav1.LabelSelectorOpExists:
				labels[term.Key] = pool.Name
			case term.Operator == metav1.LabelSelectorOpDoesNotExist,
				term.Operator == metav1.LabelSelectorOpNotIn && slices.Contains(term.Values, labels[term.Key]):
				delete(labels, term.Key)
			}
		}
		maps.Copy(labels, selector.MatchLabels)
	}
	name := kube.MarkerPrefix + strings.ToLower(rand.Text()[:10])
	return kube.MachineConfigs.New(&mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
}

func (v *verifier) createMarker(ctx context.Context, marker *kube.Object) error {
	err := v.checkLock(ctx)
	if err == nil {
		_, err = v.client.Create(ctx, marker.Ref(), marker.JSON, kubeclient.WriteOptions{FieldManager: kube.FieldManager})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("writing a marker config: %w", err)
	}
	return nil
}

func (v *verifier) deleteMarker(ctx context.Context, markers []plan.Ref) error {
	for _, marker := range markers {
		err := v.checkLock(ctx)
		if err == nil {
			err = v.client.Delete(ctx, marker, kubeclient.DeleteOptions{})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting a marker config: %w", err)
		}
	}
	return nil
}

// sweepMarkers deletes those of a wait that was cut short.
func (v *verifier) sweepMarkers(ctx context.Context) error {
	left, err := v.client.List(ctx, kubeclient.Selection{Kind: kube.MachineConfigs.KindInfo, Labels: kube.MarkerLabel, MetadataOnly: true})
	if err != nil {
		return err
	}
	var markers []plan.Ref
	for _, marker := range left.Objects {
		markers = append(markers, marker.Ref())
	}
	return v.deleteMarker(ctx, markers)
}
