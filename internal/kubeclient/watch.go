package kubeclient

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/poolform/poolform/internal/kube"
)

// watchTime is how long the server is asked to keep one watch open. One that
// outlives it by attemptLimit has lost its server without notice.
const watchTime = 4 * time.Minute

// Event is one change. A bookmark's object holds nothing but a resourceVersion.
type Event struct {
	Type   watch.EventType
	Object *kube.Object
}

// Watch calls handle for each change after resourceVersion, until the server
// ends the watch (nil) or it fails. It does not retry: a [Cache] does.
func (c *Client) Watch(ctx context.Context, selection Selection, resourceVersion string, handle func(Event)) error {
	ctx, cancel := context.WithTimeout(ctx, watchTime+attemptLimit)
	defer cancel()
	request := selection.request()
	request.Query.Set("watch", "true")
	request.Query.Set("allowWatchBookmarks", "true")
	request.Query.Set("resourceVersion", resourceVersion)
	request.Query.Set("timeoutSeconds", strconv.Itoa(int(watchTime.Seconds())))
	if selection.MetadataOnly {
		request.Accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
	}
	stream, err := c.send(ctx, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	for decoder := json.NewDecoder(stream); ; {
		var wire struct {
			Type   watch.EventType `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if err := decoder.Decode(&wire); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if wire.Type == watch.Error {
			var status metav1.Status
			if err := json.Unmarshal(wire.Object, &status); err != nil {
				return err
			}
			return &apierrors.StatusError{ErrStatus: status}
		}
		object, err := selection.Kind.Parse(wire.Object)
		if err != nil {
			return err
		}
		handle(Event{Type: wire.Type, Object: object})
	}
}
