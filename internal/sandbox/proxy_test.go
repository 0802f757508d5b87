package sandbox_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/sandbox/proxy"
)

// behind starts a proxy and returns a client of it that tries each request once.
func (a admin) behind(options proxy.Options) (*proxy.Proxy, *kubeclient.Client) {
	a.t.Helper()
	p, err := proxy.Start(a.Config(), options)
	if err != nil && options.IPv6 {
		a.t.Skipf("this machine has no IPv6 loopback: %v", err)
	}
	a.must(err)
	a.t.Cleanup(p.Stop)
	config, err := clientcmd.RESTConfigFromKubeConfig(p.Kubeconfig())
	a.must(err)
	c, err := kubeclient.New(config)
	a.must(err)
	return p, c.WithRetryTimeout(0)
}

func TestTheProxyCutsOffAfterAWriteThatStillTakesEffect(t *testing.T) {
	a := load(t, twoWorkers())
	p, c := a.behind(proxy.Options{CutAfterWrites: 2})
	create := func(name string, dryRun bool) error {
		_, err := c.Create(t.Context(), configRef(name), file(name, "nowhere").JSON, kubeclient.WriteOptions{DryRun: dryRun})
		return err
	}
	a.must(create("first", true))
	a.must(create("first", false))
	want(t, "the last write is answered", create("second", false) == nil, false)
	<-p.Cut()
	want(t, "a later write is answered", create("third", false) == nil, false)
	want(t, "the last write took effect", a.has("second"), true)
	want(t, "a later write took effect", a.has("third"), false)
	want(t, "writes", p.Writes(), 2)
}

func TestTheProxyThrottlesFailsAndDropsItsShare(t *testing.T) {
	a := load(t, twoWorkers())
	p, c := a.behind(proxy.Options{Throttle: 0.2, Fail: 0.2, Drop: 0.2, RetryAfter: 7, Seed: 1})
	outcomes := map[string]int{}
	for i := range 60 {
		name := fmt.Sprint("config-", i)
		_, err := c.Create(t.Context(), configRef(name), file(name, "nowhere").JSON, kubeclient.WriteOptions{})
		_, missing := a.client.Get(t.Context(), configRef(name))
		switch seconds, _ := apierrors.SuggestsClientDelay(err); {
		case err == nil:
		case apierrors.IsTooManyRequests(err) && seconds == 7:
			outcomes["throttled"]++
		case apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err):
			outcomes["failed"]++
		case missing == nil:
			outcomes["answer dropped"]++
		default:
			outcomes["request dropped"]++
		}
	}
	want(t, fmt.Sprint("kinds of outcome in ", outcomes), len(outcomes), 4)
	want(t, "faults", p.Faults(), outcomes["throttled"]+outcomes["failed"]+outcomes["answer dropped"]+outcomes["request dropped"])
	want(t, "requests", len(p.Requests()), 60)
}

func TestTheProxyHasOutagesAndExpiresWatches(t *testing.T) {
	a := load(t, twoWorkers())
	p, c := a.behind(proxy.Options{})
	pools := kubeclient.Selection{Kind: kube.Pools.KindInfo}
	p.Outage(true)
	_, err := c.List(t.Context(), pools)
	want(t, "a list works in the outage", err == nil, false)
	p.Outage(false)

	var once sync.Once
	err = c.Watch(t.Context(), pools, "0", func(kubeclient.Event) { once.Do(p.ExpireWatches) })
	want(t, "the open watch ends well", err == nil, false)
	err = c.Watch(t.Context(), pools, "0", func(kubeclient.Event) {})
	want(t, fmt.Sprint("the next watch has expired in ", err), apierrors.IsResourceExpired(err), true)
}

func TestTheProxyListensOnIPv6(t *testing.T) {
	a := load(t, twoWorkers())
	p, c := a.behind(proxy.Options{IPv6: true})
	want(t, "on [::1]", strings.HasPrefix(p.Config().Host, "http://[::1]:"), true)
	_, err := c.Get(t.Context(), poolRef("worker"))
	a.must(err)
}
