package executor

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/runlog"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

func (w *world) installRoles() {
	for document := range strings.SplitSeq(string(must(os.ReadFile("../deploy/rbac.yaml"))), "\n---\n") {
		raw := must(yaml.YAMLToJSON([]byte(document)))
		o := must(jsonobj.DecodeObject(raw))
		path := "/apis/rbac.authorization.k8s.io/v1"
		if o.Get("apiVersion") == "v1" {
			path = "/api/v1"
		}
		if in, _ := o.Get("metadata", "namespace").(string); in != "" {
			path += "/namespaces/" + in
		}
		kind, _ := o.Get("kind").(string)
		_, err := w.client.Do(w.Context(), kubeclient.Request{Method: http.MethodPost, Path: path + "/" + strings.ToLower(kind) + "s", Body: raw})
		if !apierrors.IsAlreadyExists(err) {
			w.check(err)
		}
	}
}

// refusals notes each request that the server forbids. Some would go unnoticed: a run does without what is optional.
type refusals struct {
	http.RoundTripper
	t *testing.T
}

func (r refusals) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := r.RoundTripper.RoundTrip(request)
	if err == nil && answer.StatusCode == http.StatusForbidden {
		r.t.Errorf("the role lacks %s %s", request.Method, request.URL.RequestURI())
	}
	return answer, err
}

func TestTheRolesInDeployAreEnoughAndThePlanRoleCannotWrite(t *testing.T) {
	w := plain(t)
	w.installRoles()
	reader, writer := must(w.sb.ServiceAccount(namespace, "poolform-plan")).Config, must(w.sb.ServiceAccount(namespace, "poolform-apply")).Config
	sandboxtest.Await(t, w.sb, "the last binding is in force", func(*kube.State) bool {
		_, err := must(kubeclient.New(writer)).List(t.Context(), kubeclient.Selection{Kind: kube.Events.KindInfo, Namespace: kube.MCONamespace})
		return err == nil
	})
	blocks := []string{
		file("worker", "a", "1"), policy("a"), pool("rt", "worker-3"), maxPods("rt", 400), realtime("rt"), workerImage("true"),
		fmt.Sprintf("signature_policy \"apps\" {\n scopes = [\"apps.example.com\"]\n public_key = %q\n}", fixture.PEM("PUBLIC KEY", "a")),
		fmt.Sprintf("pinned_images \"app\" {\n pools = [\"worker\"]\n images = [%q]\n}", fixture.Image("app")),
		"container_runtime \"pids\" {\n pools = [\"rt\"]\n pids_limit = 4096\n}",
	}
	_, err := w.via(reader, Options{}).Apply(t.Context(), Request{Desired: w.config(blocks...)})
	w.refused(err, "forbidden", "deploy/rbac.yaml")
	if _, err := must(kubeclient.New(reader)).List(t.Context(), kubeclient.Selection{Kind: kube.Secrets.KindInfo, Namespace: namespace}); !apierrors.IsForbidden(err) {
		t.Errorf("the plan role lists Secrets: %v", err)
	}

	watched := func(next http.RoundTripper) http.RoundTripper { return refusals{next, t} }
	reader.Wrap(watched)
	writer.Wrap(watched)
	e := w.via(writer, Options{})
	apply := func(ctx context.Context, desired *plan.Desired, hold bool) (Result, error) {
		return e.Apply(ctx, Request{Desired: desired, Hold: hold})
	}
	w.ended(Held)(apply(t.Context(), w.config(blocks...), true))

	live := must(cluster.FromConfig(reader))
	state := must(live.ReadWorkloads(t.Context(), must(live.Read(t.Context()))))
	w.equal("applies that status shows", len(must(w.via(reader, Options{}).Status(t.Context(), state)).Journal.Applies), 1)

	w.ended(Done)(e.Release(t.Context(), ReleaseRequest{}))
	past := must(live.ReadPast(t.Context(), must(live.Read(t.Context())), 10))
	w.equal("runs on record, and gaps in the history", []int{len(must(runlog.Of(past.State)).Runs), len(past.Gaps)}, []int{2, 0})
	blocks[0], blocks[3] = file("worker", "a", "2"), maxPods("rt", 300)
	w.ended(Held)(apply(t.Context(), w.config(blocks...), true))
	w.ended(Done)(e.Rollback(t.Context(), RollbackRequest{}))
	w.ended(Done)(apply(t.Context(), w.config(), false))
	w.matches()
}
