package executor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/poolform/poolform/executor/internal/admission"
	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/model/releases"
)

const (
	// recheckAfter is how often the policy is tried while a run relies on it. The operator takes 5 s to refill a slot.
	recheckAfter = 2 * time.Second
	// parallelLabels is well within what the API server's priority and fairness gives one user.
	parallelLabels = 12
)

// policyKeeper installs and removes the admission policy, and knows how it stands.
type policyKeeper struct {
	*session
	policy  *admission.Policy
	state   driver.PolicyState
	checked time.Time
}

// find looks for a policy that an earlier run has left. A user who may not look goes by the journal.
func (k *policyKeeper) find(ctx context.Context, journalled bool) (*admission.Installed, error) {
	installed, err := k.policy.Read(ctx)
	switch {
	case apierrors.IsForbidden(err) && journalled:
		return &admission.Installed{}, nil
	case apierrors.IsForbidden(err):
		return nil, nil
	}
	return installed, err
}

// obstacle says why this run cannot use the policy, or nothing.
func (k *policyKeeper) obstacle(ctx context.Context) (string, error) {
	switch release := releases.Of(k.watch.base); {
	case k.options.NoAdmissionPolicy:
		return "--no-admission-policy is given", nil
	case !release.AdmissionPolicies:
		return "OpenShift " + release.Version + " has no ValidatingAdmissionPolicy", nil
	}
	why, err := k.policy.Obstacle(ctx, anyNode(k.watch.base))
	if err != nil {
		return "", fmt.Errorf("trying the admission policy on the server: %w. With --no-admission-policy the gates are best effort", err)
	}
	return why, nil
}

func anyNode(state *kube.State) string {
	for node := range state.Each(kube.Nodes.KindInfo) {
		return node.Meta.GetName()
	}
	return ""
}

// install writes the policy, and returns once the API server enforces it.
func (k *policyKeeper) install(ctx context.Context, pools []string) error {
	k.state = driver.PolicyPresent
	if err := k.checkLock(ctx); err != nil {
		return err
	}
	if err := k.policy.Install(ctx, pools); err != nil {
		return err
	}
	for deadline := time.Now().Add(k.options.OperatorTimeout); ; {
		if inForce, err := k.inForce(ctx); inForce || err != nil {
			if inForce {
				k.state = driver.PolicyInForce
				k.report.notice("", "The admission policy %s holds back the nodes that are not yet released", kube.GatePolicy)
			}
			return err
		}
		if time.Now().After(deadline) {
			return driver.TimeoutError{Timeout: k.options.forOperators(), Awaited: "the admission policy to come into force. With --no-admission-policy the gates are best effort"}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (k *policyKeeper) inForce(ctx context.Context) (bool, error) {
	for attempt := 1; ; attempt++ {
		inForce, err := k.policy.InForce(ctx, anyNode(k.watch.state()))
		if apierrors.IsNotFound(err) && attempt < maxConflicts { // that node has just gone
			continue
		}
		if k.checked = time.Now(); err != nil {
			return false, fmt.Errorf("trying the admission policy: %w", err)
		}
		return inForce, nil
	}
}

// recheck makes sure that a policy that was in force still is, unless that was seen within the given time.
func (k *policyKeeper) recheck(ctx context.Context, within time.Duration) error {
	if k.state != driver.PolicyInForce || time.Since(k.checked) < within {
		return nil
	}
	inForce, err := k.inForce(ctx)
	if err == nil && !inForce {
		k.state = driver.PolicyLost
	}
	return err
}

func (k *policyKeeper) remove(ctx context.Context) error {
	if err := k.checkLock(ctx); err != nil {
		return err
	}
	k.state = driver.PolicyPresent
	if err := k.policy.Remove(ctx); err != nil {
		return explained(err)
	}
	k.state = driver.PolicyAbsent
	return nil
}

// label labels nodes, and waits until the cache shows the labels. By then the cache also shows every node that the
// operator picked earlier.
func (k *policyKeeper) label(ctx context.Context, step driver.Label) error {
	if err := k.checkLock(ctx); err != nil {
		return err
	}
	var (
		mutex sync.Mutex
		last  *kube.Object
	)
	group, together := errgroup.WithContext(ctx)
	group.SetLimit(parallelLabels)
	for _, name := range step.Nodes {
		group.Go(func() error {
			written, err := k.policy.Label(together, name, step.Value)
			if err != nil {
				return fmt.Errorf("labelling node %s: %w", name, err)
			}
			mutex.Lock()
			defer mutex.Unlock()
			if written != nil && (last == nil || kubeclient.Newer(written, last)) {
				last = written
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return k.watch.seen(ctx, last)
}
