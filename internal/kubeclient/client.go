// Package kubeclient talks to the API server, and rides out its outages.
//
// Start at [New]. A [Client] sends requests with client-go's REST client, and
// keeps objects as JSON so that no unknown field is lost. It retries 429, 5xx
// and dropped connections until its retry timeout. It does not retry conflicts,
// because only the caller knows how to redo its edit. A [Cache] keeps a current
// copy of chosen objects. errors.IsNotFound and the like apply to its errors.
package kubeclient

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

const (
	// DefaultRetryTimeout is how long a new Client keeps retrying one request.
	DefaultRetryTimeout = 30 * time.Second
	// attemptLimit ends a request that hangs. The API server's own limit is a minute.
	attemptLimit = 90 * time.Second
	jsonType     = "application/json"
)

// Client talks to one API server. Any number of goroutines may use it.
type Client struct {
	login        *login
	server       *url.URL
	retryTimeout time.Duration
	onRetry      func(error)
}

var silenceKlog = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })

// Quiet keeps client-go's log off standard error: it repeats there what it also
// returns as an error. New calls it.
func Quiet() { silenceKlog() }

// New makes a client. It sends nothing yet.
func New(config *rest.Config) (*Client, error) { return NewReloading(config, nil) }

// NewReloading makes a client that calls reload for other credentials when the server refuses those that it has.
func NewReloading(config *rest.Config, reload func() (*rest.Config, error)) (*Client, error) {
	Quiet()
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	c := &Client{login: &login{reload: reload}, server: server, retryTimeout: DefaultRetryTimeout}
	return c, c.login.use(config)
}

// WithRetryTimeout returns a client, on the same connections, that retries each
// request for that long. With zero it tries once.
func (c *Client) WithRetryTimeout(retryTimeout time.Duration) *Client {
	other := *c
	other.retryTimeout = retryTimeout
	return &other
}

// OnRetry returns a client, on the same connections, that calls report with the
// cause before each retry. Several goroutines may call it at once.
func (c *Client) OnRetry(report func(cause error)) *Client {
	other := *c
	other.onRetry = report
	return &other
}

// Server is the API server's address, without any password in it.
func (c *Client) Server() string { return c.server.Redacted() }

// Request is one call to the API server, for what the verbs of Client do not cover.
type Request struct {
	Method      string // GET if empty
	Path        string // such as /api/v1/namespaces
	Query       url.Values
	Accept      string // JSON if empty
	ContentType string // JSON if empty
	Body        []byte
}

func (r Request) writes() bool { return r.Method != "" && r.Method != http.MethodGet }

// Do sends a request, with retries, and returns the body of its answer.
func (c *Client) Do(ctx context.Context, request Request) ([]byte, error) {
	var body []byte
	err := c.retry(ctx, request.writes(), func() error {
		attempt, cancel := context.WithTimeout(ctx, attemptLimit)
		defer cancel()
		answer, err := c.send(attempt, request)
		if err != nil {
			return err
		}
		defer answer.Close()
		var buffer bytes.Buffer
		if _, err := buffer.ReadFrom(answer); err != nil {
			return fmt.Errorf("the answer was cut off: %w", err)
		}
		body = buffer.Bytes()
		return nil
	})
	return body, err
}

// send makes one attempt, and returns the body of a successful answer.
func (c *Client) send(ctx context.Context, request Request) (io.ReadCloser, error) {
	via, _ := c.login.current()
	answer, err := c.sendVia(ctx, via, request)
	if RefusedLogin(err) && c.login.renew(via) {
		via, _ = c.login.current()
		answer, err = c.sendVia(ctx, via, request)
	}
	return answer, c.login.note(err, time.Now())
}

func (c *Client) sendVia(ctx context.Context, via *rest.RESTClient, request Request) (io.ReadCloser, error) {
	// client-go's own retries would hide that the answer to a write was lost.
	call := via.Verb(cmp.Or(request.Method, http.MethodGet)).AbsPath(request.Path).MaxRetries(0).
		SetHeader("Accept", cmp.Or(request.Accept, jsonType))
	for name := range request.Query {
		call.Param(name, request.Query.Get(name))
	}
	if request.Body != nil {
		call.SetHeader("Content-Type", cmp.Or(request.ContentType, jsonType)).Body(request.Body)
	}
	answer, err := call.Stream(ctx)
	if apierrors.IsUnexpectedServerError(err) { // a proxy has answered, and its web page makes a poor message
		code := statusCode(err)
		delay, _ := apierrors.SuggestsClientDelay(err)
		err = apierrors.NewGenericServerResponse(code, request.Method, schema.GroupResource{}, "", fmt.Sprint(code, " ", http.StatusText(code)), delay, false)
	}
	return answer, err
}
