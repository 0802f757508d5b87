package kube

import (
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
)

// ParseQuickly is Parse in a fraction of the time, for readers of whole clusters. The result is the same, except that
// only a node's JSON has its images. If the quick decoder refuses an object, Parse decides whether it is valid.
func (k *KindInfo) ParseQuickly(raw []byte) (*Object, error) {
	var err error
	decoded, lenient := k.empty(), jsontext.AllowDuplicateNames(true)
	if node, ok := decoded.(*corev1.Node); ok {
		err = jsonv2.Unmarshal(raw, &imagelessNode{node, imagelessStatus{NodeStatus: &node.Status}}, lenient)
	} else {
		err = jsonv2.Unmarshal(raw, decoded, lenient)
	}
	if err != nil {
		return k.Parse(raw)
	}
	return &Object{Kind: k, JSON: raw, Meta: decoded}, nil
}

// imagelessNode passes over the list of images, which is half of a node and of no use to a plan.
type imagelessNode struct {
	*corev1.Node
	Status imagelessStatus `json:"status"`
}

type imagelessStatus struct {
	*corev1.NodeStatus
	Images unread `json:"images"`
}

type unread struct{}

func (*unread) UnmarshalJSON([]byte) error { return nil }
