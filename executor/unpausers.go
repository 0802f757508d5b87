package executor

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// unpauser is an object of another operator's that makes it unpause pools, whoever paused them.
type unpauser interface {
	complianceSuite | configurationPolicy
	meta() metav1.ObjectMeta
	// unpauses reports whether it unpauses the pool. It is not sure if that depends on a template.
	unpauses(*mcfgv1.MachineConfigPool) (may, sure bool)
}

// unpauserKind describes the objects of one operator.
type unpauserKind struct{ name, group, resource, why, fix string }

var (
	complianceSuites = unpauserKind{
		"ComplianceSuite", "compliance.openshift.io/v1alpha1", "compliancesuites",
		"It applies its remediations by itself, and the Compliance Operator then unpauses the pool after every scan.",
		"Turn autoApplyRemediations off in its ScanSetting",
	}
	configurationPolicies = unpauserKind{
		"ConfigurationPolicy", "policy.open-cluster-management.io/v1", "configurationpolicies",
		"It is enforced, and either says `paused: false` or replaces the pool's whole spec with mustonlyhave.",
		"Make it musthave with no `paused`, or set it to inform",
	}
)

// findUnpausers refuses a hold that another operator would lift, and warns any other command that relies on a pause.
func (r *run) findUnpausers(ctx context.Context, p proposal) ([]plan.Finding, error) {
	if len(p.pauses) == 0 {
		return nil, nil
	}
	suites, err := unpausersOf[complianceSuite](ctx, r.session, complianceSuites, p)
	if err != nil {
		return nil, err
	}
	policies, err := unpausersOf[configurationPolicy](ctx, r.session, configurationPolicies, p)
	return slices.Concat(suites, policies), err
}

func unpausersOf[T unpauser](ctx context.Context, s *session, kind unpauserKind, p proposal) ([]plan.Finding, error) {
	var list struct {
		Items []T `json:"items"`
	}
	body, err := s.client.Do(ctx, kubeclient.Request{Path: "/apis/" + kind.group + "/" + kind.resource})
	switch {
	case apierrors.IsForbidden(err):
		return unreadUnpausers(ctx, s, kind, p), nil
	case apierrors.IsNotFound(err):
		return nil, nil
	case err == nil:
		err = json.Unmarshal(body, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", kind.resource, err)
	}
	var findings []plan.Finding
	for _, item := range list.Items {
		finding := plan.Finding{Code: plan.CodeHoldNotKept, Severity: plan.Warning, Detail: kind.why, Fix: kind.fix + " for as long as the pool must stay paused."}
		verb := "may unpause"
		for _, name := range p.pauses {
			if pool := kube.Pools.Get(s.watch.base, name); pool != nil {
				may, sure := item.unpauses(pool)
				if may {
					finding.Pools = append(finding.Pools, name)
				}
				if sure && p.holds {
					finding.Severity, verb = plan.Error, "would unpause"
				}
			}
		}
		if len(finding.Pools) > 0 {
			finding.Summary = fmt.Sprintf("%s %s/%s %s pool %s", kind.name, item.meta().Namespace, item.meta().Name, verb, words.List(finding.Pools))
			finding.Detail += " What is written there would then roll out at once, with no gates."
			findings = append(findings, finding)
		}
	}
	return findings, nil
}

// unreadUnpausers warns a hold if the operator is installed. The server also forbids kinds that it does not have.
func unreadUnpausers(ctx context.Context, s *session, kind unpauserKind, p proposal) []plan.Finding {
	if _, err := s.client.Do(ctx, kubeclient.Request{Path: "/apis/" + kind.group}); !p.holds || apierrors.IsNotFound(err) {
		return nil
	}
	return []plan.Finding{{
		Code: plan.CodeHoldNotKept, Severity: plan.Warning, Pools: p.pauses,
		Summary: fmt.Sprintf("You may not list %s, so it is not known whether one would unpause pool %s", kind.resource, words.List(p.pauses)),
		Fix:     "The role poolform-apply in deploy/rbac.yaml has that permission.",
	}}
}

type complianceSuite struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		AutoApplyRemediations bool `json:"autoApplyRemediations"`
		Scans                 []struct {
			NodeSelector map[string]string `json:"nodeSelector"`
		} `json:"scans"`
	} `json:"spec"`
}

func (s complianceSuite) meta() metav1.ObjectMeta { return s.Metadata }

// Upstream: reconcileRemediations. A scan's pool is the one whose matchLabels equal its nodeSelector.
func (s complianceSuite) unpauses(pool *mcfgv1.MachineConfigPool) (may, sure bool) {
	_, asked := s.Metadata.Annotations["compliance.openshift.io/apply-remediations"]
	for _, scan := range s.Spec.Scans {
		if selector := pool.Spec.NodeSelector; selector != nil && len(scan.NodeSelector) > 0 && maps.Equal(scan.NodeSelector, selector.MatchLabels) {
			return asked || s.Spec.AutoApplyRemediations, asked || s.Spec.AutoApplyRemediations
		}
	}
	return false, false
}

type configurationPolicy struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		RemediationAction string           `json:"remediationAction"`
		Templates         []objectTemplate `json:"object-templates"`
		RawTemplates      string           `json:"object-templates-raw"`
	} `json:"spec"`
}

type objectTemplate struct {
	ComplianceType string                `json:"complianceType"`
	Selector       *metav1.LabelSelector `json:"objectSelector"`
	Definition     json.RawMessage       `json:"objectDefinition"`
}

func (p configurationPolicy) meta() metav1.ObjectMeta { return p.Metadata }

func (p configurationPolicy) unpauses(pool *mcfgv1.MachineConfigPool) (may, sure bool) {
	if !strings.EqualFold(p.Spec.RemediationAction, "enforce") {
		return false, false
	}
	templates, raw := p.Spec.Templates, p.Spec.RawTemplates
	if raw != "" && yaml.Unmarshal([]byte(raw), &templates) != nil { // it is YAML only once its Go templates are resolved
		return strings.Contains(raw, "kind: "+kube.Pools.Name) && (strings.Contains(raw, "paused:") || strings.Contains(strings.ToLower(raw), "mustonlyhave")), false
	}
	for _, template := range templates {
		one, oneSure := template.unpauses(pool)
		may, sure = may || one, sure || oneSure
	}
	return may, sure
}

func (t objectTemplate) unpauses(pool *mcfgv1.MachineConfigPool) (may, sure bool) {
	var object struct {
		Kind     string `json:"kind"`
		Metadata struct {
			Name string `json:"name"`
		} `json:"metadata"`
		Spec struct {
			Paused json.RawMessage `json:"paused"`
		} `json:"spec"`
	}
	if json.Unmarshal(t.Definition, &object) != nil || object.Kind != kube.Pools.Name {
		return false, false
	}
	name, paused := object.Metadata.Name, string(object.Spec.Paused)
	selector, err := metav1.LabelSelectorAsSelector(t.Selector)
	named := name == pool.Name || name == "" && err == nil && selector.Matches(labels.Set(pool.Labels))
	lifts := paused == "false" && !strings.EqualFold(t.ComplianceType, "mustnothave") || paused == "" && strings.EqualFold(t.ComplianceType, "mustonlyhave")
	return (named || strings.Contains(name, "{{")) && (lifts || strings.Contains(paused, "{{")), named && lifts
}

// awaitSRIOV waits while the SR-IOV operator has one of the pools paused, and reports whether it had to.
// When it is done it unpauses the pool, and whatever was written meanwhile would roll out.
func (r *run) awaitSRIOV(ctx context.Context, pools []string) (bool, error) {
	awaited := func(state *kube.State) (string, error) {
		for _, name := range pools {
			if pausedBySRIOV(kube.Pools.Get(state, name)) {
				return driver.AwaitedSRIOV(name), nil
			}
		}
		return "", nil
	}
	what, _ := awaited(r.watch.base)
	if what == "" {
		return false, nil
	}
	r.report.waiting("", what)
	watch := newWatcher(r.options, r.report)
	watch.base = r.watch.base
	if err := watch.start(ctx, r.client); err != nil {
		return true, explained(err)
	}
	defer watch.stop()
	_, err := watch.wait(ctx, r.options.forDriver(false).ForNodes(), awaited)
	return true, err
}
