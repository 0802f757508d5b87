package kubeclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	firstPause   = 25 * time.Millisecond
	longestPause = 3 * time.Second
	// An API server that has just started refuses everyone until it has read the RBAC rules.
	refusalsAfterOutage = 5
)

// ErrUnavailable is in the error of a request that was still failing when the retry timeout ran out.
var ErrUnavailable = errors.New("the API server is not available")

// MayHaveHappened reports whether a failed write may have taken effect all the
// same, because the answer to one of its attempts was lost. That is how to tell
// our own create from a stranger's in AlreadyExists, and the same goes for
// NotFound after a delete and Conflict after an update: read the object and compare.
func MayHaveHappened(err error) bool {
	var lost lostAnswerError
	return errors.As(err, &lost)
}

type lostAnswerError struct{ error }

func (e lostAnswerError) Unwrap() error { return e.error }

// retry calls attempt until it succeeds, fails for good or the retry timeout runs out.
func (c *Client) retry(ctx context.Context, writes bool, attempt func() error) error {
	var (
		deadline time.Time
		pauses   = newBackoff()
		lost     bool
		refusals int // how many more to put down to a starting server
	)
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		lost = lost || writes && outcomeUnknown(err)
		if deadline.IsZero() {
			deadline = time.Now().Add(c.retryTimeout)
		}
		again := c.isTransient(err)
		if neverSent(err) {
			refusals = refusalsAfterOutage
		} else if apierrors.IsForbidden(err) && refusals > 0 {
			refusals--
			again = true
		}
		pause := nextPause(pauses, err)
		switch {
		case ctx.Err() != nil:
			err = ctx.Err()
		case !again:
		case time.Now().Add(pause).After(deadline) && RefusedLogin(err):
			if c.retryTimeout > 0 { // a single refusal proves nothing
				err = loginExpired(err)
			}
		case time.Now().Add(pause).After(deadline):
			err = fmt.Errorf("%w: %w", ErrUnavailable, err)
		default:
			if c.onRetry != nil {
				c.onRetry(err)
			}
			if err = sleep(ctx, pause); err == nil {
				continue
			}
		}
		if lost {
			return lostAnswerError{err}
		}
		return err
	}
}

// isTransient reports whether a failure may go away by itself.
func (c *Client) isTransient(err error) bool {
	code := statusCode(err)
	switch {
	case RefusedLogin(err):
		return c.login.wasAccepted() && !errors.Is(err, ErrLoginExpired)
	case code != 0:
		return code == http.StatusTooManyRequests || code == http.StatusRequestTimeout ||
			code >= http.StatusInternalServerError && code != http.StatusNotImplemented
	}
	return c.login.wasAccepted() || !misconfigured(err)
}

// misconfigured reports whether a connection failed for a reason that waiting does not cure.
func misconfigured(err error) bool {
	var (
		certificate *tls.CertificateVerificationError
		name        *net.DNSError
	)
	return errors.As(err, &certificate) || errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, &name) && name.IsNotFound
}

// Refused reports whether a failed request certainly had no effect, because the server itself turned it down.
func Refused(err error) bool {
	return !MayHaveHappened(err) && (statusCode(err) != 0 || RefusedLogin(err)) && !outcomeUnknown(err)
}

func outcomeUnknown(err error) bool {
	if code := statusCode(err); code != 0 {
		return code >= http.StatusInternalServerError
	}
	return !neverSent(err) && !RefusedLogin(err)
}

func neverSent(err error) bool {
	var operation *net.OpError
	return errors.As(err, &operation) && operation.Op == "dial"
}

func statusCode(err error) int {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return int(status.Status().Code)
	}
	return 0
}

// newBackoff gives pauses that double from firstPause to longestPause, each shortened by up to half at random.
func newBackoff() *wait.Backoff {
	return &wait.Backoff{Duration: firstPause / 2, Cap: longestPause / 2, Factor: 2, Jitter: 1, Steps: math.MaxInt}
}

// nextPause returns the next pause, or the server's Retry-After if that is longer.
func nextPause(pauses *wait.Backoff, cause error) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(cause)
	return max(pauses.Step(), time.Duration(seconds)*time.Second)
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}
