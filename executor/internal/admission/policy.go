// Package admission has the API server hold back the nodes that a rollout has
// not yet released, so that the gates hold even when poolform does not run.
//
// Start at [Policy.Install]. It writes one ValidatingAdmissionPolicy and its
// binding. They refuse the Machine Config Controller any change that sends a node
// to a rendered config of the named pools, unless the node has kube.ReleasedLabel
// with that config's hash. So a node that joins is held too, and a released
// node can go to no other config than the one that was verified.
//
// While the policy exists it would also stall an upgrade, and only the
// controller's log would say why. Remove it as soon as no pool is open.
package admission

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
)

const (
	// RemoveCommand takes the policy away by hand.
	RemoveCommand = "oc delete validatingadmissionpolicybinding,validatingadmissionpolicy " + kube.GatePolicy
	// NotPermitted is the Obstacle of a user who lacks a permission.
	NotPermitted = "you may not manage the admission policy " + kube.GatePolicy + " or label nodes"

	policyPath  = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/" + kube.GatePolicy
	bindingPath = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/" + kube.GatePolicy

	poolsAnnotation = "poolform.io/pools"
	byAnnotation    = "poolform.io/installed-by"
	// probeAnnotation stands for desiredConfig in a dry run, so that poolform never has to send a change of the real one.
	probeAnnotation = "poolform.io/gate-probe"
	fieldManager    = "poolform"
)

// Policy is the admission policy of one cluster.
type Policy struct {
	client   *kubeclient.Client
	identity string
	// pools and id are those of the last Install. The id tells it from an earlier one that an API server still has in its cache.
	pools []string
	id    string
}

// New returns the policy of a cluster. Identity says who would install it.
func New(c *kubeclient.Client, identity string) *Policy {
	return &Policy{client: c, identity: identity}
}

// Installed describes a policy that is in the cluster.
type Installed struct {
	Pools []string
	By    string
	Since time.Time
	// Partial is set if the policy or its binding is missing, so that it holds nothing back.
	Partial bool
}

// Read returns the policy if any part of it is in the cluster, and else nil.
func (p *Policy) Read(ctx context.Context) (*Installed, error) {
	var found []metav1.PartialObjectMetadata
	for _, path := range []string{policyPath, bindingPath} {
		body, err := p.client.Do(ctx, kubeclient.Request{Path: path})
		if apierrors.IsNotFound(err) {
			continue
		}
		var object metav1.PartialObjectMetadata
		if err == nil {
			err = json.Unmarshal(body, &object)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the admission policy %s: %w", kube.GatePolicy, err)
		}
		found = append(found, object)
	}
	if len(found) == 0 {
		return nil, nil
	}
	annotations := found[0].Annotations
	return &Installed{strings.Fields(annotations[poolsAnnotation]), annotations[byAnnotation], found[0].CreationTimestamp.Time, len(found) == 1}, nil
}

// Obstacle says why the user cannot use the policy on this cluster, or nothing. It tries each request as a dry run.
func (p *Policy) Obstacle(ctx context.Context, node string) (string, error) {
	err := p.write(ctx, []string{kube.WorkerPool}, true)
	if err == nil {
		_, err = p.Read(ctx)
	}
	if err == nil {
		err = p.remove(ctx, true)
	}
	if err == nil {
		_, err = p.label(ctx, node, "", true)
	}
	switch {
	case apierrors.IsForbidden(err):
		return NotPermitted, nil
	case apierrors.IsNotFound(err):
		return "this cluster does not serve ValidatingAdmissionPolicy", nil
	}
	return "", err
}

// Install writes the policy for pools. An API server takes about a second to enforce it: see InForce.
func (p *Policy) Install(ctx context.Context, pools []string) error {
	p.pools, p.id = pools, strings.ToLower(rand.Text()[:8])
	if err := p.write(ctx, pools, false); err != nil {
		return fmt.Errorf("installing the admission policy %s: %w", kube.GatePolicy, err)
	}
	return nil
}

func (p *Policy) write(ctx context.Context, pools []string, dry bool) error {
	meta := metav1.ObjectMeta{Name: kube.GatePolicy, Annotations: map[string]string{poolsAnnotation: strings.Join(pools, " "), byAnnotation: p.identity}}
	version := admissionv1.SchemeGroupVersion.String()
	policy, err1 := json.Marshal(admissionv1.ValidatingAdmissionPolicy{
		TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "ValidatingAdmissionPolicy"}, ObjectMeta: meta, Spec: spec(pools, p.id),
	})
	binding, err2 := json.Marshal(admissionv1.ValidatingAdmissionPolicyBinding{
		TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "ValidatingAdmissionPolicyBinding"}, ObjectMeta: meta,
		Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: kube.GatePolicy, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	})
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	// Server-side apply names the object even when it creates it, so RBAC can limit poolform to this one name.
	query := dryRunQuery(dry)
	query.Set("fieldManager", fieldManager)
	query.Set("force", "true")
	request := kubeclient.Request{Method: http.MethodPatch, Path: policyPath, Query: query, ContentType: string(types.ApplyPatchType), Body: policy}
	if _, err := p.client.Do(ctx, request); err != nil {
		return err
	}
	request.Path, request.Body = bindingPath, binding
	_, err := p.client.Do(ctx, request)
	return err
}

func dryRunQuery(dry bool) url.Values {
	if dry {
		return url.Values{"dryRun": {metav1.DryRunAll}}
	}
	return url.Values{}
}

func spec(pools []string, id string) admissionv1.ValidatingAdmissionPolicySpec {
	prefixes := make([]string, len(pools))
	for i, pool := range pools {
		prefixes[i] = fmt.Sprintf("%q", "rendered-"+pool+"-")
	}
	annotation := func(object, key string) string {
		return fmt.Sprintf(`%s.metadata.?annotations[?%q].orValue("")`, object, key)
	}
	changed := func(key string) string { return annotation("object", key) + " != " + annotation("oldObject", key) }
	probe := fmt.Sprintf(`request.?dryRun.orValue(false) && %s != ""`, annotation("object", probeAnnotation))
	return admissionv1.ValidatingAdmissionPolicySpec{
		FailurePolicy: new(admissionv1.Fail),
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
			RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{kube.Nodes.Resource}},
			},
		}}},
		// Kubelets, daemons and admins are never refused.
		MatchConditions: []admissionv1.MatchCondition{{
			Name: "controller-sends-node-to-config",
			Expression: fmt.Sprintf("request.userInfo.username == %q && (%s || %s) || %s",
				kube.ControllerUser, changed(kube.DesiredConfigAnnotation), changed(kube.DesiredImageAnnotation), probe),
		}},
		Variables: []admissionv1.Variable{
			{Name: "config", Expression: fmt.Sprintf("%s ? %s : %s", probe, annotation("object", probeAnnotation), annotation("object", kube.DesiredConfigAnnotation))},
			{Name: "released", Expression: fmt.Sprintf(`oldObject.metadata.?labels[?%q].orValue("")`, kube.ReleasedLabel)},
		},
		Validations: []admissionv1.Validation{{
			// A hash has no hyphen, which tells pool worker's configs from pool worker-rt's.
			Expression: fmt.Sprintf(`[%s].all(prefix, !variables.config.startsWith(prefix) || variables.config.substring(size(prefix)).contains("-") || `+
				`variables.config == prefix + variables.released)`, strings.Join(prefixes, ", ")),
			Message: "poolform has not released this node (rollout " + id + "). See `poolform status`",
		}},
	}
}

// InForce reports whether the API server refuses, because of the last Install, to send a node to a config that it was not released for.
func (p *Policy) InForce(ctx context.Context, node string) (bool, error) {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, probeAnnotation, "rendered-"+p.pools[0]+"-probe")
	_, err := p.client.Patch(ctx, kube.Nodes.Ref("", node), types.MergePatchType, patch, kubeclient.WriteOptions{DryRun: true})
	if apierrors.IsInvalid(err) && strings.Contains(err.Error(), kube.GatePolicy) {
		return strings.Contains(err.Error(), p.id), nil
	}
	return false, err
}

// Remove deletes the policy and its binding, if they are there.
func (p *Policy) Remove(ctx context.Context) error {
	if err := p.remove(ctx, false); err != nil {
		return fmt.Errorf("removing the admission policy %s: %w", kube.GatePolicy, err)
	}
	return nil
}

func (p *Policy) remove(ctx context.Context, dry bool) error {
	for _, path := range []string{bindingPath, policyPath} {
		if _, err := p.client.Do(ctx, kubeclient.Request{Method: http.MethodDelete, Path: path, Query: dryRunQuery(dry)}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// Label sets kube.ReleasedLabel on a node, or removes it if the value is empty. It returns nil for a node that is gone.
func (p *Policy) Label(ctx context.Context, node, value string) (*kube.Object, error) {
	return p.label(ctx, node, value, false)
}

func (p *Policy) label(ctx context.Context, node, value string, dry bool) (*kube.Object, error) {
	encoded := "null"
	if value != "" {
		encoded = fmt.Sprintf("%q", value)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, kube.ReleasedLabel, encoded)
	written, err := p.client.Patch(ctx, kube.Nodes.Ref("", node), types.MergePatchType, patch, kubeclient.WriteOptions{FieldManager: fieldManager, DryRun: dry})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return written, err
}
