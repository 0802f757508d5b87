package kubeclient_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/proxy"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func loaded(t *testing.T) *rest.Config {
	return sandboxtest.Load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{Still: true}).Config()
}

// served returns a client whose requests all go to handler.
func served(t *testing.T, handler http.HandlerFunc) *kubeclient.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return must(kubeclient.New(&rest.Config{Host: server.URL}))
}

func create(t *testing.T, c *kubeclient.Client, name string, options kubeclient.WriteOptions) (*kube.Object, error) {
	config := kube.MachineConfigs.New(fixture.Config(name, "worker"))
	return c.Create(t.Context(), config.Ref(), config.JSON, options)
}

// loseFirstAnswer lets the first request through, and drops its answer.
type loseFirstAnswer struct {
	http.RoundTripper
	lost atomic.Bool
}

func (l *loseFirstAnswer) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := l.RoundTripper.RoundTrip(request)
	if err != nil || l.lost.Swap(true) {
		return answer, err
	}
	answer.Body.Close()
	return nil, errors.New("connection reset")
}

func TestAWriteWhoseAnswerWasLostIsToldApartFromAStrangers(t *testing.T) {
	config := loaded(t)
	lossy := func() *kubeclient.Client {
		config := rest.CopyConfig(config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &loseFirstAnswer{RoundTripper: next} })
		return must(kubeclient.New(config))
	}
	c, ref := lossy(), kube.MachineConfigs.Ref("", "50-a")
	if _, err := create(t, c, ref.Name, kubeclient.WriteOptions{}); !apierrors.IsAlreadyExists(err) || !kubeclient.MayHaveHappened(err) {
		t.Errorf("our own create: %v", err)
	}
	if _, err := create(t, c, ref.Name, kubeclient.WriteOptions{}); !apierrors.IsAlreadyExists(err) || kubeclient.MayHaveHappened(err) {
		t.Errorf("a second create: %v", err)
	}
	if err := lossy().Delete(t.Context(), ref, kubeclient.DeleteOptions{}); !apierrors.IsNotFound(err) || !kubeclient.MayHaveHappened(err) {
		t.Errorf("our own delete: %v", err)
	}
}

func TestDryRunsPreconditionsAndBadNamesChangeNothing(t *testing.T) {
	c, existing := must(kubeclient.New(loaded(t))), kube.MachineConfigs.Ref("", "00-worker")
	all := kubeclient.Selection{Kind: kube.MachineConfigs.KindInfo}
	before := must(c.List(t.Context(), all))
	must(create(t, c, "50-a", kubeclient.WriteOptions{DryRun: true}))
	must(0, c.Delete(t.Context(), existing, kubeclient.DeleteOptions{DryRun: true}))
	if err := c.Delete(t.Context(), existing, kubeclient.DeleteOptions{UID: "another"}); !apierrors.IsConflict(err) {
		t.Errorf("with another's uid: %v", err)
	}
	for _, name := range []string{"", "..", "a/b"} {
		if c.Delete(t.Context(), kube.MachineConfigs.Ref("", name), kubeclient.DeleteOptions{}) == nil {
			t.Errorf("%q was taken for a name", name)
		}
	}
	if after := must(c.List(t.Context(), all)); len(after.Objects) != len(before.Objects) || after.Objects[0].Ref() != before.Objects[0].Ref() {
		t.Errorf("%d configs became %d", len(before.Objects), len(after.Objects))
	}
}

func TestAListJoinsItsPagesAndStartsOverWhenTheyExpire(t *testing.T) {
	for _, expire := range []bool{false, true} {
		c := served(t, func(w http.ResponseWriter, r *http.Request) {
			const page = `{"kind":"NodeList","apiVersion":"v1","metadata":{"resourceVersion":"7","continue":%q},"items":[%s]}`
			const a, b = `{"metadata":{"name":"a"}}`, `{"metadata":{"name":"b"}}`
			switch query := r.URL.Query(); {
			case query.Get("limit") == "0":
				fmt.Fprintf(w, page, "", a+","+b)
			case !query.Has("continue"):
				fmt.Fprintf(w, page, "more", a)
			case expire:
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(http.StatusGone)
				fmt.Fprint(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}`)
			default:
				fmt.Fprintf(w, page, "", b)
			}
		})
		list := must(c.List(t.Context(), kubeclient.Selection{Kind: kube.Nodes.KindInfo}))
		if len(list.Objects) != 2 || list.Objects[1].Meta.GetName() != "b" || list.ResourceVersion != "7" {
			t.Errorf("expire %v: got %+v", expire, list)
		}
	}
}

func TestAListNamesTheObjectThatDoesNotDecode(t *testing.T) {
	c := served(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"kind":"NodeList","apiVersion":"v1","items":[{"metadata":{"name":"worker-7"},"spec":3}]}`)
	})
	if _, err := c.List(t.Context(), kubeclient.Selection{Kind: kube.Nodes.KindInfo}); err == nil || !strings.HasPrefix(err.Error(), "reading nodes: worker-7: ") {
		t.Errorf("got %v", err)
	}
}

func TestRetryAfterIsHonouredAndPatienceHasAnEnd(t *testing.T) {
	var requests atomic.Int32
	c := served(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	_, err := c.Do(t.Context(), kubeclient.Request{Path: "/version"})
	if !errors.Is(err, kubeclient.ErrUnavailable) || !apierrors.IsTooManyRequests(err) || requests.Load() != 1 {
		t.Errorf("%v after %d requests", err, requests.Load())
	}
}

func TestCredentialsThatWorkedAreTriedAgainAfterARefusal(t *testing.T) {
	codes := make(chan int, 4)
	for _, code := range []int{http.StatusUnauthorized, http.StatusOK, http.StatusUnauthorized, http.StatusOK} {
		codes <- code
	}
	c := served(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(<-codes) })
	for i, want := range []bool{false, true, true} {
		if _, err := c.Do(t.Context(), kubeclient.Request{}); (err == nil) != want {
			t.Fatalf("request %d: %v", i, err)
		}
	}
}

func TestACacheCatchesUpAfterOutagesAndExpiredWatches(t *testing.T) {
	config := loaded(t)
	network := must(proxy.Start(config, proxy.Options{}))
	defer network.Stop()
	ctx, cancel := context.WithTimeout(t.Context(), sandboxtest.Timeout)
	defer cancel()
	direct := must(kubeclient.New(config))
	mirror := must(must(kubeclient.New(network.Config())).WithRetryTimeout(time.Minute).NewCache(ctx, kubeclient.Selection{Kind: kube.MachineConfigs.KindInfo}))
	defer mirror.Stop()

	first := must(create(t, direct, "50-a", kubeclient.WriteOptions{}))
	if must(0, mirror.Await(ctx, first)); mirror.State().Get(first.Ref()) == nil {
		t.Fatal("Await returned before the write showed")
	}

	network.Outage(true)
	must(mirror.Wait(ctx, func(*kube.State) (bool, error) { return mirror.Err() != nil, nil }))
	must(0, direct.Delete(ctx, first.Ref(), kubeclient.DeleteOptions{}))
	second := must(create(t, direct, "50-b", kubeclient.WriteOptions{}))
	network.Outage(false)
	if must(0, mirror.Await(ctx, second)); mirror.State().Get(first.Ref()) != nil {
		t.Error("what was deleted during the outage is still there")
	}

	network.ExpireWatches()
	patched := must(direct.Patch(ctx, second.Ref(), types.MergePatchType, []byte(`{"spec":{"fips":true}}`), kubeclient.WriteOptions{}))
	if must(0, mirror.Await(ctx, patched)); !kube.MachineConfigs.Get(mirror.State(), "50-b").Spec.FIPS {
		t.Error("the change after the watch expired is missing")
	}
}

func TestAnAnswerThatIsNoKubernetesListOrObjectIsRecognised(t *testing.T) {
	ref, selection := kube.MachineConfigs.Ref("", "50-a"), kubeclient.Selection{Kind: kube.MachineConfigs.KindInfo}
	answering := func(body string) *kubeclient.Client {
		return served(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
	}
	for _, body := range []string{"<html>", "ok", "", "{}", "[1]", `{"status":"ok"}`, `{"spec":1}`} {
		c, failures := answering(body), map[string]error{}
		_, failures["list"] = c.List(t.Context(), selection)
		_, failures["get"] = c.Get(t.Context(), ref)
		_, failures["create"] = create(t, c, ref.Name, kubeclient.WriteOptions{})
		_, failures["update"] = c.Update(t.Context(), ref, []byte("{}"), kubeclient.WriteOptions{})
		_, failures["patch"] = c.Patch(t.Context(), ref, types.MergePatchType, []byte("{}"), kubeclient.WriteOptions{})
		for verb, err := range failures {
			if !errors.Is(err, kubeclient.ErrNotKubernetes) {
				t.Errorf("%s answered with %q: got %v", verb, body, err)
			}
		}
	}
	_, err := answering(`{"metadata":{"name":"50-a"},"spec":1}`).Get(t.Context(), ref)
	if err == nil || errors.Is(err, kubeclient.ErrNotKubernetes) {
		t.Errorf("an object with a bad field: got %v", err)
	}
}
