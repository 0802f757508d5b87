package executor

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/plan"
)

func TestAnExpiredLoginIsCalledThatAndNoPausedPoolIsCalledOpen(t *testing.T) {
	for name, test := range map[string]struct {
		at           string
		paused, open []string
	}{
		"between waves":      {"worker-0 (worker, wave 1 of 4): done", []string{"worker"}, nil},
		"at the unpause":     {"unpause", []string{"worker"}, nil},
		"with the pool open": {"open", nil, []string{"worker"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := plain(t)
			var expired atomic.Bool
			config := w.afterOpening(1, func() { expired.Store(test.at == "open") }, func(*http.Request) (*http.Response, error) { return nil, nil })
			config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				return answering{next, http.StatusUnauthorized, func(r *http.Request) bool {
					if test.at == "unpause" && opens(r) {
						expired.Store(true)
					}
					return expired.Load()
				}}
			})
			e := w.via(config, Options{OutageTimeout: time.Second, OnEvent: on(test.at+" after", func() { expired.Store(true) })})
			e.cleanupTimeout = time.Minute
			_, err := e.Apply(t.Context(), Request{Desired: w.config(oneFile)})
			stopped := w.stopped(err, "the login has expired", "oc login", "is left in place")
			if errors.Is(err, kubeclient.ErrUnavailable) || strings.Contains(err.Error()+w.log(), "did not answer") || strings.Contains(err.Error(), "NOT paused") {
				t.Errorf("got %v", err)
			}
			w.equal("paused, open and unknown", [][]string{stopped.Paused, stopped.Open, stopped.Unknown}, [][]string{test.paused, test.open, nil})
			if reboots := w.reboots(); len(reboots) > 1 {
				t.Errorf("reboots: %v", reboots)
			}
		})
	}
}

func TestAPauseThatGotNoAnswerIsCalledUnknown(t *testing.T) {
	w := plain(t)
	config := w.afterOpening(1, func() {}, func(*http.Request) (*http.Response, error) { return nil, errors.New("the connection is cut") })
	_, err := w.via(config, Options{OutageTimeout: 500 * time.Millisecond}).Apply(t.Context(), Request{Desired: w.config(oneFile)})
	stopped := w.stopped(err, "Pools whose pause is unknown: worker", "oc delete validatingadmissionpolicybinding")
	w.equal("paused and open", [][]string{stopped.Paused, stopped.Open}, [][]string{nil, nil})
}

func TestALoginThatEndsBeforeTheRolloutIsWarnedOfBeforeTheQuestion(t *testing.T) {
	w := plain(t)
	for left, warned := range map[time.Duration]bool{30 * time.Minute: true, 50 * time.Minute: false} {
		config := w.sb.Config() // the server goes by the certificate
		config.BearerToken = "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(left).Unix())) + ".signature"
		w.ended(Declined)(w.via(config, Options{}).Apply(t.Context(), Request{Desired: w.config(oneFile), Confirm: func(p *plan.Plan) (bool, error) {
			w.equal(fmt.Sprint("warned with ", left, " left for four reboots"), plan.HasFinding(p.Findings, "login-expires"), warned)
			return false, nil
		}}))
	}
}
