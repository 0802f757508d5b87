// Package proxy puts a faulty network between a client and a sandbox's API
// server, and counts what passes. [Start] is its entry point.
//
// It is for tests. It listens on loopback with plain HTTP and forwards every
// request with the credentials that it was given.
package proxy

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// Options says what goes wrong. The zero value only counts.
type Options struct {
	// IPv6 listens on [::1] in place of 127.0.0.1.
	IPv6 bool

	// Throttle, Drop and Fail are shares of the requests, from 0 to 1. A throttled
	// request gets 429 with RetryAfter, and a failed one 500 or 503. A dropped one
	// loses its connection; every other dropped write has been carried out by then.
	Throttle, Drop, Fail float64
	RetryAfter           int // seconds
	Seed                 uint64

	// CutAfterWrites, if not 0, lets that many writes reach the server, withholds
	// the answer to the last, and from then on drops everything. Dry runs and
	// updates of a Lease, which come with time and not with progress, do not count.
	CutAfterWrites int

	// Before, if set, runs ahead of each request that is forwarded, and may act on
	// the cluster or block. Calls can overlap.
	Before func(Request)
}

// Request is one request that reached the proxy.
type Request struct {
	Method string
	Path   string
	Query  url.Values
	Body   []byte
}

// IsWrite reports whether the request is meant to change the cluster.
func (r Request) IsWrite() bool { return r.Method != http.MethodGet && !r.Query.Has("dryRun") }

// IsWatch reports whether the request opens a watch.
func (r Request) IsWatch() bool { return r.Query.Get("watch") == "true" || r.Query.Get("watch") == "1" }

func (r Request) counts() bool {
	renewal := strings.Contains(r.Path, "/leases/") && (r.Method == http.MethodPut || r.Method == http.MethodPatch)
	return r.IsWrite() && !renewal
}

// Proxy is a running proxy.
type Proxy struct {
	options Options
	server  *httptest.Server
	forward *httputil.ReverseProxy
	cut     chan struct{}

	mu       sync.Mutex
	random   *rand.Rand
	requests []Request
	writes   int
	faults   int
	down     bool
	expire   map[string]bool // by path: the next watch is told that it is too old
}

// Start starts a proxy to the server of upstream, as its user.
func Start(upstream *rest.Config, options Options) (*Proxy, error) {
	target, err := url.Parse(upstream.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(upstream)
	if err != nil {
		return nil, err
	}
	address := "127.0.0.1:0"
	if options.IPv6 {
		address = "[::1]:0"
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0)
	p := &Proxy{
		options: options,
		cut:     make(chan struct{}),
		random:  rand.New(rand.NewPCG(options.Seed, 0)),
		expire:  map[string]bool{},
		forward: &httputil.ReverseProxy{
			Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
			Transport:     transport,
			FlushInterval: -1,
			ErrorLog:      quiet,
		},
	}
	p.server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(p.serve), ErrorLog: quiet}}
	p.server.Start()
	return p, nil
}

// Config returns a configuration for a client of the proxy.
func (p *Proxy) Config() *rest.Config { return &rest.Config{Host: p.server.URL, QPS: -1} }

// Kubeconfig returns the same as a file's contents.
func (p *Proxy) Kubeconfig() []byte {
	return fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: proxy
clusters: [{name: proxy, cluster: {server: %q}}]
contexts: [{name: proxy, context: {cluster: proxy, user: proxy}}]
users: [{name: proxy, user: {}}]
`, p.server.URL)
}

// Stop closes the proxy, and waits for the writes that it has forwarded.
func (p *Proxy) Stop() {
	p.Outage(true)
	p.server.Close()
}

// Requests returns every request so far, faulted or not.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Writes returns how many writes have reached the server, counted as CutAfterWrites counts them.
func (p *Proxy) Writes() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.writes
}

// Faults returns how many requests were throttled, dropped or failed.
func (p *Proxy) Faults() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.faults
}

// Cut is closed once the last write that CutAfterWrites allows has been carried out.
func (p *Proxy) Cut() <-chan struct{} { return p.cut }

// Outage starts or ends a time in which every connection is dropped.
func (p *Proxy) Outage(down bool) {
	p.mu.Lock()
	p.down = down
	p.mu.Unlock()
	if down {
		p.server.CloseClientConnections()
	}
}

// ExpireWatches drops every connection, and answers the next watch of each
// resource watched so far with 410, as a server does that has compacted its history.
func (p *Proxy) ExpireWatches() {
	p.mu.Lock()
	for _, request := range p.requests {
		if request.IsWatch() {
			p.expire[request.Path] = true
		}
	}
	p.mu.Unlock()
	p.server.CloseClientConnections()
}

type fate int

const (
	pass fate = iota
	throttle
	fail
	unavailable
	expired
	dropRequest
	dropAnswer
	lastWrite
)

// decide records a request and draws what becomes of it.
func (p *Proxy) decide(request Request) fate {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, request)
	o := p.options
	if p.down || (o.CutAfterWrites > 0 && p.writes >= o.CutAfterWrites) {
		return dropRequest
	}
	if request.IsWatch() && p.expire[request.Path] {
		delete(p.expire, request.Path)
		return expired
	}
	outcome := pass
	switch draw, heads := p.random.Float64(), p.random.IntN(2) == 0; {
	case draw < o.Throttle:
		outcome = throttle
	case draw < o.Throttle+o.Fail && heads:
		outcome = fail
	case draw < o.Throttle+o.Fail:
		outcome = unavailable
	case draw < o.Throttle+o.Fail+o.Drop && heads && request.IsWrite():
		outcome = dropAnswer
	case draw < o.Throttle+o.Fail+o.Drop:
		outcome = dropRequest
	}
	if outcome != pass {
		p.faults++
	}
	if (outcome == pass || outcome == dropAnswer) && request.counts() {
		if p.writes++; p.writes == o.CutAfterWrites {
			return lastWrite
		}
	}
	return outcome
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	request := Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), Body: body}
	outcome := p.decide(request)
	switch outcome {
	case throttle:
		w.Header().Set("Retry-After", fmt.Sprint(p.options.RetryAfter))
		http.Error(w, "Too many requests", http.StatusTooManyRequests) // plain text, as from the API server's priority and fairness
	case fail:
		refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
	case unavailable:
		refuse(w, http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable)
	case expired:
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"type":"ERROR","object":%s}`+"\n", status(http.StatusGone, metav1.StatusReasonExpired))
	case dropRequest:
		panic(http.ErrAbortHandler)
	case pass:
		p.send(w, r, request)
	case dropAnswer, lastWrite:
		p.send(httptest.NewRecorder(), r, request)
		if outcome == lastWrite {
			close(p.cut)
			go p.server.CloseClientConnections()
		}
		panic(http.ErrAbortHandler)
	}
}

// send forwards a request. A write goes through even if its client has left, so
// that none is still on its way after Stop.
func (p *Proxy) send(w http.ResponseWriter, r *http.Request, request Request) {
	if p.options.Before != nil {
		p.options.Before(request)
	}
	if request.IsWrite() {
		// A context that can end keeps ReverseProxy from watching the connection itself.
		ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
		defer cancel()
		r = r.WithContext(ctx)
	}
	p.forward.ServeHTTP(w, r)
}

func refuse(w http.ResponseWriter, code int32, reason metav1.StatusReason) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(code))
	fmt.Fprintf(w, "%s", status(code, reason))
}

func status(code int32, reason metav1.StatusReason) []byte {
	encoded, _ := json.Marshal(metav1.Status{ // cannot fail
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: "a fault of the test proxy",
	})
	return encoded
}
