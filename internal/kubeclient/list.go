package kubeclient

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest/decode"
)

const (
	pageSize     = 500
	metadataOnly = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
)

// ErrNotKubernetes is in the error of a request whose answer is something else, such as a web page.
var ErrNotKubernetes = errors.New("the answer does not come from a Kubernetes API server")

// Selection chooses objects of one kind.
type Selection struct {
	Kind      *kube.KindInfo
	Namespace string // empty for all
	Labels    string // a label selector
	Fields    string // a field selector
	// MetadataOnly leaves everything but metadata on the server.
	MetadataOnly bool
	// Optional lets a Mirror go on without a kind that is not served or is forbidden.
	Optional bool
}

// Access is what a state knows about the kind once it holds the selection.
func (s Selection) Access() kube.Access {
	if s.Namespace != "" || s.Labels != "" || s.Fields != "" {
		return kube.Partial
	}
	return kube.Listed
}

func (s Selection) request() Request {
	query := url.Values{}
	if s.Labels != "" {
		query.Set("labelSelector", s.Labels)
	}
	if s.Fields != "" {
		query.Set("fieldSelector", s.Fields)
	}
	return Request{Path: Path(s.Kind, s.Namespace), Query: query}
}

// Denied says what a failed list tells about its kind: NotServed or Forbidden.
// It reports false for any other failure.
func Denied(err error) (kube.Access, bool) {
	switch {
	case apierrors.IsNotFound(err):
		return kube.NotServed, true
	case apierrors.IsForbidden(err):
		return kube.Forbidden, true
	}
	return kube.Unread, false
}

// List is a selection's objects at one moment.
type List struct {
	Objects         []*kube.Object
	ResourceVersion string
}

// List reads a selection, page by page. Each object's JSON has its kind.
func (c *Client) List(ctx context.Context, selection Selection) (List, error) {
	request := selection.request()
	request.Query.Set("limit", strconv.Itoa(pageSize))
	if selection.MetadataOnly {
		request.Accept = metadataOnly
	}
	var list List
	for {
		body, err := c.Do(ctx, request)
		if expired(err) && request.Query.Has("continue") {
			// The pages no longer make one moment. Ask for all at once, as client-go's pager does.
			request.Query.Del("continue")
			request.Query.Del("limit")
			list.Objects = nil
			continue
		}
		if err != nil {
			return List{}, err
		}
		objects, page, err := decodePage(selection.Kind, body)
		if err != nil {
			return List{}, fmt.Errorf("reading %s: %w", selection.Kind.Resource, err)
		}
		list.Objects = append(list.Objects, objects...)
		if page.Continue == "" {
			list.ResourceVersion = page.ResourceVersion
			return list, nil
		}
		request.Query.Set("continue", page.Continue)
	}
}

func expired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }

func decodePage(kind *kube.KindInfo, body []byte) ([]*kube.Object, decode.List, error) {
	page, err := decode.ScanJSON(body)
	if err != nil || len(page.Lists) != 1 {
		return nil, decode.List{}, ErrNotKubernetes
	}
	objects := make([]*kube.Object, len(page.Items))
	for i, item := range page.Items {
		raw, err := item.JSON()
		if err == nil {
			objects[i], err = kind.ParseQuickly(raw)
		}
		if err != nil {
			return nil, decode.List{}, fmt.Errorf("%s: %w", item.Name, err)
		}
	}
	return objects, page.Lists[0], nil
}
