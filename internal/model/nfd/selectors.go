package nfd

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
)

// maxCombinations is how many ways a node's doubtful labels are tried before any result counts as possible.
const maxCombinations = 256

// selectors is all that turns a node's labels into a pool or a tuning profile.
type selectors struct {
	pools      []*kube.Object
	recommends []kube.TunedRecommend // by priority
	// tested holds each key that is looked at, with the values that it is compared to.
	tested map[string][]string
	keys   []string
	known  map[string]reach
}

// reach is where a node can end up.
type reach struct {
	pools    []string // "" stands for none
	profiles int
}

func readSelectors(state *kube.State) *selectors {
	s := &selectors{pools: state.List(kube.Pools.KindInfo), tested: map[string][]string{}, known: map[string]reach{}}
	for _, pool := range kube.Pools.List(state) {
		for key, values := range testedBy(pool.Spec.NodeSelector) {
			s.tested[key] = append(s.tested[key], values...)
		}
	}
	for _, tuned := range kube.Tuneds.List(state) {
		for _, recommend := range tuned.Spec.Recommend {
			s.recommends = append(s.recommends, recommend)
			s.addMatches(recommend.Match)
		}
	}
	priority := func(r kube.TunedRecommend) uint64 { return *cmp.Or(r.Priority, new(uint64(math.MaxUint64))) }
	slices.SortStableFunc(s.recommends, func(a, b kube.TunedRecommend) int { return cmp.Compare(priority(a), priority(b)) })
	s.keys = slices.Sorted(maps.Keys(s.tested))
	return s
}

func testedBy(selector *metav1.LabelSelector) map[string][]string {
	tested := map[string][]string{}
	if selector != nil {
		for key, value := range selector.MatchLabels {
			tested[key] = []string{value}
		}
		for _, requirement := range selector.MatchExpressions {
			tested[requirement.Key] = append(tested[requirement.Key], requirement.Values...)
		}
	}
	return tested
}

func (s *selectors) addMatches(matches []kube.TunedMatch) {
	for _, match := range matches {
		if match.Type != "pod" {
			s.tested[match.Label] = append(s.tested[match.Label], *cmp.Or(match.Value, new("")))
		}
		s.addMatches(match.Match)
	}
}

// choice is one way in which a label can come out.
type choice struct {
	present bool
	value   string
}

// choices lists the ways in which a label can come out that a selector could tell apart.
func (s *selectors) choices(key string, l label) []choice {
	values := l.values
	if l.anyValue {
		values = slices.Concat(values, s.tested[key], []string{"a value that no selector names"})
	}
	var choices []choice
	for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
		choices = append(choices, choice{true, value})
	}
	if l.optional {
		choices = append(choices, choice{})
	}
	return choices
}

// reach tries every way in which the doubtful labels can come out, and leaving them as they are.
func (s *selectors) reach(node *corev1.Node, doubts map[string]label) reach {
	base := map[string]string{corev1.LabelOSStable: node.Labels[corev1.LabelOSStable]}
	options := map[string][]choice{}
	for _, key := range s.keys {
		if value, has := node.Labels[key]; has {
			base[key] = value
		}
		if l, doubtful := doubts[key]; doubtful {
			options[key] = s.choices(key, l)
		}
	}
	signature := fmt.Sprintf("%q %#v", base, options)
	if _, done := s.known[signature]; !done {
		s.known[signature] = s.explore(base, options)
	}
	return s.known[signature]
}

func (s *selectors) explore(base map[string]string, options map[string][]choice) reach {
	variants := []map[string]string{base}
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if len(variants)*(len(options[key])+1) > maxCombinations {
			return s.anywhere()
		}
		for _, variant := range slices.Clone(variants) {
			for _, c := range options[key] {
				next := maps.Clone(variant)
				if next[key] = c.value; !c.present {
					delete(next, key)
				}
				variants = append(variants, next)
			}
		}
	}
	state, profiles := kube.NewState(s.pools...), map[[2]string]bool{}
	for i, variant := range variants {
		kube.Nodes.Put(state, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), Labels: variant}})
		profiles[[2]string{s.profile(variant, false), s.profile(variant, true)}] = true
	}
	pools := map[string]bool{}
	for _, member := range mco.Membership(state) {
		pools[member.Pool] = true
	}
	return reach{pools: slices.Sorted(maps.Keys(pools)), profiles: len(profiles)}
}

func (s *selectors) anywhere() reach {
	r := reach{pools: []string{""}}
	for _, pool := range s.pools {
		r.pools = append(r.pools, pool.Meta.GetName())
	}
	return r
}

// profile names the first recommendation that fits by node labels, if every test
// of a pod comes out as podsFit. Those that go by pool follow the pool.
func (s *selectors) profile(labels map[string]string, podsFit bool) string {
	var fits func([]kube.TunedMatch) bool
	fits = func(matches []kube.TunedMatch) bool {
		return len(matches) == 0 || slices.ContainsFunc(matches, func(match kube.TunedMatch) bool {
			value, has := labels[match.Label]
			if match.Type == "pod" {
				return podsFit && fits(match.Match)
			}
			return has && (match.Value == nil || *match.Value == value) && fits(match.Match)
		})
	}
	for _, recommend := range s.recommends {
		if (len(recommend.Match) > 0 || recommend.MachineConfigLabels == nil) && fits(recommend.Match) {
			return recommend.Profile
		}
	}
	return ""
}
