package cluster_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/confine"
	"github.com/poolform/poolform/internal/kubeclient"
)

func TestAnOIDCLoginIsUsedAndReadAgainFromItsOwnContext(t *testing.T) {
	token := func(subject string) string {
		claims := fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, subject, time.Now().Add(time.Hour).Unix())
		return "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".signature"
	}
	var valid atomic.Pointer[string]
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+*valid.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	logIn := func(current, token string) {
		valid.Store(&token)
		text := fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: %s
clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}]
contexts: [{name: prod, context: {cluster: c, user: admin}}, {name: other, context: {cluster: c, user: other}}]
users:
  - {name: other, user: {token: wrong}}
  - {name: admin, user: {auth-provider: {name: oidc, config: {client-id: oc, idp-issuer-url: %[2]q, id-token: %[3]q}}}}
`, current, server.URL, token)
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	logIn("prod", token("first"))
	live, err := cluster.Connect(cluster.Options{Kubeconfig: path})
	if err != nil {
		t.Fatal(err)
	}
	if source := live.Kubeconfig(); source.Context != "prod" || len(source.Files) != 1 || source.Files[0] != path {
		t.Errorf("the source is %+v", source)
	}
	once := live.Client().WithRetryTimeout(0)
	if _, err := once.Do(t.Context(), kubeclient.Request{}); err != nil {
		t.Fatal(err)
	}
	logIn("other", token("second"))
	if _, err := once.Do(t.Context(), kubeclient.Request{}); err != nil {
		t.Errorf("after a new login and a switch of the current context: %v", err)
	}
}

func TestAKubeconfigThatAPullRequestCanChangeRunsNothingAndReadsNothingOutside(t *testing.T) {
	outside := filepath.Join(folder(t, files{"token": "secret"}), "token")
	for user, refusal := range map[string]string{
		`{token: inline}`:    "",
		`{tokenFile: token}`: "",
		`{exec: {apiVersion: client.authentication.k8s.io/v1, command: "true", interactiveMode: Never}}`: "gets its credentials from a plugin",
		fmt.Sprintf(`{tokenFile: %q}`, outside):                                                          "reads its credentials from",
	} {
		dir := folder(t, files{"token": "own", "kubeconfig": `apiVersion: v1
kind: Config
current-context: c
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
contexts: [{name: c, context: {cluster: c, user: u}}]
users: [{name: u, user: ` + user + `}]`})
		path := filepath.Join(dir, "kubeconfig")
		if _, err := cluster.Connect(cluster.Options{Kubeconfig: path, Untrusted: confine.Folder(dir, dir)}); (err == nil) != (refusal == "") || !strings.Contains(fmt.Sprint(err), refusal) {
			t.Errorf("%s in the repository: %v", user, err)
		}
		elsewhere := t.TempDir()
		for _, untrusted := range []confine.Root{{}, confine.Folder(elsewhere, elsewhere)} {
			if _, err := cluster.Connect(cluster.Options{Kubeconfig: path, Untrusted: untrusted}); err != nil {
				t.Errorf("%s outside the repository: %v", user, err)
			}
		}
	}
}
