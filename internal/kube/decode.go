package kube

import (
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ParseQuickly is Parse for readers of whole clusters: the same result in a
// fraction of the time. What the quick decoder refuses goes to Parse, which has the last word.
func (k *KindInfo) ParseQuickly(raw []byte) (*Object, error) {
	decoded := k.empty()
	if jsonv2.Unmarshal(raw, decoded, jsontext.AllowDuplicateNames(true)) != nil {
		return k.Parse(raw)
	}
	return &Object{Kind: k, JSON: raw, Meta: decoded}, nil
}
