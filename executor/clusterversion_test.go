package executor

import (
	"errors"
	"testing"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

func TestAClusterVersionIsNeverWrittenOrDeleted(t *testing.T) {
	w := plain(t)
	before := kube.ClusterVersions.Get(w.settled(), "version")
	version := func(spec string) string {
		return "apiVersion: config.openshift.io/v1\nkind: ClusterVersion\nmetadata: {name: version}\nspec: {" + spec + "}\n---\n"
	}
	upgrade := w.manifests(version("desiredUpdate: {version: 4.21.1}") + string(stranger.JSON))
	upgrade.Guard.Allow = []string{"starts-upgrade"}
	for _, request := range []Request{{Desired: upgrade}, {Desired: upgrade, Hold: true}, {Desired: upgrade, Approved: w.plan(upgrade)}} {
		result, err := w.executor(Options{}).Apply(t.Context(), request)
		if !errors.Is(err, ErrFindings) || w.finding(result.Plan, "starts-upgrade").Severity != plan.Error {
			t.Fatalf("got %v, want the error starts-upgrade", err)
		}
	}
	w.matches()

	channel := w.manifests(version("channel: fast-4.20") + rackLabel)
	result := w.ended(Done)(w.executor(Options{}).Apply(t.Context(), Request{Desired: channel, Approved: w.plan(channel)}))
	w.says(w.finding(result.Plan, "not-applied").Summary, "is not written")
	result = w.ended(NothingToDo)(w.executor(Options{}).Apply(t.Context(), Request{Desired: w.manifests("", "ClusterVersion/version")}))
	w.says(w.finding(result.Plan, "not-applied").Summary, "is not deleted")

	state := w.settled()
	w.equal("the rest of the input", kube.Nodes.Get(state, "worker-1").Labels["rack"], "a")
	w.equal("its resourceVersion", kube.ClusterVersions.Get(state, "version").ResourceVersion, before.ResourceVersion)
}
