package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
)

const (
	admissionPath = "/apis/admissionregistration.k8s.io/v1/"
	selectorRule  = "custom-machine-config-pool-selector"
)

// setAdmission puts MCO's admission policy on pools' selectors in or out of
// force. A change takes the API server about a second.
func (s *Sandbox) setAdmission(ctx context.Context, on bool) error {
	if on == s.admission {
		return nil
	}
	var err error
	if on {
		err = s.bindSelectorRule(ctx)
	} else {
		_, err = s.client.Do(ctx, kubeclient.Request{Method: http.MethodDelete, Path: admissionPath + "validatingadmissionpolicybindings/" + selectorRule})
	}
	if err = ignoreGone(err); err != nil {
		return fmt.Errorf("setting the admission policy for pools: %w", err)
	}
	s.admission = on
	probe := fmt.Appendf(nil, `{"apiVersion":%q,"kind":"MachineConfigPool","metadata":{"name":"probe"},"spec":{"machineConfigSelector":{}}}`, kube.Pools.APIVersion())
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		_, err := s.client.Create(ctx, kube.Pools.Ref("", "probe"), probe, kubeclient.WriteOptions{DryRun: true})
		return on == (err != nil && strings.Contains(err.Error(), selectorRule)), nil
	})
}

func (s *Sandbox) bindSelectorRule(ctx context.Context) error {
	name := fields{"name": selectorRule}
	expression := fmt.Sprintf(`variables.selector.?matchLabels[?%[1]q].orValue("") in ["master", "worker", "arbiter"] ||
variables.selector.?matchExpressions.orValue([]).exists(e, e.key == %[1]q &&
  e.operator == ("worker" in e.?values.orValue([]) ? "In" : "NotIn"))`, kube.RoleLabel)
	err := s.post(ctx, admissionPath+"validatingadmissionpolicies", fields{"metadata": name, "spec": fields{
		"matchConstraints": fields{"resourceRules": []fields{{
			"apiGroups": []string{kube.Pools.Group}, "apiVersions": []string{kube.Pools.Version},
			"operations": []string{"CREATE", "UPDATE"}, "resources": []string{kube.Pools.Resource},
		}}},
		"variables":   []fields{{"name": "selector", "expression": "object.spec.machineConfigSelector"}},
		"validations": []fields{{"expression": expression, "message": "a custom pool must inherit the worker pool's MachineConfigs"}},
	}})
	if err != nil {
		return err
	}
	return s.post(ctx, admissionPath+"validatingadmissionpolicybindings", fields{
		"metadata": name, "spec": fields{"policyName": selectorRule, "validationActions": []string{"Deny"}},
	})
}

// removeGatePolicy takes away the admission policy that a killed poolform may have left.
func (s *Sandbox) removeGatePolicy(ctx context.Context) error {
	for _, resource := range []string{"validatingadmissionpolicybindings/", "validatingadmissionpolicies/"} {
		_, err := s.client.Do(ctx, kubeclient.Request{Method: http.MethodDelete, Path: admissionPath + resource + kube.GatePolicy})
		if err = ignoreGone(err); err != nil {
			return fmt.Errorf("removing the admission policy %s: %w", kube.GatePolicy, err)
		}
	}
	return nil
}
