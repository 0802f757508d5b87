// Package client is a thin and patient JSON client for the API server.
//
// Start at [New]. A [Client] retries what is worth retrying (429, 5xx, dropped
// connections, an API server that is away) for as long as its patience lasts.
// A [Mirror] keeps a current copy of chosen objects. Failures that the server
// reports are apimachinery's, so errors.IsNotFound and its kin apply.
//
// It does not retry conflicts: only the caller knows how to redo its edit.
package kubeclient

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

const (
	// DefaultPatience is how long a new Client keeps retrying one request.
	DefaultPatience = 30 * time.Second
	// attemptLimit ends a request that hangs. The API server's own limit is a minute.
	attemptLimit = 90 * time.Second
	jsonType     = "application/json"
)

// Client talks to one API server. Any number of goroutines may use it.
type Client struct {
	login    *login
	server   *url.URL
	patience time.Duration
	onRetry  func(error)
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
	c := &Client{login: &login{reload: reload}, server: server, patience: DefaultPatience}
	return c, c.login.use(config)
}

// WithPatience returns a client, on the same connections, that retries each
// request for that long. With zero it tries once.
func (c *Client) WithPatience(patience time.Duration) *Client {
	other := *c
	other.patience = patience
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

func (c *Client) sendVia(ctx context.Context, via *http.Client, request Request) (io.ReadCloser, error) {
	address := *c.server
	address.Path = strings.TrimSuffix(address.Path, "/") + request.Path
	address.RawQuery = request.Query.Encode()
	call, err := http.NewRequestWithContext(ctx, request.Method, address.String(), bytes.NewReader(request.Body))
	if err != nil {
		return nil, err
	}
	call.Header.Set("Accept", orJSON(request.Accept))
	if request.Body != nil {
		call.Header.Set("Content-Type", orJSON(request.ContentType))
	}
	answer, err := via.Do(call)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode >= http.StatusMultipleChoices {
		defer answer.Body.Close()
		return nil, refusal(call.Method, answer)
	}
	return answer.Body, nil
}

func orJSON(mediaType string) string {
	if mediaType == "" {
		return jsonType
	}
	return mediaType
}

// refusal turns a failed answer into a StatusError, also when a proxy wrote it.
func refusal(method string, answer *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(answer.Body, 1<<20)) // the code alone will do
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Kind != "Status" || status.Code == 0 {
		status = apierrors.NewGenericServerResponse(answer.StatusCode, method, schema.GroupResource{}, "", answer.Status, 0, false).ErrStatus
	}
	if seconds := retryAfter(answer.Header.Get("Retry-After")); seconds > 0 {
		if status.Details == nil {
			status.Details = &metav1.StatusDetails{}
		}
		status.Details.RetryAfterSeconds = seconds
	}
	return &apierrors.StatusError{ErrStatus: status}
}
