package kube

import (
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ParseQuickly gives the same result as Parse in a fraction of the time, for readers of whole
// clusters. If the quick decoder refuses an object, Parse decides whether it is valid.
func (k *KindInfo) ParseQuickly(raw []byte) (*Object, error) {
	decoded := k.empty()
	if jsonv2.Unmarshal(raw, decoded, jsontext.AllowDuplicateNames(true)) != nil {
		return k.Parse(raw)
	}
	return &Object{Kind: k, JSON: raw, Meta: decoded}, nil
}
