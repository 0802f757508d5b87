package kubeclient

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

// OpenShift checks tokens in another server than the API server. That one moves
// when a control-plane node drains, and comes back later after an outage. So
// credentials that have worked are tried for a little longer before they count as expired.
const (
	refusalGrace       = 15 * time.Second
	refusalGraceOutage = 2 * time.Minute
)

// ErrLoginExpired is in the error of a request whose credentials worked before and no longer do.
var ErrLoginExpired = errors.New("the login has expired")

// login holds a client's credentials and how the server has answered them. Copies of a Client share it.
type login struct {
	// reload reads the credentials again. It may be nil.
	reload func() (*rest.Config, error)

	mutex        sync.Mutex
	config       *rest.Config
	rest         *rest.RESTClient
	accepted     bool      // the server has taken them at least once
	refusedSince time.Time // zero while the server takes them
	lastOutage   time.Time
}

// use replaces the credentials. The caller holds the mutex, or is the only user.
func (l *login) use(config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.Timeout = 0 // it would cut watches short
	if config.UserAgent == "" {
		config.UserAgent = "poolform"
	}
	config.QPS = -1 // no limit on our side: the server has its own
	config.WarningHandlerWithContext = rest.NoWarnings{}
	statuses := runtime.NewScheme()
	metav1.AddToGroupVersion(statuses, schema.GroupVersion{Version: "v1"})
	config.NegotiatedSerializer = serializer.NewCodecFactory(statuses).WithoutConversion()
	client, err := rest.UnversionedRESTClientFor(config)
	if err == nil {
		l.config, l.rest = config, client
	}
	return err
}

func (l *login) current() (*rest.RESTClient, *rest.Config) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.rest, l.config
}

func (l *login) wasAccepted() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.accepted
}

// renew reads the credentials again, and reports whether there are other ones than those that were refused.
func (l *login) renew(refused *rest.RESTClient) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.rest != refused || l.reload == nil {
		return l.rest != refused
	}
	// A kubeconfig that now leads to another server must not redirect a run.
	config, err := l.reload()
	if err != nil || config.Host != l.config.Host || reflect.DeepEqual(credentialsOf(config), credentialsOf(l.config)) {
		return false
	}
	if token := idToken(config); token != "" {
		// client-go keeps one oidc provider for each server and issuer, with the tokens that it first read.
		config.BearerToken, config.AuthProvider = token, nil
	}
	return l.use(config) == nil
}

// credentials are the parts of a configuration that say who is asking.
type credentials struct {
	token, tokenFile, certificateFile string
	certificate                       []byte
	command                           []string
}

func credentialsOf(config *rest.Config) credentials {
	c := credentials{token: config.BearerToken + idToken(config), tokenFile: config.BearerTokenFile, certificateFile: config.CertFile, certificate: config.CertData}
	if plugin := config.ExecProvider; plugin != nil {
		c.command = slices.Concat([]string{plugin.Command}, plugin.Args)
	}
	return c
}

func idToken(config *rest.Config) string {
	if config.AuthProvider == nil {
		return ""
	}
	return config.AuthProvider.Config["id-token"]
}

// note records how an attempt went, and returns its error. Once refusals have
// gone on for too long, it adds ErrLoginExpired to them.
func (l *login) note(err error, now time.Time) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	switch code := statusCode(err); {
	case err == nil:
		l.accepted, l.refusedSince = true, time.Time{}
	case RefusedLogin(err) && l.accepted:
		if l.refusedSince.IsZero() {
			l.refusedSince = now
		}
		grace := refusalGrace
		if now.Sub(l.lastOutage) < refusalGraceOutage {
			grace = refusalGraceOutage
		}
		if end := statedExpiry(l.config); now.Sub(l.refusedSince) >= grace || !end.IsZero() && now.After(end) {
			return loginExpired(err)
		}
	case neverSent(err) || code >= http.StatusInternalServerError:
		l.lastOutage = now
	case code != 0: // any other answer comes after the credentials were checked
		l.refusedSince = time.Time{}
	}
	return err
}

func loginExpired(cause error) error { return fmt.Errorf("%w: %w", ErrLoginExpired, cause) }

// RefusedLogin reports whether the server refused the credentials, or a plugin could not supply any.
func RefusedLogin(err error) bool {
	// client-go's exec and oidc plugins have no error types.
	pluginFailures := []string{"getting credentials", "failed to refresh token", "No valid id-token"}
	return err != nil && (apierrors.IsUnauthorized(err) ||
		statusCode(err) == 0 && slices.ContainsFunc(pluginFailures, func(text string) bool { return strings.Contains(err.Error(), text) }))
}
