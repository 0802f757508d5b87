package kubeclient

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest/decode"
)

const metadataOnly = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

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
	// Optional lets a Cache go on without a kind that is not served or is forbidden.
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
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.page(ctx, selection, options)
	})
	all, _, err := pages.List(ctx, metav1.ListOptions{})
	if err != nil {
		return List{}, err
	}
	list := List{ResourceVersion: all.(metav1.ListInterface).GetResourceVersion()}
	err = meta.EachListItem(all, func(item runtime.Object) error {
		raw := item.(*runtime.Unknown).Raw
		object, err := selection.Kind.ParseQuickly(raw)
		if err != nil {
			return fmt.Errorf("reading %s: %s: %w", selection.Kind.Resource, jsonobj.StringAt(jsonobj.Of(raw), "metadata", "name"), err)
		}
		list.Objects = append(list.Objects, object)
		return nil
	})
	return list, err
}

// page reads one page of a list, and leaves its items as JSON.
func (c *Client) page(ctx context.Context, selection Selection, options metav1.ListOptions) (*metav1.List, error) {
	request := selection.request()
	request.Query.Set("limit", strconv.FormatInt(options.Limit, 10))
	if options.Continue != "" {
		request.Query.Set("continue", options.Continue)
	}
	if selection.MetadataOnly {
		request.Accept = metadataOnly
	}
	body, err := c.Do(ctx, request)
	if err != nil {
		return nil, err
	}
	dump, err := decode.ScanJSON(body)
	if err != nil || len(dump.Lists) != 1 {
		return nil, fmt.Errorf("reading %s: %w", selection.Kind.Resource, ErrNotKubernetes)
	}
	page := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: dump.Lists[0].ResourceVersion, Continue: dump.Lists[0].Continue}}
	for _, item := range dump.Items {
		raw, err := item.JSON()
		if err != nil {
			return nil, err
		}
		page.Items = append(page.Items, runtime.RawExtension{Object: &runtime.Unknown{Raw: raw}})
	}
	return page, nil
}
