package generate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// input is a KubeletConfig or a ContainerRuntimeConfig. Their controllers name,
// select and delete alike, and differ only in the files.
type input struct {
	metav1.Object
	kind     *kube.KindInfo
	stem     string // ends the names of its MachineConfigs
	selector *metav1.LabelSelector
	// observed is set once the controller has seen this generation. failure is then its verdict, if bad.
	observed bool
	failure  string
	reported bool // it has a condition at all
	validate func(*generator) error
	files    func(g *generator, pool string) ([]ignition.File, error)
}

func kubeletInput(kc *mcfgv1.KubeletConfig) *input {
	in := &input{
		Object: kc, kind: kube.KubeletConfigs.KindInfo, stem: "kubelet", selector: kc.Spec.MachineConfigPoolSelector,
		validate: func(g *generator) error { return validateKubelet(g.release, &kc.Spec) },
		files:    func(g *generator, pool string) ([]ignition.File, error) { return g.kubeletFiles(&kc.Spec, pool) },
	}
	if n := len(kc.Status.Conditions); n > 0 {
		last := kc.Status.Conditions[n-1]
		in.setStatus(kc.Status.ObservedGeneration, string(last.Type), last.Message)
	}
	return in
}

func runtimeInput(crc *mcfgv1.ContainerRuntimeConfig) *input {
	settings := crc.Spec.ContainerRuntimeConfig
	in := &input{
		Object: crc, kind: kube.RuntimeConfigs.KindInfo, stem: "containerruntime", selector: crc.Spec.MachineConfigPoolSelector,
		validate: func(*generator) error { return validateRuntime(settings) },
		files:    func(g *generator, pool string) ([]ignition.File, error) { return g.runtimeFiles(settings, pool) },
	}
	if n := len(crc.Status.Conditions); n > 0 {
		last := crc.Status.Conditions[n-1]
		in.setStatus(crc.Status.ObservedGeneration, string(last.Type), last.Message)
	}
	return in
}

// setStatus goes by the condition's type: the status of a Failure differs between releases.
func (in *input) setStatus(generation int64, condition, message string) {
	in.reported, in.observed = true, generation >= in.GetGeneration()
	if condition != string(mcfgv1.KubeletConfigSuccess) {
		if in.failure = strings.TrimPrefix(message, "Error: "); in.failure == "" {
			in.failure = condition
		}
	}
}

// inputOf returns nil for an object of another kind.
func inputOf(o *kube.Object) *input {
	if kc := kube.KubeletConfigs.Of(o); kc != nil {
		return kubeletInput(kc)
	}
	if crc := kube.RuntimeConfigs.Of(o); crc != nil {
		return runtimeInput(crc)
	}
	return nil
}

func inputsOf(state *kube.State) []*input {
	var inputs []*input
	for _, o := range slices.Concat(state.List(kube.KubeletConfigs.KindInfo), state.List(kube.RuntimeConfigs.KindInfo)) {
		inputs = append(inputs, inputOf(o))
	}
	return inputs
}

func (in *input) ref() plan.Ref { return in.kind.Ref("", in.GetName()) }

func (in *input) succeeded() bool { return in.observed && in.failure == "" }

func (in *input) suffix() (string, bool) {
	suffix, recorded := in.GetAnnotations()[kube.SuffixAnnotation]
	return suffix, recorded
}

func (in *input) configName(pool, suffix string) string {
	return strings.TrimSuffix("99-"+pool+"-generated-"+in.stem+"-"+suffix, "-")
}

// othersForPool returns the other inputs of its kind that select the pool.
func (in *input) othersForPool(all []*input, pool *mcfgv1.MachineConfigPool) []*input {
	var rivals []*input
	for _, other := range all {
		if other.kind == in.kind && other.GetName() != in.GetName() && mco.Selects(other.selector, pool.Labels) {
			rivals = append(rivals, other)
		}
	}
	return rivals
}

const maxSuffix = 9

var errNoPool = errors.New("its machineConfigPoolSelector matches the labels of no MachineConfigPool")

// Suffix returns the mc-name-suffix that the controller gives a KubeletConfig or
// ContainerRuntimeConfig, whether or not the state holds it yet. For one that
// selects several pools the controller asks one of them at random: this is the
// highest answer, which collides in none.
func Suffix(state *kube.State, o *kube.Object) (string, error) {
	in := inputOf(o)
	if in == nil {
		return "", fmt.Errorf("%s has no mc-name-suffix", o.Ref())
	}
	suffix, _, err := newGenerator(state, state).suffixOf(in, inputsOf(state))
	return suffix, err
}

// suffixOf also reports whether the controller could answer otherwise. Upstream: getManagedKubeletConfigKey.
func (g *generator) suffixOf(in *input, all []*input) (suffix string, ambiguous bool, err error) {
	if suffix, recorded := in.suffix(); recorded {
		return suffix, false, nil
	}
	highest := -1
	for _, pool := range g.selected(in.selector) {
		next, err := g.nextSuffix(in, in.othersForPool(all, pool), pool.Name)
		if err != nil {
			return "", false, err
		}
		ambiguous = ambiguous || highest >= 0 && next != highest
		highest = max(highest, next)
	}
	return formatSuffix(highest), ambiguous, nil
}

func formatSuffix(number int) string {
	if number <= 0 {
		return ""
	}
	return strconv.Itoa(number)
}

func (g *generator) nextSuffix(in *input, rivals []*input, pool string) (int, error) {
	highest := g.highestUnread(in, pool)
	if len(rivals) == 0 && highest < 0 {
		return 0, nil
	}
	// An older object that lost its annotation finds its place again through its finalizers.
	if slices.ContainsFunc(rivals, func(r *input) bool { return r.GetCreationTimestamp().After(in.GetCreationTimestamp().Time) }) {
		for number := maxSuffix; number >= 0; number-- {
			name := in.configName(pool, formatSuffix(number))
			if slices.Contains(in.GetFinalizers(), name) && kube.MachineConfigs.Get(g.state, name) != nil {
				return number, nil
			}
		}
	}
	highest = max(highest, 0)
	for _, rival := range rivals {
		if suffix, _ := rival.suffix(); suffix != "" {
			number, err := strconv.Atoi(suffix)
			if err != nil {
				return 0, fmt.Errorf("the mc-name-suffix of %s is %q, which is no number", rival.ref(), suffix)
			}
			highest = max(highest, number)
		}
	}
	if highest >= maxSuffix {
		return 0, fmt.Errorf("pool %s has used up its %d names for a %s: delete the newest, or merge them", pool, maxSuffix+1, in.kind.Name)
	}
	return highest + 1, nil
}

// highestUnread returns the highest suffix in a pool among the objects that a dump
// lacks but whose MachineConfigs it has, or -1.
func (g *generator) highestUnread(in *input, pool string) int {
	if g.templates.Access(in.kind) == kube.Listed {
		return -1
	}
	for number := maxSuffix; number >= 0; number-- {
		mc := kube.MachineConfigs.Get(g.templates, in.configName(pool, formatSuffix(number)))
		if mc != nil && slices.ContainsFunc(mc.OwnerReferences, func(owner metav1.OwnerReference) bool {
			return owner.Kind == in.kind.Name && owner.Name != in.GetName() && g.templates.Get(in.kind.Ref("", owner.Name)) == nil
		}) {
			return number
		}
	}
	return -1
}

func (g *generator) generateOne(in *input, pool *mcfgv1.MachineConfigPool) (*mcfgv1.MachineConfig, error) {
	if err := in.validate(g); err != nil {
		return nil, err
	}
	suffix, _, err := g.suffixOf(in, inputsOf(g.state))
	if err != nil {
		return nil, err
	}
	return g.generate(in, pool.Name, suffix)
}

func (g *generator) generate(in *input, pool, suffix string) (*mcfgv1.MachineConfig, error) {
	files, err := in.files(g, pool)
	if err != nil {
		return nil, err
	}
	return g.machineConfig(in.configName(pool, suffix), pool, ownerOf(in.kind, in), files)
}

// held returns the pools that do not render while the input has failed. Unlike
// generation, this lets an empty selector match every pool. Older releases make
// a pool's first render without waiting. Upstream: AreMCGeneratingSubControllersCompletedForPool.
func (g *generator) held(in *input) []*mcfgv1.MachineConfigPool {
	pools := g.selected(in.selector)
	if selector, err := metav1.LabelSelectorAsSelector(in.selector); err != nil || in.selector != nil && selector.Empty() {
		pools = slices.Clone(g.pools)
	}
	return slices.DeleteFunc(pools, func(pool *mcfgv1.MachineConfigPool) bool {
		return pool.Spec.Configuration.Name == "" && !g.release.KubeletInFirstRender
	})
}
