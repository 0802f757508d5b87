package kubeclient

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// WriteOptions qualify a create, an update or a patch.
type WriteOptions struct {
	FieldManager string
	DryRun       bool
	Subresource  string // such as status
	Force        bool   // take over other managers' fields; only for types.ApplyPatchType
	Strict       bool   // refuse unknown fields, as oc does, where the server would drop them
}

func (o WriteOptions) query() url.Values {
	query := url.Values{}
	if o.FieldManager != "" {
		query.Set("fieldManager", o.FieldManager)
	}
	if o.DryRun {
		query.Set("dryRun", metav1.DryRunAll)
	}
	if o.Force {
		query.Set("force", "true")
	}
	if o.Strict {
		query.Set("fieldValidation", metav1.FieldValidationStrict)
	}
	return query
}

// DeleteOptions qualify a delete. UID and ResourceVersion are preconditions where they are set.
type DeleteOptions struct {
	UID             types.UID
	ResourceVersion string
	DryRun          bool
	Immediately     bool // no grace period
}

// Path is the URL path of a kind's objects in a namespace, or in all if that is empty.
func Path(kind *kube.KindInfo, namespace string) string {
	path := GroupPath(kind)
	if namespace != "" {
		path += "/namespaces/" + namespace
	}
	return path + "/" + kind.Resource
}

// GroupPath is the URL path at which the server describes a kind's group and version.
func GroupPath(kind *kube.KindInfo) string {
	if kind.Group == "" {
		return "/api/" + kind.Version
	}
	return "/apis/" + kind.APIVersion()
}

// Get reads one object.
func (c *Client) Get(ctx context.Context, ref plan.Ref) (*kube.Object, error) {
	return c.call(ctx, ref, "", Request{})
}

// Create makes the object that ref names and body holds. See [MayHaveHappened].
func (c *Client) Create(ctx context.Context, ref plan.Ref, body []byte, options WriteOptions) (*kube.Object, error) {
	return c.call(ctx, ref, "", Request{Method: http.MethodPost, Query: options.query(), Body: body})
}

// Update replaces an object. Put the resourceVersion that was read into body.
func (c *Client) Update(ctx context.Context, ref plan.Ref, body []byte, options WriteOptions) (*kube.Object, error) {
	return c.call(ctx, ref, options.Subresource, Request{Method: http.MethodPut, Query: options.query(), Body: body})
}

// Patch changes an object. A lost answer makes it send the patch again, so the
// patch must be safe to repeat or carry a precondition.
func (c *Client) Patch(ctx context.Context, ref plan.Ref, how types.PatchType, patch []byte, options WriteOptions) (*kube.Object, error) {
	return c.call(ctx, ref, options.Subresource,
		Request{Method: http.MethodPatch, Query: options.query(), ContentType: string(how), Body: patch})
}

// Delete asks for an object to go. Finalizers may keep it for a while. See [MayHaveHappened].
func (c *Client) Delete(ctx context.Context, ref plan.Ref, options DeleteOptions) error {
	_, path, err := locate(ref, true)
	if err != nil {
		return err
	}
	wire := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{}}
	if options.UID != "" {
		wire.Preconditions.UID = &options.UID
	}
	if options.ResourceVersion != "" {
		wire.Preconditions.ResourceVersion = &options.ResourceVersion
	}
	if options.DryRun {
		wire.DryRun = []string{metav1.DryRunAll}
	}
	if options.Immediately {
		wire.GracePeriodSeconds = new(int64)
	}
	body, err := json.Marshal(wire)
	if err == nil {
		_, err = c.Do(ctx, Request{Method: http.MethodDelete, Path: path, Body: body})
	}
	return err
}

// call sends a request about one object, whose answer is that object.
func (c *Client) call(ctx context.Context, ref plan.Ref, subresource string, request Request) (*kube.Object, error) {
	kind, path, err := locate(ref, request.Method != http.MethodPost)
	if err != nil {
		return nil, err
	}
	if request.Path = path; subresource != "" {
		request.Path += "/" + subresource
	}
	body, err := c.Do(ctx, request)
	if err != nil {
		return nil, err
	}
	return decodeObject(kind, body)
}

// decodeObject tells an object with a bad field from an answer that is no object at all.
func decodeObject(kind *kube.KindInfo, body []byte) (*kube.Object, error) {
	object, err := kind.Parse(body)
	if err == nil && object.Meta.GetName() != "" {
		return object, nil
	}
	var head metav1.PartialObjectMetadata
	if err == nil || json.Unmarshal(body, &head) != nil || head.Name == "" {
		return nil, ErrNotKubernetes
	}
	return nil, err
}

// locate gives the path of an object, or of its collection. It refuses names
// that would lead elsewhere: a delete with no name would empty the collection.
func locate(ref plan.Ref, named bool) (*kube.KindInfo, string, error) {
	kind := kube.Lookup(ref.Group, ref.Kind)
	if kind == nil {
		return nil, "", fmt.Errorf("%s: %w", ref, kube.ErrOtherKind)
	}
	for _, segment := range []string{ref.Namespace, ref.Name} {
		if segment == "." || segment == ".." || strings.ContainsAny(segment, "/%") {
			return nil, "", fmt.Errorf("%s: %q is not a valid name", ref.Kind, segment)
		}
	}
	if !named {
		return kind, Path(kind, ref.Namespace), nil
	}
	if ref.Name == "" {
		return nil, "", fmt.Errorf("a %s needs a name", ref.Kind)
	}
	return kind, Path(kind, ref.Namespace) + "/" + ref.Name, nil
}
