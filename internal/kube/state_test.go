package kube_test

import (
	"errors"
	"flag"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/poolform/poolform/internal/kube"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

func TestAListShowsTheChangesOfItsOwnStateAndOfNoClone(t *testing.T) {
	pods, names := kube.Pods.KindInfo, rapid.SampledFrom([]string{"a", "a-b", "b"})
	rapid.Check(t, func(t *rapid.T) {
		states := []*kube.State{kube.NewState()}
		anyState := func(t *rapid.T) *kube.State { return states[rapid.IntRange(0, len(states)-1).Draw(t, "state")] }
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				kube.Pods.Put(anyState(t), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: names.Draw(t, "namespace"), Name: names.Draw(t, "name")}})
			},
			"delete":  func(t *rapid.T) { anyState(t).Delete(pods.Ref(names.Draw(t, "namespace"), names.Draw(t, "name"))) },
			"clone":   func(t *rapid.T) { states = append(states, anyState(t).Clone()) },
			"refresh": func(t *rapid.T) { anyState(t).Refresh(anyState(t), pods) },
			"list": func(t *rapid.T) {
				state := anyState(t)
				got, want := state.List(pods), slices.SortedFunc(state.Each(pods), func(a, b *kube.Object) int { return a.Ref().Compare(b.Ref()) })
				if !slices.Equal(got, want) {
					t.Fatalf("got %v, want %v", got, want)
				}
				clear(got) // callers edit their lists
			},
		})
	})
}
