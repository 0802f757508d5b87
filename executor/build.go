package executor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

// awaitBuilds waits until the pools that boot a built image have the image for their render, and then checks the
// expectation again. It must follow the removal of the markers, because a build's name covers all of a pool's sources.
func (v *verifier) awaitBuilds(ctx context.Context, settled *kube.State, want expectation) (*kube.State, error) {
	images := mco.ImagesOf(settled)
	pools := slices.DeleteFunc(slices.Clone(want.pools), func(name string) bool {
		entry := v.journal.Pools[name]
		precaution := entry.Goal == journal.Unpause && entry.State != journal.Undoing
		return !images.Known || images.Config(name) == nil || precaution || stuck(settled, name)
	})
	if len(pools) == 0 {
		return settled, nil
	}
	if !v.watch.watches(kube.MachineOSConfigs.KindInfo) || !v.watch.watches(kube.MachineOSBuilds.KindInfo) {
		return settled, unexpectedResultError{[]string{
			"pool " + pools[0] + " boots a built image, and you may not watch machineosconfigs and machineosbuilds: apply the roles in deploy/rbac.yaml again",
		}}
	}
	var calm stableTimer
	return v.watch.wait(ctx, v.options.forDriver(false).ForNodes(), func(state *kube.State) (string, error) {
		stand := standOfBuilds(state, pools)
		still := calm.lasted(stand.summary)
		sure := stand.final || still >= v.options.QuietPeriod
		switch {
		case len(stand.failures) > 0 && sure:
			return "", unexpectedResultError{stand.failures}
		case stand.awaited != "" && !stand.running && still > v.options.OperatorTimeout:
			return "", driver.TimeoutError{Timeout: v.options.forOperators(), Awaited: stand.awaited}
		case stand.awaited != "":
			return stand.awaited, nil
		case !sure:
			return "the builds to stand still", nil
		case want.differences == nil:
			return "", nil
		}
		differences, err := want.differences(state)
		if err == nil && len(differences) > 0 {
			err = unexpectedResultError{differences}
		}
		return "", err
	})
}

// buildsStand is how the builds of some pools stand at one moment.
type buildsStand struct {
	summary  string // it changes whenever one of the builds does
	awaited  string
	failures []string
	// running is set if any build is, and final if no build will be replaced by another.
	running, final bool
}

func standOfBuilds(state *kube.State, pools []string) buildsStand {
	stand, images := buildsStand{final: true}, mco.ImagesOf(state)
	for _, name := range pools {
		pool := kube.Pools.Get(state, name)
		if pool == nil || images.Config(name) == nil {
			continue
		}
		build := images.Build(pool)
		stand.summary += fmt.Sprint(build)
		stand.running, stand.final = stand.running || build.Running, stand.final && build.Final
		switch {
		case slices.ContainsFunc(pool.Spec.Configuration.Source, func(source corev1.ObjectReference) bool { return strings.HasPrefix(source.Name, kube.MarkerPrefix) }):
			stand.awaited, stand.final = "pool "+name+" to render", false
		case build.Failure != "":
			stand.awaited = "the image of pool " + name
			stand.failures = append(stand.failures, fmt.Sprintf("the build of pool %s's image has failed: %s. See `oc logs -n %s job/build-%s`. To try the same build again, delete MachineOSBuild/%s first",
				name, strings.TrimSuffix(build.Failure, "."), kube.MCONamespace, build.Name, build.Name))
		case build.Running:
			stand.awaited = fmt.Sprintf("MachineOSBuild/%s to build the image of pool %s", build.Name, name)
		case build.Image == "":
			stand.awaited = "the Machine Config Operator to give pool " + name + " its image"
		}
	}
	return stand
}

// skippedBuilds finds the pools whose edited MachineOSConfig has got a new build with the old image. The operator does that
// if a render that needs no build overtakes the edit. Upstream: reuseImageForNewMOSB.
func skippedBuilds(p *plan.Plan, planned, state *kube.State, ours map[plan.Ref]bool) []string {
	var lines []string
	was, now := mco.ImagesOf(planned), mco.ImagesOf(state)
	for _, predicted := range p.Pools {
		config, pool := was.Config(predicted.Name), kube.Pools.Get(state, predicted.Name)
		if !predicted.BuildsImage || config == nil || pool == nil || now.Config(pool.Name) == nil || !ours[kube.MachineOSConfigs.Ref("", config.Name)] {
			continue
		}
		if build := now.Build(pool); build.Image != "" && build.Image == string(config.Status.CurrentImagePullSpec) && kube.MachineOSBuilds.Get(planned, build.Name) == nil {
			lines = append(lines, fmt.Sprintf("pool %s was to get a new image, and the operator has reused the old one. Apply the change to MachineOSConfig/%s by itself", pool.Name, config.Name))
		}
	}
	return lines
}
