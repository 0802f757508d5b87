package kubeclient

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

func webToken(expiry time.Time) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, expiry.Unix())) + ".signature"
}

func TestRefusalsCountAsAnExpiredLoginOnceTheyHaveLasted(t *testing.T) {
	start := time.Unix(2_000_000_000, 0)
	refusal, outage := apierrors.NewUnauthorized("no"), &net.OpError{Op: "dial", Err: errors.New("refused")}
	type answer struct {
		seconds int
		err     error
	}
	for name, test := range map[string]struct {
		token   string
		answers []answer
		expired bool
	}{
		"a moment":                  {"t", []answer{{0, refusal}, {14, refusal}}, false},
		"longer":                    {"t", []answer{{0, refusal}, {15, refusal}}, true},
		"with a success between":    {"t", []answer{{0, refusal}, {1, nil}, {15, refusal}}, false},
		"just after an outage":      {"t", []answer{{0, outage}, {1, refusal}, {100, refusal}}, false},
		"long after an outage":      {"t", []answer{{0, outage}, {1, refusal}, {121, refusal}}, true},
		"a token that says it ends": {webToken(start), []answer{{1, refusal}}, true},
		"a plugin that fails":       {"", []answer{{0, errors.New("failed to refresh token")}, {15, errors.New("getting credentials: exec")}}, true},
		"an outage":                 {"t", []answer{{0, outage}, {3600, outage}}, false},
	} {
		l := login{config: &rest.Config{BearerToken: test.token}, accepted: true}
		var last error
		for _, a := range test.answers {
			last = l.note(a.err, start.Add(time.Duration(a.seconds)*time.Second))
		}
		if errors.Is(last, ErrLoginExpired) != test.expired {
			t.Errorf("%s: got %v", name, last)
		}
	}
}

func TestRefusedCredentialsAreReadAgainButNeverForAnotherServer(t *testing.T) {
	valid := "first"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+valid {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	saved := &rest.Config{Host: server.URL, BearerToken: "first"}
	c, err := NewReloading(saved, func() (*rest.Config, error) { return saved, nil })
	if err != nil {
		t.Fatal(err)
	}
	try := func() error {
		_, err := c.WithRetryTimeout(50*time.Millisecond).Do(t.Context(), Request{})
		return err
	}
	if err := try(); err != nil {
		t.Fatal(err)
	}
	valid, saved = "second", &rest.Config{Host: server.URL, BearerToken: "second"}
	if err := try(); err != nil {
		t.Errorf("after a new login: %v", err)
	}
	valid, saved = "third", &rest.Config{Host: server.URL + "/other", BearerToken: "third"}
	if err := try(); !errors.Is(err, ErrLoginExpired) || errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v, want an expired login and no outage", err)
	}
}

func TestLoginExpiryIsKnownForTokensThatNothingRenews(t *testing.T) {
	end := time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The SHA-256 of "abc".
		if r.URL.Path != "/apis/oauth.openshift.io/v1/useroauthaccesstokens/sha256~ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, `{"metadata":{"creationTimestamp":"2030-01-01T00:00:00Z"},"expiresIn":86400}`)
	}))
	defer server.Close()
	for token, want := range map[string]time.Time{"sha256~abc": end, webToken(end): end, "sha256~unknown": {}, "opaque": {}, "not.a.token": {}} {
		c, err := New(&rest.Config{Host: server.URL, BearerToken: token})
		if err != nil {
			t.Fatal(err)
		}
		if got := c.LoginExpiry(t.Context()); !got.Equal(want) {
			t.Errorf("%s ends at %s, want %s", token, got, want)
		}
	}
	if got := statedExpiry(&rest.Config{BearerToken: webToken(end), BearerTokenFile: "token"}); !got.IsZero() {
		t.Errorf("a pod's token, which the kubelet renews, ends at %s", got)
	}
}
