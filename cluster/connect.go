package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // `auth-provider: oidc`, which oc supports too
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/poolform/poolform/internal/confine"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/words"
)

// Options choose a cluster as kubectl's flags of the same names do. Where they
// are empty, $KUBECONFIG, ~/.kube/config and a pod's service account are tried in turn.
type Options struct {
	Kubeconfig string
	Context    string
	// Untrusted is a folder that a pull request can change. A Kubeconfig inside it may run no program, and read no file outside it.
	Untrusted confine.Root
}

// Live is a running cluster. Any number of goroutines may use it.
type Live struct {
	client     *kubeclient.Client
	kubeconfig Kubeconfig
	reached    atomic.Bool
}

// Kubeconfig says where a connection's settings came from. It is zero for a pod's own service account.
type Kubeconfig struct {
	// Files are absolute, in the order of $KUBECONFIG.
	Files   []string
	Context string
}

// Connect finds the cluster and its credentials. It sends nothing yet.
func Connect(options Options) (*Live, error) {
	config, source, err := load(options)
	if err != nil {
		return nil, err
	}
	// The context stays the same even if someone switches the kubeconfig's current one.
	options.Context = source.Context
	return connect(config, source, func() (*rest.Config, error) {
		config, _, err := load(options)
		return config, err
	})
}

func load(options Options) (*rest.Config, Kubeconfig, error) {
	kubeclient.Quiet()
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = options.Kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: options.Context})
	var source Kubeconfig
	file, err := loader.RawConfig()
	files := strings.Join(rules.GetLoadingPrecedence(), ", ")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, source, fmt.Errorf("the kubeconfig %s does not exist. Check the path in --kubeconfig or in the fleet file", files)
	} else if err != nil { // the cause may quote a token
		return nil, source, fmt.Errorf("the kubeconfig %s cannot be read or is not a kubeconfig. `oc config view` shows why", files)
	}
	contexts := slices.Sorted(maps.Keys(file.Contexts))
	if options.Context != "" && len(contexts) > 0 && !slices.Contains(contexts, options.Context) {
		return nil, source, fmt.Errorf("%s has no context %q.%s `oc config get-contexts` lists them", files, options.Context, words.DidYouMean(options.Context, contexts))
	}
	if _, inside := options.Untrusted.Relative(options.Kubeconfig); inside && options.Kubeconfig != "" {
		if err := checkInert(file, cmp.Or(options.Context, file.CurrentContext), options.Untrusted); err != nil {
			return nil, source, fmt.Errorf("the kubeconfig %s %w. A pull request could have changed it, so keep it outside the repository, or give it to --kubeconfig", files, err)
		}
	}
	chosen := loader
	if options.Kubeconfig != "" || options.Context != "" {
		// The loader would take the pod's own cluster for one that is named and turns out to be empty.
		chosen = clientcmd.NewNonInteractiveClientConfig(file, options.Context, &clientcmd.ConfigOverrides{}, rules)
	}
	config, err := chosen.ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err) && len(contexts) > 0:
		return nil, source, fmt.Errorf("%s has no current context. Choose one with --context: %s", files, strings.Join(contexts, ", "))
	case clientcmd.IsEmptyConfig(err):
		return nil, source, fmt.Errorf("no cluster is configured in %s. Run `oc login`, set KUBECONFIG or give --kubeconfig, or plan offline with --snapshot", files)
	case err != nil:
		return nil, source, fmt.Errorf("the kubeconfig %s cannot be used: %w", files, err)
	}
	if source.Context = cmp.Or(options.Context, file.CurrentContext); source.Context == "" {
		return config, source, nil
	}
	for _, path := range rules.GetLoadingPrecedence() {
		if path, err = filepath.Abs(path); err != nil {
			return nil, source, err
		}
		source.Files = append(source.Files, path)
	}
	return config, source, nil
}

// checkInert refuses a context whose use would run a program, or send a file from outside root. The error completes a sentence.
func checkInert(file clientcmdapi.Config, name string, root confine.Root) error {
	chosen := cmp.Or(file.Contexts[name], &clientcmdapi.Context{})
	user := cmp.Or(file.AuthInfos[chosen.AuthInfo], &clientcmdapi.AuthInfo{})
	if user.Exec != nil || user.AuthProvider != nil {
		return errors.New("gets its credentials from a plugin")
	}
	for _, path := range []string{user.TokenFile, user.ClientCertificate, user.ClientKey} {
		if path != "" && root.Check(path) != nil {
			return fmt.Errorf("reads its credentials from %s", path)
		}
	}
	return nil
}

// FromConfig is Connect for a caller that has the connection's settings.
func FromConfig(config *rest.Config) (*Live, error) { return connect(config, Kubeconfig{}, nil) }

func connect(config *rest.Config, source Kubeconfig, reload func() (*rest.Config, error)) (*Live, error) {
	c, err := kubeclient.NewReloading(config, reload)
	if err != nil {
		return nil, fmt.Errorf("the cluster's address or credentials cannot be used: %w. Run `oc login` again", err)
	}
	return &Live{client: c, kubeconfig: source}, nil
}

// Client returns the connection, for the executor to write through.
func (l *Live) Client() *kubeclient.Client { return l.client }

// Kubeconfig says which files and which context lead to the cluster.
func (l *Live) Kubeconfig() Kubeconfig { return l.kubeconfig }

const (
	// A wrong address should fail quickly, and not be retried for as long as an outage.
	firstRetryTimeout = time.Second
	firstTimeout      = 15 * time.Second
)

// reach fails quickly if the server has never answered and cannot be connected to.
func (l *Live) reach(ctx context.Context) error {
	if l.reached.Load() {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, firstTimeout)
	defer cancel()
	_, err := l.client.WithRetryTimeout(firstRetryTimeout).Do(limited, kubeclient.Request{Path: "/version"})
	var connection *net.OpError
	if errors.As(err, &connection) && connection.Op == "dial" || limited.Err() != nil {
		return l.explain(ctx, err)
	}
	l.reached.Store(true) // whatever else is wrong, the reads will tell
	return nil
}

// explain says what a failed request means for the user. The result wraps err.
func (l *Live) explain(ctx context.Context, err error) error {
	var (
		certificate *tls.CertificateVerificationError
		request     *url.Error
		server      = l.client.Server()
	)
	switch {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case apierrors.IsUnauthorized(err) || errors.Is(err, kubeclient.ErrLoginExpired):
		return explained{err, fmt.Sprintf("%s does not accept the credentials, which may have expired. Run `oc login` again", server)}
	case errors.As(err, &certificate):
		return explained{err, fmt.Sprintf("the certificate of %s is not trusted: %v. Run `oc login` again, or put the cluster's certificate authority in the kubeconfig", server, certificate.Err)}
	case errors.Is(err, kubeclient.ErrNotKubernetes):
		return explained{err, server + notKubernetes}
	case errors.Is(err, context.DeadlineExceeded):
		return explained{err, fmt.Sprintf("cannot reach %s: it does not answer. %s", server, unreachableFix)}
	case errors.As(err, &request):
		return explained{err, fmt.Sprintf("cannot reach %s: %v. %s", server, request.Err, unreachableFix)}
	}
	return fmt.Errorf("reading from %s: %w", server, err)
}

const (
	unreachableFix = "Check the address, the network and any proxy (`oc whoami` needs the same), or plan offline with --snapshot"
	notKubernetes  = " does not answer like a Kubernetes API server. Check the address: it is usually https://api.CLUSTER:6443"
)

// explained is an error in the user's words, with its cause behind it.
type explained struct {
	cause   error
	message string
}

func (e explained) Error() string { return e.message }
func (e explained) Unwrap() error { return e.cause }
